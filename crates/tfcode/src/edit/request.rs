//! What the code is asked to take in. It may be secret, so nothing here has `Debug`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tfstate::value::is_zero;
use tfstate::{Address, Schema, Type};

use crate::eval::Val;
use crate::trace::Wanted;

pub struct Request {
    /// For a new resource, its parent.
    pub address: Address,
    /// Of the resource that is changed or added.
    pub schema: Arc<Schema>,
    pub edit: Edit,
}

pub enum Edit {
    Update(Update),
    Add(NewResource),
}

/// Another value for one of a resource's attributes.
#[derive(Clone)]
pub struct Update {
    pub attribute: String,
    /// As the state has it. Tags include the provider's default ones.
    pub before: Value,
    pub after: Value,
    /// Flags that the code sets, and that changed along with it. One may be an older spelling of the same setting.
    pub twins: Vec<Update>,
}

/// An object that exists, and that the code is to manage.
pub struct NewResource {
    pub type_name: String,
    pub import_id: String,
    /// What tells it from its parent's other children.
    pub hint: String,
    pub arguments: Value,
    /// The arguments that hold an attribute of the parent, each with that attribute.
    pub references: BTreeMap<String, String>,
    pub ignore_changes: Vec<String>,
}

/// One of the requests, and how to write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub request: usize,
    /// For when Terraform has refused the first: an empty value is left out, twins take the change, and a new resource gets a block of its own.
    pub is_second_way: bool,
}

impl Update {
    /// Whether a planned value of the attribute has all that changed in the cloud.
    pub fn is_met_by(&self, planned: &Value, ty: &Type) -> bool {
        let wanted = Wanted { before: &self.before, after: &self.after, ty };
        (is_zero(planned) && is_zero(&self.after))
            || wanted.changes(&Val::of_json(planned)).is_ok_and(|left| left.is_empty())
    }
}
