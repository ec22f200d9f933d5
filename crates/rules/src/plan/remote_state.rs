//! What a `terraform_remote_state` would give in a plan, which reads it anew.

use serde_json::{Map, Value};
use tfstate::value::{is_zero, untyped};
use tfstate::{Mode, Object, State};

use crate::Location;
use crate::index::outputs::source;

const OWN_CREDENTIALS: [&str; 4] = ["assume_role", "role_arn", "profile", "access_key"];

/// It holds values, so it has no `Debug`.
pub struct RemoteState<'a> {
    object: &'a Object,
    attributes: Value,
    pub source: Location,
}

impl<'a> RemoteState<'a> {
    /// `None` for any other object, and for a backend that we can't read.
    pub fn of(reader: &Location, object: &'a Object) -> Option<Self> {
        let is_one = object.address.resource.mode == Mode::Data && object.type_name() == "terraform_remote_state";
        let attributes = is_one.then(|| object.attributes.value())?;
        Some(RemoteState { object, source: source(reader, &attributes)?, attributes })
    }

    /// Then a plan may read what we can't.
    pub fn has_own_credentials(&self) -> bool {
        OWN_CREDENTIALS.iter().any(|name| !is_zero(&untyped(&self.attributes["config"])[name]))
    }

    pub fn read_from(mut self, source: &State) -> Option<Object> {
        let mut outputs: Map<_, _> = untyped(&self.attributes["defaults"]).as_object().cloned().unwrap_or_default();
        outputs.extend(source.outputs.iter().map(|(name, output)| (name.clone(), output.value())));
        self.attributes["outputs"] = serde_json::json!({"value": outputs, "type": ["object"]});
        Object::unstored(&self.object.address.to_string(), &self.attributes)
    }
}
