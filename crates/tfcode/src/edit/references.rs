//! Finds the reference that stands for an id, so that new code does not hold the id itself.

use std::collections::HashMap;

use tfstate::{Address, Mode, Object, State};

use crate::eval::{Scope, Step, Val};

/// An ARN, or an id such as `sg-0a1b2c3d`. A name could be the same as another's by chance.
pub fn is_an_id(text: &str) -> bool {
    let is_generated = |(_, id): (&str, &str)| id.len() >= 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    (text.starts_with("arn:") && !text.contains(":aws:policy/")) || text.rsplit_once('-').is_some_and(is_generated)
}

/// The managed objects, by their ids and ARNs.
pub struct References<'a>(HashMap<String, Vec<(&'a Object, &'static str)>>);

impl<'a> References<'a> {
    pub fn of(state: &'a State) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for object in state.managed() {
            let names = ["arn", "id"];
            for (name, text) in names.into_iter().zip(object.attributes.texts(names)) {
                text.filter(|text| is_an_id(text))
                    .into_iter()
                    .for_each(|text| all.entry(text).or_default().push((object, name)));
            }
        }
        References(all)
    }

    /// For code within `module` that gives a value to `user`. What depends on the user would make a cycle.
    pub fn to(&self, id: &str, module: &str, user: &Address) -> Option<String> {
        let user = user.resource.config_address();
        let fits = |(object, _): &&(&Object, &str)| {
            let resource = &object.address.resource;
            resource.module == module
                && resource.mode == Mode::Managed
                && resource.config_address() != user
                && !object.dependencies.contains(&user)
        };
        // A resource such as a bucket's policy takes its parent's id, and depends on it.
        let (object, attribute) =
            self.0.get(id)?.iter().filter(fits).min_by_key(|(object, _)| object.dependencies.len())?;
        let address = object.address.to_string();
        Some(format!("{}.{attribute}", address[module.len()..].trim_start_matches('.')))
    }
}

/// The output, of the root module's call that holds `parent`, that has this value.
pub fn output_with(root: &Scope, parent: &Address, value: &str) -> Option<String> {
    let module = &parent.resource.module;
    let calls = module.match_indices(".module.").map(|(end, _)| &module[..end]).chain([module.as_str()]);
    let (call, scope) = calls.into_iter().find_map(|call| Some((call, root.instance_at(call)?)))?;
    let outputs = scope.outputs(None);
    let holds_it =
        |name: &&String| outputs.child(&Step::Name(name.to_string())).and_then(Val::as_text).as_deref() == Some(value);
    outputs.as_map()?.keys().find(holds_it).map(|name| format!("{call}.{name}"))
}
