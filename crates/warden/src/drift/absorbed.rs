//! Takes out of a scan's stored objects the critical changes that applies have copied in from the cloud.

use std::collections::{BTreeMap, HashMap};

use rules::compare::OtherItems;
use rules::drift::absorbed::{StateWrite, Written};
use rules::mask::Secrets;
use rules::repair::{Absorbed, state_without};
use rules::resource_types::judged_on_write;
use rules::{Gap, Kind, Scheme};
use serde_json::Value;

use super::scan::Scan;
use crate::Env;
use crate::states::Past;

const VERSIONS_SEARCHED: usize = 20;

#[derive(Default)]
struct History {
    /// The changes that the state may have taken in.
    absorbed: Vec<Absorbed>,
    /// The object's earlier versions, newest first.
    earlier: Vec<Value>,
}

/// A deployment knows of those changes. Without one, the latest writes are judged here. After a gap, what was found
/// before it still counts.
pub(super) async fn undo_absorbed(env: &Env, scan: &mut Scan) -> Result<(), Gap> {
    let mut histories = BTreeMap::new();
    for index in scan.chosen.iter().copied().filter(|index| scan.object(*index).is_current_managed()) {
        let mut history = History::default();
        for record in scan.records_of(env, index) {
            let is_inferred = record.finding.kind == Kind::DriftAbsorbed;
            history
                .absorbed
                .extend(record.critical_evidence().map(|one| Absorbed { evidence: one.clone(), is_inferred }));
        }
        let may_be_inferred = !scan.is_watched && !judged_on_write(scan.object(index).type_name()).is_empty();
        if may_be_inferred || !history.absorbed.is_empty() {
            histories.insert(index, history);
        }
    }
    let has_versions = scan.loaded.location.scheme != Scheme::File;
    let read =
        if has_versions && !histories.is_empty() { read_versions(env, scan, &mut histories).await } else { Ok(()) };
    for (index, History { absorbed, earlier }) in histories {
        let intended = scan.compare(env, index, |now| state_without(&scan.context(env), now, &absorbed, &earlier));
        scan.intend(index, intended.unwrap_or_default());
    }
    read
}

async fn read_versions(env: &Env, scan: &Scan, histories: &mut BTreeMap<usize, History>) -> Result<(), Gap> {
    let positions: HashMap<_, _> =
        histories.keys().map(|index| (scan.object(*index).address.to_string(), *index)).collect();
    let addresses: Vec<_> = positions.keys().map(|address| (address.clone(), address.clone())).collect();
    let past = Past::of(env, &scan.loaded.location).await?;
    let mut newer = None::<Written>;
    for version in past.versions(VERSIONS_SEARCHED).await?.iter().filter(|version| !version.deleted) {
        let Some(bytes) = past.bytes(&version.id).await? else { continue };
        let old = Written::of(&bytes, |address| positions.contains_key(address), &env.hasher);
        for (address, index) in &positions {
            let attributes = old.object(address).map(|object| object.attributes.value());
            histories.entry(*index).or_default().earlier.extend(attributes);
        }
        if let Some(new) = newer.as_ref().filter(|_| !scan.is_watched) {
            let write = StateWrite { old: &old, new, addresses: &addresses, versions: ["", ""], at: version.modified };
            for found in scan.context(env).absorbed(&write, &OtherItems::default(), &Secrets::default()) {
                let Some(index) = found.finding.address.and_then(|address| positions.get(&address)) else { continue };
                let absorbed = found.evidence.into_iter().map(|evidence| Absorbed { evidence, is_inferred: true });
                histories.entry(*index).or_default().absorbed.extend(absorbed);
            }
        }
        newer = Some(old);
    }
    Ok(())
}
