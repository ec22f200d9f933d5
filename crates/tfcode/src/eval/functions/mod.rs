//! The functions that real code uses. Each family gives `None` for what it can't work out, and that is unknown.

mod collections;
mod defaults;
mod encoding;
mod files;
mod hashes;
mod networks;
mod numbers;
mod patterns;
mod text;
mod yaml;

use hcl_edit::expr::FuncCall;

use super::evaluator::Scope;
use super::value::{Origin, Val};

/// With any other function, a null argument is an error.
const TAKE_NULL: &str = "coalesce coalescelist contains format formatlist index jsonencode yamlencode lookup merge sensitive \
    nonsensitive tobool tolist tomap tonumber toset tostring get_env read_terragrunt_config";
/// Where the result of one of these is unknown, a value can still be carried back to its arguments.
const PASS_ON: &str = "coalesce coalescelist compact concat distinct flatten lower merge sort tobool tolist tomap tonumber toset \
    tostring trimspace upper";
/// The first argument of these can't be a collection. Modules rely on the error: `try(jsondecode(var.x), var.x)`.
const TAKE_TEXT: &str = "jsondecode yamldecode lower upper title trimspace trim trimprefix trimsuffix chomp replace substr \
    startswith endswith strcontains base64decode base64encode file";

fn is_of_the_wrong_type(name: &str, first: &Val) -> bool {
    let is_collection = first.as_slice().is_some() || first.as_map().is_some();
    match name {
        "keys" | "values" => !first.is_unknown() && first.as_map().is_none(),
        "flatten" | "concat" | "compact" | "distinct" | "element" => !first.is_unknown() && first.as_slice().is_none(),
        _ => is_collection && is_among(TAKE_TEXT, name),
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|one| one == name)
}

impl Scope<'_> {
    pub(in crate::eval) fn function(&self, call: &FuncCall) -> Val {
        let name = if call.name.is_namespaced() { "" } else { call.name.name.as_str() };
        let mut arguments: Vec<_> = call.args.iter().map(|argument| self.value(argument)).collect();
        let unknown = |arguments: &[Val]| Val::unknown(call.name.name.as_str(), arguments);
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            match last.items() {
                Some(items) => arguments.extend(items),
                None if last.is_unknown() => return unknown(&[arguments, vec![last]].concat()),
                None => return Val::error(),
            }
        }
        if let Some(value) = defaults::catching(name, &arguments) {
            return value;
        } else if let Some(failed) =
            arguments.iter().find(|one| one.is_error() || (one.is_null() && !is_among(TAKE_NULL, name)))
        {
            // `try` may be around it, and the argument then says where the value could be set.
            return Val::error().from(if is_among(PASS_ON, name) {
                Origin::follows(failed)
            } else {
                Origin::Computed(None)
            });
        }
        if arguments.first().is_some_and(|first| is_of_the_wrong_type(name, first)) {
            return Val::error();
        }
        let families = [
            defaults::call,
            collections::call,
            patterns::call,
            text::call,
            numbers::call,
            networks::call,
            encoding::call,
            hashes::call,
        ];
        let known = self.evaluator.world.extension.and_then(|extension| extension.call(name, &arguments));
        let known = known.or_else(|| families.iter().find_map(|family| family(name, &arguments)));
        match known.or_else(|| self.file_function(name, &arguments)) {
            Some(value) => value,
            None if is_among(PASS_ON, name) => unknown(&arguments).from(Origin::Either(arguments)),
            None => unknown(&arguments),
        }
    }
}
