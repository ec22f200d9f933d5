//! The log in our bucket. An entry waits in the table, where it is written together with what it tells of, until the
//! end of the next scan. It then goes into a new object, and no object is ever written twice.

use std::collections::{BTreeMap, HashSet};

use rules::finding::FindingRecord;
use rules::log::{Entry, in_order};
use rules::short_hash;

use crate::concurrent::PARALLEL_CALLS;
use crate::findings::silences;
use crate::ports::{Blobs, Expect};
use crate::store::{LOG_BEGUN_KEY, LOG_CACHE_NAME, LOG_PREFIX, Since, Store, delete, entry_write, load_cache, save};
use crate::{Deployed, Error, Result, first_error, join_limited};

const WRITES_IN_A_COMMIT: usize = 100;

/// The entries of each object, by its name.
type Objects = BTreeMap<String, Vec<Entry>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Every object is read, as an auditor would want.
    Log,
    /// Only the objects that the scanner's copy lacks are read.
    Cache,
}

pub async fn append(store: &Store, entries: &[Entry]) -> Result<()> {
    for some in entries.chunks(WRITES_IN_A_COMMIT) {
        store.commit(some.iter().map(entry_write).collect::<Result<_>>()?).await?;
    }
    Ok(())
}

/// All of it in order, with what is still waiting.
pub async fn read(Deployed { store, blobs, .. }: &Deployed, source: Source) -> Result<Vec<Entry>> {
    // In this order, an entry that moves to the bucket meanwhile is seen twice, and never missed.
    let waiting = store.values::<Entry>("").await?;
    let objects = objects(&**blobs, source).await?;
    let stored = of_stored_findings(store).await?;
    Ok(in_order(objects.into_values().flatten().chain(waiting).chain(stored).collect()))
}

/// Moves what is waiting into the bucket, and returns the whole log.
pub(crate) async fn write_out(Deployed { env, store, blobs, .. }: &Deployed) -> Result<Vec<Entry>> {
    let waiting = store.list::<Entry>("").await?;
    let mut objects = objects(&**blobs, Source::Cache).await?;
    let has_begun = store.value::<Since>(LOG_BEGUN_KEY).await?.is_some();
    let stored = if has_begun { Vec::new() } else { of_stored_findings(store).await? };
    let written: HashSet<_> = objects.values().flatten().map(|entry| &entry.id).collect();
    let new = waiting.iter().map(|row| row.value.clone()).chain(stored);
    let all = in_order(objects.values().flatten().cloned().chain(new).collect());
    let new: Vec<_> = all.iter().filter(|entry| !written.contains(&entry.id)).cloned().collect();
    if !new.is_empty() {
        let hash = short_hash(new.iter().map(|entry| &entry.id));
        let name = format!("{LOG_PREFIX}{}-{hash}.jsonl", env.now().strftime("%Y/%m/%d/%H%M%S"));
        let lines: String = new.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect();
        blobs.replace(&name, lines.into(), None).await?;
        objects.insert(name, new);
    }
    if !has_begun {
        store.set(LOG_BEGUN_KEY, Since(env.now())).await?;
    }
    for rows in waiting.chunks(WRITES_IN_A_COMMIT) {
        store.commit(rows.iter().map(|row| delete::<Entry>(&row.key, Expect::Anything)).collect()).await?;
    }
    save(&**blobs, LOG_CACHE_NAME, &objects).await?;
    Ok(all)
}

/// These cover the time before the log, and a finding that has been open for longer than the log is kept.
async fn of_stored_findings(store: &Store) -> Result<Vec<Entry>> {
    let (records, silences) = futures::try_join!(store.values::<FindingRecord>(""), silences::load(store))?;
    Ok(records
        .iter()
        .flat_map(|record| Entry::all_of(record, silences.acknowledgements.get(&record.episode_key())))
        .collect())
}

async fn objects(blobs: &dyn Blobs, source: Source) -> Result<Objects> {
    let cached = if source == Source::Cache { load_cache::<Objects>(blobs, LOG_CACHE_NAME).await? } else { None };
    let mut cached = cached.unwrap_or_default();
    let mut names = blobs.names(LOG_PREFIX).await?;
    names.retain(|name| name.ends_with(".jsonl"));
    let each: Vec<_> = names
        .into_iter()
        .map(|name| (cached.remove(&name), name))
        .map(|(known, name)| entries_in(blobs, name, known))
        .collect();
    Ok(first_error(join_limited(PARALLEL_CALLS, each).await)?.into_iter().collect())
}

async fn entries_in(blobs: &dyn Blobs, name: String, known: Option<Vec<Entry>>) -> Result<(String, Vec<Entry>)> {
    if let Some(entries) = known {
        return Ok((name, entries));
    }
    // It may have expired since the listing.
    let bytes = blobs.get(&name).await?.map(|blob| blob.bytes).unwrap_or_default();
    let entries = serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<_, _>>();
    let entries = entries
        .map_err(|error| Error::Invalid(format!("{name} in the deployment's bucket is no part of its log: {error}")))?;
    Ok((name, entries))
}
