//! The scan that `revert` and `accept` start from. It looks further than `drift` does before it calls something extra.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use rules::drift::absorbed::{Write, Written};
use rules::drift::evidence::identity;
use rules::drift::revert::{Absorbed, state_without};
use rules::drift::{Secrets, SiblingItems};
use rules::finding::FindingRecord;
use rules::resource_types::{ancestors, judged_on_write};
use rules::{Location, Scheme};
use serde_json::Value;

use super::knowledge::Knowledge;
use super::scan::{Outcome, Scan};
use super::scanner::Scanner;
use crate::states::{Opened, open};
use crate::versions::sibling_items_elsewhere;
use crate::{Deployed, Error, Result, silences};

const VERSIONS_SEARCHED: usize = 20;

pub struct Selection<'a> {
    pub state: &'a Location,
    /// Each stands for what `-target` would take it to. With none, the whole state is meant.
    pub addresses: &'a [String],
    pub knowledge: Knowledge<'a>,
}

pub(super) struct Selected {
    pub scan: Scan,
    /// The objects that differ.
    pub drifted: Vec<usize>,
    pub acknowledged: HashSet<usize>,
    /// Those with an absorbed change of a kind that code often makes.
    pub may_be_in_code: HashSet<usize>,
}

impl Selection<'_> {
    pub(super) async fn open(&self, scanner: &Scanner) -> Result<Scan> {
        let (env, state) = (&scanner.env, self.state);
        let loaded = match open(env, state).await? {
            Opened::State(loaded) => *loaded,
            Opened::Nothing => return Err(Error::Invalid(format!("{state} is empty"))),
            Opened::Unscannable(unread) => return Err(Error::Invalid(unread.detail)),
        };
        let wanted: Vec<_> = self.addresses.iter().map(|address| address.trim()).collect();
        let all: Vec<_> = loaded.state.managed().map(|object| object.address.to_string()).collect();
        let covers = |wanted: &str, address: &str| ancestors(address).any(|above| above == wanted);
        if let Some(absent) = wanted.iter().find(|wanted| !all.iter().any(|address| covers(wanted, address))) {
            return Err(Error::NotFound(format!("{state} has no resource at {absent}; tfwarden inspect lists them")));
        }
        let is_chosen = |address: &str| wanted.is_empty() || wanted.iter().any(|wanted| covers(wanted, address));
        let mut scan = Scan::new(env, loaded, |object| is_chosen(&object.address.to_string()));
        self.knowledge.teach(&mut scan).await;
        Ok(scan)
    }

    pub(super) async fn examine(&self, scanner: &Scanner, mut scan: Scan) -> Result<Selected> {
        let env = &scanner.env;
        scanner.first_pass(&mut scan, None).await;
        let nothing_was_read = scan.chosen_with(|outcome| matches!(outcome, Outcome::Read(_))).is_empty();
        if let Some(error) = scan.setup_error.take().filter(|_| nothing_was_read) {
            return Err(error);
        }
        let (records, acknowledged) = match self.knowledge.watching(&scan) {
            Some(deployed) => {
                followed(deployed, &scan).await.map(|(records, acknowledged)| (Some(records), acknowledged))?
            }
            None => (None, HashSet::new()),
        };
        let history = history(scanner, &scan, records).await?;
        let mut may_be_in_code = HashSet::new();
        for (index, (absorbed, earlier)) in history {
            let context = scan.context(env);
            let Some((intended, is_usual)) =
                scan.compare(env, index, |now| state_without(&context, now, &absorbed, &earlier))
            else {
                continue;
            };
            may_be_in_code.extend(is_usual.then_some(index));
            scan.intend(index, intended);
        }
        let suspects = scan.suspects(env, &scan.chosen);
        let in_a_list = |index: &usize| scan.compare(env, *index, |now| now.differs_in_an_inline_list()) == Some(true);
        if suspects.iter().any(in_a_list) {
            scan.other_items = Arc::new(sibling_items_elsewhere(env, self.state, &scan.account).await?);
        }
        let drifted = scanner.confirm(&mut scan, suspects, None).await;
        if !drifted.is_empty()
            && let Some(busy) = scanner.why_busy(&scan.loaded).await?
        {
            return Err(Error::Invalid(format!("{} {busy}, so nothing was changed", self.state)));
        }
        Ok(Selected { scan, drifted, acknowledged, may_be_in_code })
    }
}

type ByObject<T> = HashMap<usize, Vec<T>>;

/// The deployment's findings by their objects, and the objects that have an acknowledged one.
async fn followed(deployed: &Deployed, scan: &Scan) -> Result<(ByObject<FindingRecord>, HashSet<usize>)> {
    let Deployed { env, store, findings, .. } = deployed;
    let (recorded, silences) = futures::try_join!(findings.recorded(&scan.loaded.location), silences::load(store))?;
    let names =
        |(index, object)| [(identity(object, &env.hasher), index), (scan.object(index).address.to_string(), index)];
    let positions: HashMap<_, _> = scan.managed().flat_map(names).collect();
    let (mut records, mut acknowledged) = (ByObject::new(), HashSet::new());
    for record in recorded.records {
        let mut names = record.object.iter().chain(&record.finding.address);
        let Some(index) = names.find_map(|name| positions.get(name).copied()) else { continue };
        acknowledged.extend(silences.acknowledgement(&record, env.now()).map(|_| index));
        records.entry(index).or_default().push(record);
    }
    Ok((records, acknowledged))
}

/// For each object: the critical changes that its state may have taken in, and its earlier versions. A deployment knows
/// of those changes. Without one, the latest writes are judged here.
async fn history(
    scanner: &Scanner,
    scan: &Scan,
    records: Option<ByObject<FindingRecord>>,
) -> Result<HashMap<usize, (Vec<Absorbed>, Vec<Value>)>> {
    let (env, state) = (&scanner.env, &scan.loaded.location);
    let mut history = HashMap::<usize, (Vec<Absorbed>, Vec<Value>)>::new();
    for index in scan.chosen.iter().copied().filter(|index| scan.object(*index).is_current_managed()) {
        let known = records.iter().filter_map(|records| records.get(&index)).flatten();
        let absorbed = known.flat_map(|record| {
            let is_inferred = record.finding.kind == rules::Kind::DriftAbsorbed;
            record.critical_evidence().map(move |one| Absorbed { evidence: one.clone(), is_inferred })
        });
        let absorbed: Vec<_> = absorbed.collect();
        if !absorbed.is_empty() || (records.is_none() && !judged_on_write(scan.object(index).type_name()).is_empty()) {
            history.insert(index, (absorbed, Vec::new()));
        }
    }
    if history.is_empty() || state.scheme == Scheme::File {
        return Ok(history);
    }
    let positions: HashMap<_, _> =
        history.keys().map(|index| (scan.object(*index).address.to_string(), *index)).collect();
    let addresses: Vec<_> =
        BTreeSet::from_iter(positions.keys()).into_iter().map(|one| (one.clone(), one.clone())).collect();
    let states = env.backend(state).await?.states;
    let versions = match states.versions(&state.key, &[], VERSIONS_SEARCHED).await {
        Err(Error::Denied(_)) => Vec::new(),
        listed => listed?,
    };
    let mut newer = None::<Written>;
    for version in versions.iter().filter(|version| !version.deleted) {
        let Some(body) = states.read(&state.key, Some(&version.id)).await? else { continue };
        let old = Written::of(&body.bytes, |address| positions.contains_key(address), &env.hasher, &scan.account);
        for (address, index) in &positions {
            history.entry(*index).or_default().1.extend(old.object(address).map(|object| object.attributes.value()));
        }
        if let Some(new) = newer.as_ref().filter(|_| records.is_none()) {
            let write = Write { old: &old, new, addresses: &addresses, versions: ["", ""], at: version.modified };
            for found in scan.context(env).absorbed(&write, &SiblingItems::new(), &Secrets::default()) {
                let Some(index) = found.finding.address.and_then(|address| positions.get(&address)) else { continue };
                let absorbed = found.evidence.into_iter().map(|evidence| Absorbed { evidence, is_inferred: true });
                history.entry(*index).or_default().0.extend(absorbed);
            }
        }
        newer = Some(old);
    }
    Ok(history)
}
