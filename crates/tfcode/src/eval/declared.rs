//! All that one environment's code declares, instance by instance.

use std::collections::BTreeMap;

use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use tfstate::Key;

use super::evaluator::Scope;
use super::partial::Partial;
use super::value::Val;
use crate::file::Line;
use crate::module::{CALL_SETTINGS, Layers};

/// It holds values, so nothing here has `Debug`.
#[derive(Default)]
pub struct Declarations {
    pub resources: Vec<DeclaredResource>,
    /// Only `with_data_sources` fills these three.
    pub data_sources: Vec<DeclaredResource>,
    /// The addresses that `import` blocks name.
    pub imported: Vec<String>,
    /// The one that a new resource in the root module would get.
    pub aws_provider: Option<DeclaredProvider>,
    /// The root module's.
    pub outputs: BTreeMap<String, DeclaredOutput>,
    pub undecided: Vec<Undecided>,
}

pub struct DeclaredResource {
    pub address: String,
    pub type_name: String,
    /// Of its block or, in a fetched module, of the call that brought it.
    pub at: Line,
    pub arguments: BTreeMap<String, Partial>,
    pub provider: DeclaredProvider,
    /// An empty path stands for `all`.
    pub ignore_changes: Vec<Vec<IgnoredStep>>,
    pub replace_triggered_by: Vec<Trigger>,
}

#[derive(Clone)]
pub struct DeclaredProvider {
    /// Such as `aws.eu`, if its block is in the root module.
    pub name_in_root: Option<String>,
    /// The arguments of its block.
    pub settings: Partial,
}

impl DeclaredProvider {
    /// Such as `["default_tags", "tags"]`. A block on the way stands for its first instance.
    pub fn setting(&self, path: &[&str]) -> Partial {
        path.iter().fold(self.settings.clone(), |value, name| {
            let block = value.items().map_or(value, |blocks| blocks.into_iter().next().unwrap_or(Partial::NULL));
            block.entries().map_or(Partial::Unknown, |mut entries| entries.remove(*name).unwrap_or(Partial::NULL))
        })
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum IgnoredStep {
    Attribute(String),
    Key(String),
    Index(usize),
}

pub struct Trigger {
    /// Of an instance, or of all that a block has.
    pub address: String,
    pub attribute: Option<String>,
}

pub struct DeclaredOutput {
    pub at: Line,
    pub value: Partial,
    pub is_sensitive: bool,
}

/// A block or module call of which it is not known what instances it has.
pub struct Undecided {
    /// Empty for the whole root.
    pub address: String,
    pub at: Line,
    pub why: WhyUndecided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhyUndecided {
    Instances,
    /// `terraform init` has not fetched the module that the code now names.
    NotInstalled,
    /// Terragrunt writes a file whose text could not be worked out.
    Generated,
    /// The call gives an argument that its module does not have, or lacks one that it needs.
    WrongArguments,
}

/// Whether an address is that of this instance, block or module call, or lies within it.
pub fn lies_within(address: &str, outer: &str) -> bool {
    outer.is_empty() || address.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Such as `aws.eu`, without OpenTofu's instance key.
fn provider_name(expression: &Expression) -> String {
    let text = expression.as_str().map_or_else(|| expression.to_string(), String::from);
    let name = text.lines().map(str::trim).rfind(|line| !line.is_empty() && !line.starts_with(['#', '/']));
    name.and_then(|name| name.split(['[', ' ']).next()).unwrap_or_default().into()
}

impl<'s> Scope<'s> {
    /// Calls `visit` for this module instance, and for each within it whose code and key are known.
    pub fn each_instance(
        &self,
        undecided: &mut Vec<Undecided>,
        visit: &mut impl FnMut(&Scope<'s>, &mut Vec<Undecided>),
    ) {
        visit(self, undecided);
        for (name, layers) in self.call().into_iter().flat_map(|call| call.module.of_kind("module")) {
            let left_out = |why| Undecided { address: self.address_of(name), at: self.line_of(layers), why };
            if !self.knows_instances(layers) {
                undecided.push(left_out(WhyUndecided::Instances));
                continue;
            }
            for one in self.instances(layers).1 {
                let Some(inner) = one.scope.called(name.trim_start_matches("module."), &one.suffix()) else {
                    undecided.push(left_out(WhyUndecided::NotInstalled));
                    break;
                };
                if !inner.takes_arguments_of(layers) {
                    undecided.push(left_out(WhyUndecided::WrongArguments));
                    break;
                }
                inner.each_instance(undecided, visit);
            }
        }
    }

    fn takes_arguments_of(&self, call: &Layers) -> bool {
        let is_taken = |name: &&str| CALL_SETTINGS.contains(name) || self.block(&format!("var.{name}")).is_some();
        let has_a_value = |(address, variable): (&String, &Layers)| {
            variable.attribute("default").is_some() || call.attribute(address.trim_start_matches("var.")).is_some()
        };
        call.names().iter().filter(|name| call.attribute(name).is_some()).all(is_taken)
            && self.call().into_iter().flat_map(|own| own.module.of_kind("variable")).all(has_a_value)
    }

    fn line_of(&self, layers: &Layers) -> Line {
        self.instance.home.fetched_for.clone().unwrap_or_else(|| layers.first().line())
    }

    /// Call it on the root module.
    pub fn declarations(&self) -> Declarations {
        let mut all = Declarations::default();
        self.each_instance(&mut all.undecided, &mut |scope, undecided| {
            for (name, layers) in scope.call().into_iter().flat_map(|call| call.module.of_kind("resource")) {
                match scope.knows_instances(layers) {
                    true => all.resources.extend(scope.declared(name, layers)),
                    false => undecided.push(Undecided {
                        address: scope.address_of(name),
                        at: scope.line_of(layers),
                        why: WhyUndecided::Instances,
                    }),
                }
            }
        });
        let values = self.outputs(None);
        for (name, layers) in self.call().into_iter().flat_map(|call| call.module.of_kind("output")) {
            let name = name.trim_start_matches("output.");
            let is_sensitive = self.argument(layers, "sensitive").and_then(|flag| flag.as_bool()) == Some(true);
            let value = Partial::of(&values.get(name));
            all.outputs.insert(name.into(), DeclaredOutput { at: self.line_of(layers), value, is_sensitive });
        }
        all
    }

    /// Call it on the root module.
    pub fn with_data_sources(&self, mut all: Declarations) -> Declarations {
        self.each_instance(&mut Vec::new(), &mut |scope, _| {
            let blocks = scope.call().into_iter().flat_map(|call| call.module.of_kind("data"));
            for (name, layers) in blocks.filter(|(_, layers)| scope.knows_instances(layers)) {
                all.data_sources.extend(scope.declared(name, layers));
            }
        });
        for (_, import) in self.call().into_iter().flat_map(|call| call.module.of_kind("import")) {
            let Some((_, to)) = import.attribute("to") else { continue };
            let instances = self.instances(import).1;
            all.imported.extend(instances.iter().filter_map(|one| one.scope.address_in(&to.value)));
        }
        Declarations { aws_provider: Some(self.provider("aws".into())), ..all }
    }

    fn address_in(&self, expression: &Expression) -> Option<String> {
        let traversal = expression.as_traversal()?;
        let mut address = traversal.expr.as_variable()?.as_str().to_string();
        for step in &traversal.operators {
            match step.value() {
                TraversalOperator::GetAttr(name) => address += &format!(".{}", name.as_str()),
                TraversalOperator::Index(index) => address += &key_of(&self.value(index))?.to_string(),
                _ => return None,
            }
        }
        Some(address)
    }

    /// The first local or output that Terraform would fail on.
    pub fn failing_value(&self) -> Option<String> {
        let mut failing = None;
        self.each_instance(&mut Vec::new(), &mut |scope, _| {
            let locals = scope.block("locals").into_iter().flat_map(Layers::names);
            let locals = locals.filter(|name| scope.local(name).is_error()).map(|name| format!("local.{name}"));
            let outputs = scope.outputs(None);
            let outputs = outputs.as_map().into_iter().flatten().filter(|(_, value)| value.is_error());
            let first = locals.chain(outputs.map(|(name, _)| format!("output.{name}"))).next();
            failing = failing.take().or(first.map(|name| scope.address_of(&name)));
        });
        failing
    }

    fn declared(&self, name: &str, layers: &Layers) -> Vec<DeclaredResource> {
        let type_name = name.trim_start_matches("data.").split('.').next().unwrap_or_default();
        let usual = || type_name.split('_').next().unwrap_or_default().to_string();
        let provider =
            self.provider(layers.attribute("provider").map_or_else(usual, |(_, one)| provider_name(&one.value)));
        let listed = |name: &str| {
            let list = layers.lifecycle(name).map(|argument| &argument.value);
            list.map(|list| list.as_array().map_or(vec![list], |items| items.iter().collect())).unwrap_or_default()
        };
        let ignore_changes: Vec<_> = listed("ignore_changes").into_iter().filter_map(ignored_steps).collect();
        let triggers = listed("replace_triggered_by");
        let instances = self.instances(layers).1.into_iter();
        instances
            .map(|one| DeclaredResource {
                address: self.address_of(name) + &one.suffix(),
                type_name: type_name.into(),
                at: self.line_of(layers),
                arguments: one.scope.given(layers),
                provider: provider.clone(),
                ignore_changes: ignore_changes.clone(),
                replace_triggered_by: triggers.iter().filter_map(|trigger| one.scope.trigger(trigger)).collect(),
            })
            .collect()
    }

    /// A `dynamic` block that makes nothing is left out, which is not the same as an empty list.
    fn given(&self, layers: &Layers) -> BTreeMap<String, Partial> {
        let mut arguments = Partial::of(&self.arguments(layers)).entries().unwrap_or_default();
        arguments
            .retain(|name, value| layers.attribute(name).is_some() || value.items().is_none_or(|all| !all.is_empty()));
        arguments
    }

    fn trigger(&self, expression: &Expression) -> Option<Trigger> {
        let traversal = expression.as_traversal()?;
        let mut address = traversal.expr.as_variable()?.as_str().to_string();
        for (position, step) in traversal.operators.iter().enumerate() {
            match step.value() {
                TraversalOperator::GetAttr(name) if position == 0 => address += &format!(".{}", name.as_str()),
                TraversalOperator::GetAttr(name) => {
                    return Some(Trigger { address: self.address_of(&address), attribute: Some(name.as_str().into()) });
                }
                TraversalOperator::Index(index) => address += &key_of(&self.value(index))?.to_string(),
                _ => return None,
            }
        }
        Some(Trigger { address: self.address_of(&address), attribute: None })
    }

    /// Follows `providers` up the calls to the block that a name such as `aws.eu` stands for here.
    fn provider(&self, name: String) -> DeclaredProvider {
        let block = format!("provider.{name}");
        let is_a_placeholder = |layers: &&Layers| layers.names().iter().all(|name| ["alias", "version"].contains(name));
        let own = self.block(&block).filter(|layers| !is_a_placeholder(layers));
        let code = self.evaluator.world.code;
        let call = code.and_then(|code| code.caller(&self.instance.key)).map(|(_, call)| call);
        match (own, self.instance.caller.as_ref().zip(call)) {
            (None, Some((caller, call))) => {
                let passed = call.attribute("providers").and_then(|(_, map)| map.value.as_object());
                let is_it = |key: &ObjectKey| match key {
                    ObjectKey::Ident(key) => key.as_str() == name,
                    ObjectKey::Expression(key) => provider_name(key) == name,
                };
                let outer = passed.and_then(|map| map.iter().find(|(key, _)| is_it(key)));
                let outer = outer.map_or(name.clone(), |(_, value)| provider_name(value.expr()));
                self.in_instance(&caller.instance).provider(outer)
            }
            (own, caller) => {
                let settings = own.map(|layers| Partial::of(&self.remembered(&block, |scope| scope.arguments(layers))));
                DeclaredProvider {
                    name_in_root: caller.is_none().then_some(name),
                    settings: settings.unwrap_or(Partial::NULL),
                }
            }
        }
    }
}

fn key_of(value: &Val) -> Option<Key> {
    match value.json()? {
        serde_json::Value::String(name) => Some(Key::Name(name)),
        other => other.as_i64().map(Key::Index),
    }
}

/// Quotes around a path, and `"*"` for all, are older spellings.
pub(crate) fn ignored_steps(expression: &Expression) -> Option<Vec<IgnoredStep>> {
    match expression {
        Expression::String(text) if text.as_str() == "*" => Some(Vec::new()),
        Expression::String(text) => {
            ignored_steps(&text.parse().ok().filter(|inner: &Expression| inner.as_str().is_none())?)
        }
        Expression::Variable(name) if name.as_str() == "all" => Some(Vec::new()),
        Expression::Variable(name) => Some(vec![IgnoredStep::Attribute(name.as_str().into())]),
        Expression::Traversal(traversal) => {
            let mut steps = vec![IgnoredStep::Attribute(traversal.expr.as_variable()?.as_str().into())];
            for step in &traversal.operators {
                steps.push(match step.value() {
                    TraversalOperator::GetAttr(name) => IgnoredStep::Attribute(name.as_str().into()),
                    TraversalOperator::LegacyIndex(index) => IgnoredStep::Index((**index).try_into().ok()?),
                    TraversalOperator::Index(index) => match super::evaluator::literal(index)? {
                        serde_json::Value::String(key) => IgnoredStep::Key(key),
                        other => IgnoredStep::Index(other.as_u64()?.try_into().ok()?),
                    },
                    _ => return None,
                });
            }
            Some(steps)
        }
        _ => None,
    }
}
