//! What a name stands for: a local, a module's output, a resource, or a data source.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use hcl_edit::Decorated;
use hcl_edit::expr::TraversalOperator;
use tfstate::Key;
use tfstate::value::without_types;

use super::blocks::{Repeat, Repetition, is_a_guess};
use super::evaluator::{Caller, Instance, Scope};
use super::partial::Partial;
use super::place::{Home, Site};
use super::value::{Data, Origin, Val};
use super::{planned, policy};
use crate::file::joined;
use crate::module::Layers;

type Steps<'e> = &'e [Decorated<TraversalOperator>];

fn first_name(steps: Steps<'_>) -> Option<(&str, Steps<'_>)> {
    let (step, rest) = steps.split_first()?;
    if let TraversalOperator::GetAttr(name) = step.value() { Some((name.as_str(), rest)) } else { None }
}

impl<'s> Scope<'s> {
    /// The value that a reference starts with, and the steps that are left.
    pub(super) fn reference<'e>(&self, root: &str, steps: Steps<'e>, site: Site) -> (Val, Steps<'e>) {
        let world = &self.evaluator.world;
        if let Some(value) = self.bound(root).or_else(|| world.extension?.name(root)) {
            return (value, steps);
        }
        let Some((name, mut rest)) = first_name(steps) else { return (Val::unknown(root, []), steps) };
        let name_in_code = format!("{root}.{name}");
        let value = match (root, name) {
            _ if self.call().is_none() => Val::unknown(&name_in_code, []),
            ("var", _) => self.remembered(&name_in_code, |scope| scope.variable(name)),
            ("local", _) => self.local(name),
            ("path", "module") => Val::text(self.call().map_or(".", |call| &call.directory)),
            ("path", "root") => Val::text("."),
            ("path", "cwd") => match world.files.zip(world.directories.first()) {
                Some((files, directory)) => Val::text(joined(&files.disk.top(), directory)),
                None => Val::text("."),
            },
            ("terraform", "workspace") => world.workspace.map_or_else(|| Val::unknown("workspace", []), Val::text),
            ("module", _) => self.module(name, rest),
            ("data" | "ephemeral", _) => {
                let Some((inner, after)) = first_name(rest) else { return (Val::error(), rest) };
                rest = after;
                self.resource(&format!("{name_in_code}.{inner}"))
            }
            _ => self.resource(&name_in_code),
        };
        (value.from(Origin::Named { name: name_in_code, site, value: value.clone() }), rest)
    }

    pub fn local(&self, name: &str) -> Val {
        self.remembered(&format!("local.{name}"), |scope| {
            let found = scope.call().and_then(|call| call.module.local(name));
            found.map_or_else(Val::error, |(declared, attribute)| scope.in_block(declared).value(&attribute.value))
        })
    }

    pub fn block(&self, name: &str) -> Option<&'s Layers> {
        self.call()?.module.blocks.get(name)
    }

    /// The address of something in this module instance.
    pub fn address_of(&self, name: &str) -> String {
        let module = &self.instance.home.module;
        if module.is_empty() { name.into() } else { format!("{module}.{name}") }
    }

    /// As the state has it. A policy document is worked out, so that a change can be carried back through it.
    fn resource(&self, name: &str) -> Val {
        self.remembered(name, |scope| {
            let Some(layers) = scope.block(name) else { return Val::unknown(scope.address_of(name), []) };
            scope.shaped(layers, |one| {
                let world = &scope.evaluator.world;
                let address = scope.address_of(name) + &one.suffix();
                let stored = world.stored.and_then(|stored| stored.0.get(&address).copied());
                match (world.planned.map(|planned| planned.get(&address)), stored) {
                    (Some(Some(Partial::AfterApply)), _) => planned::left_to_the_apply(&one.scope.arguments(layers)),
                    (Some(Some(changed)), _) => changed.value(),
                    (Some(None), None) if matches!(&one.key, Some(key) if is_a_guess(key)) => {
                        Val::unknown(&address, [])
                    }
                    (Some(None), _) => planned::object(name, stored, || one.scope.arguments(layers)),
                    _ if name.starts_with(policy::DATA_SOURCE) => policy::document(&one.scope.arguments(layers)),
                    (None, Some(object)) => Val::of_json(&without_types(object.attributes.value())),
                    (None, None) => Val::unknown(&address, []),
                }
            })
        })
    }

    /// One value, a list or a map, as the block has neither `count` nor `for_each`, or one of them.
    fn shaped(&self, layers: &Layers, each: impl Fn(&Repeat<'s>) -> Val) -> Val {
        let (repetition, instances) = self.instances(layers);
        let values: Vec<_> = instances.iter().map(each).collect();
        let data = match repetition {
            Repetition::Once => return values.into_iter().next().unwrap_or_else(|| Val::computed(Data::Null)),
            Repetition::Unknown => return Val::unknown("instances", &values),
            Repetition::Count => Data::List(values),
            Repetition::ForEach => {
                let name =
                    |one: &Repeat| if let Some(Key::Name(name)) = &one.key { name.clone() } else { String::new() };
                Data::Map(instances.iter().map(name).zip(values).collect())
            }
        };
        Val::new(data, Origin::gathered(&[]))
    }

    /// Where the steps name one output, only that is worked out: the others may depend on whatever asks.
    fn module(&self, name: &str, steps: Steps) -> Val {
        let name_in_code = format!("module.{name}");
        let Some(layers) = self.block(&name_in_code) else { return Val::error() };
        let is_repeated = ["count", "for_each"].iter().any(|name| layers.attribute(name).is_some());
        let output = steps.get(usize::from(is_repeated)..).and_then(first_name).map(|(output, _)| output);
        self.remembered(&format!("{name_in_code} {}", output.unwrap_or_default()), |scope| {
            scope.shaped(layers, |one| match one.scope.called(name, &one.suffix()) {
                Some(inner) => inner.outputs(output),
                None => Val::unknown(&name_in_code, [&one.scope.arguments(layers)]),
            })
        })
    }

    /// All, or just one.
    pub fn outputs(&self, only: Option<&str>) -> Val {
        let mut values = BTreeMap::new();
        for (name, layers) in self.call().into_iter().flat_map(|call| call.module.of_kind("output")) {
            let short = name.trim_start_matches("output.");
            if let Some((declared, attribute)) =
                layers.attribute("value").filter(|_| only.is_none_or(|only| only == short))
            {
                values.insert(
                    short.into(),
                    self.remembered(name, |scope| scope.in_block(declared).value(&attribute.value)),
                );
            }
        }
        Val::new(Data::Map(values), Origin::gathered(&[]))
    }

    /// Within one instance of a module that this one calls. `None` if its code is not on this disk.
    pub(super) fn called(&self, name: &str, suffix: &str) -> Option<Self> {
        let key = format!("{}.{name}", self.instance.key).trim_start_matches('.').to_string();
        let call = self.evaluator.world.code?.calls.get(&key)?;
        let module = self.address_of(&format!("module.{name}{suffix}"));
        let mut modules = self.evaluator.modules.borrow_mut();
        let instance = modules.entry(module.clone()).or_insert_with(|| {
            let depth = self.instance.home.depth + 1;
            let home = Rc::new(Home { module, depth, fetched_for: call.fetched_for.clone(), is_constant: false });
            let caller = Some(Caller { instance: self.instance.clone(), names: self.names.clone() });
            Rc::new(Instance { key, home, caller, values: RefCell::default() })
        });
        Some(self.in_instance(instance))
    }

    /// Within the call with this key, for whichever of its instances.
    pub fn any_instance_of(&self, key: &str) -> Option<Self> {
        key.split('.').filter(|name| !name.is_empty()).try_fold(self.clone(), |scope, name| scope.called(name, "[*]"))
    }

    /// Within the module instance with this address.
    pub fn instance_at(&self, address: &str) -> Option<Self> {
        if self.instance.home.module == address {
            return Some(self.clone());
        }
        let leads_there =
            |own: &str| address.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        let mut calls = self.call()?.module.of_kind("module");
        let (name, layers) = calls.find(|(name, _)| leads_there(&self.address_of(name)))?;
        let (_, instances) = self.instances(layers);
        let one = instances.iter().find(|one| leads_there(&(self.address_of(name) + &one.suffix())))?;
        one.scope.called(name.trim_start_matches("module."), &one.suffix())?.instance_at(address)
    }
}
