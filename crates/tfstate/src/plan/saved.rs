//! Reads the parts of a saved plan: its changes, and the state before and after the refresh.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use prost::Message;
use serde_json::Value;

use super::model::{Action, Backend, Change, NotAPlan, OutputChange, Plan, Planned};
use crate::{Address, Mode, Object, Provider, State, codec};

/// Terraform and OpenTofu have both written this since Terraform 0.12.
const FORMAT: u64 = 3;

#[derive(Message)]
struct Saved {
    #[prost(uint64, tag = "1")]
    format: u64,
    #[prost(message, repeated, tag = "3")]
    resources: Vec<SavedResource>,
    #[prost(message, repeated, tag = "4")]
    outputs: Vec<SavedOutput>,
    #[prost(message, optional, tag = "13")]
    backend: Option<SavedBackend>,
    #[prost(bool, tag = "20")]
    errored: bool,
}

#[derive(Message)]
struct SavedResource {
    #[prost(string, tag = "7")]
    deposed: String,
    #[prost(string, tag = "8")]
    provider: String,
    #[prost(message, optional, tag = "9")]
    change: Option<SavedChange>,
    #[prost(string, tag = "13")]
    address: String,
}

#[derive(Message)]
struct SavedOutput {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    change: Option<SavedChange>,
}

#[derive(Message)]
struct SavedChange {
    #[prost(int32, tag = "1")]
    action: i32,
    /// The last is the object after the change, unless it goes.
    #[prost(message, repeated, tag = "2")]
    values: Vec<Packed>,
}

#[derive(Message)]
struct SavedBackend {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(message, optional, tag = "2")]
    settings: Option<Packed>,
    #[prost(string, tag = "3")]
    workspace: String,
}

#[derive(Message)]
struct Packed {
    #[prost(bytes = "vec", tag = "1")]
    bytes: Vec<u8>,
}

fn unreadable() -> NotAPlan {
    NotAPlan("its changes are in a form that this tfwarden can't read; give terraform show -json PLAN".into())
}

fn value(packed: Option<&Packed>) -> Result<Value, NotAPlan> {
    packed.map_or(Ok(Value::Null), |packed| codec::decode_untyped(&packed.bytes).map_err(|_| unreadable()))
}

/// An output is packed with its type. What is not yet known of it reads as null.
fn output_change(SavedOutput { name, change }: SavedOutput) -> Option<(String, OutputChange)> {
    let change = change?;
    let after =
        value(change.values.last()).ok().and_then(|typed| typed.get("value").cloned()).filter(|after| !after.is_null());
    match change.action {
        3 => Some((name, after.map_or(OutputChange::Unknown, OutputChange::To))),
        5 => Some((name, OutputChange::Removed)),
        _ => None,
    }
}

/// `changes` is the zip's `tfplan`, `before` its `tfstate-prev`, and `refreshed` its `tfstate`.
pub fn from_saved(changes: &[u8], before: State, refreshed: State) -> Result<Plan, NotAPlan> {
    let saved = Saved::decode(changes).ok().filter(|saved| saved.format == FORMAT).ok_or_else(unreadable)?;
    let outputs = before.outputs.values().filter(|output| output.sensitive);
    let sensitive_outputs = outputs.map(|output| output.value()).collect();
    let key = |object: &Object| (object.address.to_string(), object.deposed.clone());
    let unplanned = |object| Planned { object, refreshed: Value::Null, change: None, sets: BTreeSet::new() };
    let mut resources: BTreeMap<_, _> = before.objects.into_iter().map(|one| (key(&one), unplanned(one))).collect();
    for object in refreshed.objects {
        let attributes = object.attributes.value();
        let marks = object.marks();
        let planned = resources.entry(key(&object)).or_insert_with(|| unplanned(object));
        planned.refreshed = attributes;
        planned.object.add_marks(marks);
    }
    // OpenTofu lists each ephemeral resource that it opens.
    let is_ephemeral = |one: &SavedResource| {
        one.address.starts_with("ephemeral.")
            || one.address.contains(".ephemeral.") && one.address.parse::<Address>().is_err()
    };
    for SavedResource { deposed, provider, change, address } in
        saved.resources.into_iter().filter(|one| !is_ephemeral(one))
    {
        let (address, change): (Address, _) = address.parse().ok().zip(change).ok_or_else(unreadable)?;
        let action = match change.action {
            0 | 2 | 3 => Action::Keep,
            1 | 9 | 10 => Action::Create,
            5 => Action::Delete,
            6 | 7 => Action::Replace,
            8 => Action::Forget,
            _ => return Err(unreadable()),
        };
        let after = value(change.values.last().filter(|_| !matches!(action, Action::Delete | Action::Forget)))?;
        let provider = Arc::new(Provider::read(&provider).ok_or_else(unreadable)?);
        let deposed = Some(deposed).filter(|key| !key.is_empty());
        let object = Object { deposed, ..Object::new(address, provider, &Value::Null) };
        resources.entry(key(&object)).or_insert_with(|| unplanned(object)).change = Some(Change { action, after });
    }
    let backend = |SavedBackend { kind, settings, workspace }| {
        Some(Backend { kind, settings: value(settings.as_ref()).ok()?, workspace })
    };
    Ok(Plan {
        resources: resources.into_values().filter(|one| one.object.address.resource.mode == Mode::Managed).collect(),
        sensitive_outputs,
        output_changes: saved.outputs.into_iter().filter_map(output_change).collect(),
        not_judged: Vec::new(),
        backend: saved.backend.and_then(backend),
        chooses_its_account: false,
        errored: saved.errored,
    })
}
