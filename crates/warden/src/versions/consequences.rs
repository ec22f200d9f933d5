//! What a restore would mean in the cloud: the addresses that would name an object that is gone, and the live objects
//! that no address would name.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rules::Location;
use rules::estate::orphans::Existence;
use rules::mask::Secrets;
use rules::resource_types::has_remote_object;
use serde::Serialize;
use tfstate::{Document, State};
use tokio::time::Instant;

use crate::concurrent::before;
use crate::drift::{Scanner, existence_of};

/// Someone is waiting to restore, so the cloud gets no longer than this.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize)]
pub struct NamedObject {
    pub address: String,
    pub id: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Consequences {
    pub gone: Vec<NamedObject>,
    pub orphaned: Vec<NamedObject>,
    /// How many objects that only the earlier version has could not be looked for.
    pub not_looked_for: usize,
}

fn parsed(bytes: &[u8]) -> State {
    if let Ok(Document::State(state)) = tfstate::parse(bytes) { state } else { State::default() }
}

/// By type and id.
fn objects_of(state: &State, secrets: &Secrets) -> HashMap<(String, String), NamedObject> {
    let remote = state.managed().filter(|object| has_remote_object(&object.provider));
    let named = remote.filter_map(|object| {
        let id = object.id()?;
        let named = NamedObject { address: object.address.to_string(), id: secrets.hide_in_text(&id) };
        Some(((object.type_name().into(), id), named))
    });
    named.collect()
}

pub(super) async fn consequences(
    scanner: &Scanner,
    location: &Location,
    earlier: &[u8],
    current: &[u8],
) -> Consequences {
    let wanted = parsed(earlier);
    let mut coming_back = objects_of(&wanted, &Secrets::marked_in(earlier));
    let mut leaving = objects_of(&parsed(current), &Secrets::marked_in(current));
    leaving.retain(|key, _| coming_back.remove(key).is_none());
    let addresses: HashSet<_> = coming_back.values().map(|one| one.address.as_str()).collect();
    let deadline = Some(Instant::now() + PATIENCE);
    let answers =
        before(deadline, existence_of(scanner, location, wanted, &addresses, deadline)).await.unwrap_or_default();
    let replaced: HashSet<_> = leaving.values().map(|one| one.address.clone()).collect();
    let mut consequences = Consequences { orphaned: leaving.into_values().collect(), ..Consequences::default() };
    for one in coming_back.into_values() {
        match answers.get(&one.address) {
            Some(Existence::Exists(_)) => {}
            Some(Existence::Gone) => consequences.gone.push(one),
            // Terraform destroys what it replaces.
            _ if replaced.contains(&one.address) => consequences.gone.push(one),
            _ => consequences.not_looked_for += 1,
        }
    }
    for list in [&mut consequences.gone, &mut consequences.orphaned] {
        list.sort_by(|one, other| one.address.cmp(&other.address));
    }
    consequences
}
