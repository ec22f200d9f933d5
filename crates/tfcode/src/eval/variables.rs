//! Where a variable takes its value from, in Terraform's order.

use std::collections::BTreeMap;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use serde_json::Value;

use super::evaluator::{Evaluator, Scope, World, literal};
use super::place::{Container, Home, Within};
use super::value::{Data, Origin, Val};
use crate::canonical::words_of;
use crate::module::Layers;
use crate::variables::{Source, Variables};

fn one_entry(name: &str, value: Val, origin: Origin) -> Val {
    Val::new(Data::Map([(name.into(), value)].into()), origin)
}

impl Scope<'_> {
    pub(super) fn variable(&self, name: &str) -> Val {
        let declaration = self.block(&format!("var.{name}"));
        let setting = |name: &str| declaration.and_then(|layers| self.argument(layers, name)?.as_bool());
        let constant = self.at_home(Home { is_constant: true, ..Home::clone(&self.home) });
        let default = declaration.and_then(|layers| constant.argument(layers, "default"));
        let default = default.map(|value| value.from(Origin::Default(value.clone())));
        let mut layers = Vec::from_iter(default.clone().map(|value| one_entry(name, value, Origin::gathered(&[]))));
        match self.passed(name) {
            Some(argument) => layers.push(argument),
            None => layers.extend(self.sources_of_variables().iter().cloned()),
        }
        let given = layers.iter().rev().find_map(|layer| match layer.is_unknown() {
            true => Some(layer.get(name)),
            false => layer.as_map()?.get(name).cloned(),
        });
        let given = given.unwrap_or_else(|| Val::unknown(self.address_of(name), []));
        let merged = Origin::Merged { layers, is_sensitive: setting("sensitive") == Some(true) };
        let mut value = one_entry(name, given, merged).get(name);
        if let Some(default) = default.filter(|_| value.is_null() && setting("nullable") == Some(false)) {
            value = default.from(Origin::Fallback { skipped: vec![value], taken: default.clone() });
        }
        match declaration.and_then(|layers| layers.attribute("type")) {
            Some((declared, ty)) => constant.in_block(declared).converted(value, &ty.value),
            None => value,
        }
    }

    /// The module call, with no argument but this one: the others may depend on the module's own outputs.
    fn passed(&self, name: &str) -> Option<Val> {
        let caller = self.instance.caller.as_ref()?;
        let (_, call) = self.evaluator.world.code?.caller(&self.instance.key)?;
        let mut outer = self.in_instance(&caller.instance);
        outer.names = caller.names.clone();
        let argument = call.attribute(name).map(|(declared, attribute)| (outer.in_block(declared), attribute));
        let values: BTreeMap<_, _> =
            argument.iter().map(|(scope, one)| (name.into(), scope.value(&one.value))).collect();
        let first = call.first();
        let container = Container {
            site: outer.in_block(first).site(&first.block),
            within: Within::Block,
            entries: argument.iter().map(|(scope, one)| scope.entry(one)).collect(),
            last: first.block.body.iter().last().and_then(Span::span),
        };
        Some(Val::new(Data::Map(values), Origin::Written(container)))
    }

    fn sources_of_variables(&self) -> &[Val] {
        let world = &self.evaluator.world;
        let constant = self.at_home(Home { is_constant: true, ..Home::default() });
        let as_map = |source: &Source| match source {
            // A var-file may name no variable, so this never comes back here.
            Source::File(file, body) => Evaluator::new(World::default())
                .root()
                .at_home(Home::clone(&constant.home))
                .in_file(file)
                .attributes_of_file(body, |_| true),
            Source::Json(file, values) => Val::of_json(values).from(Origin::Decoded(constant.text_of(file))),
            Source::Text { name, text } => {
                let value = given_as_text(text, self.block(&format!("var.{name}")));
                one_entry(name, value, Origin::Given(name.clone()))
            }
            Source::Unknown(name) => one_entry(name, Val::unknown(name, []), Origin::Given(name.clone())),
        };
        self.evaluator.sources_of_variables.get_or_init(|| {
            let given = world.variables.iter().flat_map(|variables| &variables.0);
            world.unit_inputs.iter().cloned().chain(given.map(as_map)).collect()
        })
    }
}

/// Terraform reads it as code only where the variable's type is not a plain one.
fn given_as_text(text: &str, declaration: Option<&Layers>) -> Val {
    let ty = declaration.and_then(|layers| layers.attribute("type"));
    let is_plain = ty.is_none_or(|(_, ty)| {
        ty.value.as_variable().is_some_and(|name| ["string", "number", "bool"].contains(&name.as_str()))
    });
    if is_plain {
        return Val::text(text);
    }
    let value = text.trim().parse::<Expression>().ok().and_then(|expression| literal(&expression));
    value.map_or_else(|| Val::unknown(text, []), |value| Val::of_json(&value))
}

impl Variables {
    /// They differ wherever two values may. `None` if the variable is not given.
    pub(crate) fn words(&self, variable: &str) -> Option<Vec<String>> {
        self.0.iter().rev().find_map(|source| match source {
            Source::File(_, body) => {
                let expression = &body.get_attribute(variable)?.value;
                Some(literal(expression).map_or_else(|| words_of(expression), |value| vec![value.to_string()]))
            }
            Source::Json(_, values) => Some(vec![values.get(variable)?.to_string()]),
            Source::Text { name, text } => (name == variable).then(|| vec![Value::from(text.as_str()).to_string()]),
            Source::Unknown(_) => None,
        })
    }
}
