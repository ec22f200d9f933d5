//! What a scan says about a state's open drift findings.

use std::collections::HashMap;
use std::sync::OnceLock;

use futures::StreamExt;
use jiff::Timestamp;
use rules::drift::evidence::{ending, is_put_back, was_in_state};
use rules::finding::{Check, Ending, FindingRecord, Found, Observation};
use rules::object::key_for_findings;
use rules::{Gap, Kind, Severity};
use tfstate::State;

use super::scan::{Outcome, Scan};
use crate::Env;
use crate::ports::ApiCall;
use crate::states::Past;

const VERSIONS_SEARCHED: usize = 20;

pub(crate) struct ScanObservation<'a> {
    env: &'a Env,
    scan: &'a Scan,
    found: Vec<Found>,
    /// When the state was fetched.
    loaded_at: Timestamp,
    /// Whether the scan answers for an address that is not in the state.
    answers_for: &'a (dyn Fn(&str) -> bool + Sync),
    /// By the finding's id, where it is not the current serial.
    absorbed_in: HashMap<String, u64>,
    last_apply: Option<Timestamp>,
    by_address: OnceLock<HashMap<String, usize>>,
    by_identity: OnceLock<HashMap<String, Vec<usize>>>,
}

impl<'a> ScanObservation<'a> {
    pub fn new(
        env: &'a Env,
        scan: &'a Scan,
        found: Vec<Found>,
        loaded_at: Timestamp,
        answers_for: &'a (dyn Fn(&str) -> bool + Sync),
    ) -> Self {
        ScanObservation {
            env,
            scan,
            found,
            loaded_at,
            answers_for,
            absorbed_in: HashMap::new(),
            last_apply: None,
            by_address: OnceLock::new(),
            by_identity: OnceLock::new(),
        }
    }

    /// Finds out which apply absorbed a finding, and whether one may have undone another. `calls` led to this scan.
    /// Without the bucket's history the findings still take their course, so a failure here only costs precision.
    pub async fn with_applies(mut self, calls: &[ApiCall]) -> Self {
        _ = self.find_absorbing_versions().await;
        let open = self.scan.recorded.records.iter().filter(|record| record.is_open());
        let written = self.scan.loaded.version.as_ref().map(|version| version.modified);
        self.last_apply = match open.filter(|open| self.is_put_back(open)).map(|record| record.read_at).min() {
            None => None,
            // A call that did not come from Terraform is someone undoing it by hand.
            Some(_) if !calls.is_empty() => calls.iter().any(|call| call.by_terraform).then_some(self.loaded_at),
            Some(since) => written.max(self.last_apply_lock(since).await.unwrap_or_default()),
        };
        self
    }

    async fn find_absorbing_versions(&mut self) -> Result<(), Gap> {
        let open = self.scan.recorded.records.iter().filter(|record| record.is_open() && !record.is_absorbed());
        let mut absorbed: Vec<_> =
            open.filter(|open| matches!(self.ended(open), Some((Ending::StaysOpen { .. }, _)))).collect();
        if absorbed.is_empty() {
            return Ok(());
        }
        let past = Past::of(self.env, &self.scan.loaded.location).await?;
        let versions = past.versions(VERSIONS_SEARCHED).await?;
        let mut states = past.states(&versions, 1);
        while !absorbed.is_empty()
            && let Some(earlier) = states.next().await
        {
            let Some(earlier) = earlier?.state else { continue };
            absorbed.retain(|record| self.had_absorbed(&earlier, record));
            self.absorbed_in.extend(absorbed.iter().map(|record| (record.finding.id.clone(), earlier.serial)));
        }
        Ok(())
    }

    /// An apply that only puts drift back writes no new version of the state, and still takes the lock.
    async fn last_apply_lock(&self, since: Timestamp) -> Result<Option<Timestamp>, Gap> {
        let past = Past::of(self.env, &self.scan.loaded.location).await?;
        past.locks(2 * VERSIONS_SEARCHED).await?.last_apply(since).await
    }

    fn had_absorbed(&self, earlier: &State, record: &FindingRecord) -> bool {
        let object = earlier.managed().find(|object| match &record.object {
            Some(wanted) => key_for_findings(object, &self.env.hasher) == *wanted,
            None => Some(object.address.to_string()) == record.finding.address,
        });
        match (object, self.position(record)) {
            (Some(object), Some(index)) => {
                self.scan.compare(self.env, index, |now| was_in_state(record, now, object.attributes.value()))
                    == Some(true)
            }
            (object, _) => object.is_none() && record.finding.kind == Kind::DriftDeleted,
        }
    }

    fn is_in_code(&self, open: &FindingRecord, index: usize) -> bool {
        let context = self.scan.context(self.env);
        let object = self.scan.object(index);
        let mut changes = open.evidence.iter().filter(|one| !one.only_info).peekable();
        changes.peek().is_some() && changes.all(|one| context.code_accounts_for(object, &one.attribute))
    }

    fn is_put_back(&self, open: &FindingRecord) -> bool {
        let chosen = self.position(open).filter(|index| self.scan.chosen.binary_search(index).is_ok());
        chosen.and_then(|index| self.scan.compare(self.env, index, |now| is_put_back(open, now))) == Some(true)
    }

    /// Where a finding's resource is in the state. A `moved` block or `state mv` may have given it another address.
    fn position(&self, record: &FindingRecord) -> Option<usize> {
        let scan = self.scan;
        let hasher = &self.env.hasher;
        let by_address = self
            .by_address
            .get_or_init(|| scan.managed().map(|(index, object)| (object.address.to_string(), index)).collect());
        let at_address = by_address.get(record.finding.address.as_ref()?).copied();
        let Some(wanted) = &record.object else { return at_address };
        if at_address.is_some_and(|index| key_for_findings(scan.object(index), hasher) == *wanted) {
            return at_address;
        }
        let by_identity = self.by_identity.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            scan.managed()
                .for_each(|(index, object)| all.entry(key_for_findings(object, hasher)).or_default().push(index));
            all
        });
        match by_identity.get(wanted).map(Vec::as_slice) {
            Some([only]) => Some(*only),
            _ => at_address,
        }
    }
}

impl Observation for ScanObservation<'_> {
    fn check(&self) -> Check {
        Check::Drift
    }

    fn found(&self) -> &[Found] {
        &self.found
    }

    fn ended(&self, open: &FindingRecord) -> Option<(Ending, Timestamp)> {
        let serial = self.absorbed_in.get(&open.finding.id).copied().unwrap_or(self.scan.loaded.state.serial);
        let Some(index) = self.position(open) else {
            // A protection that was deleted is no less gone once the state has forgotten it.
            let is_lost = (open.finding.kind, open.finding.severity) == (Kind::DriftDeleted, Severity::Critical)
                && self.scan.managed().next().is_some();
            let ending = if is_lost { Ending::StaysOpen { serial } } else { Ending::LeftState };
            return (self.answers_for)(open.finding.address.as_ref()?).then_some((ending, self.loaded_at));
        };
        self.scan.chosen.binary_search(&index).ok()?;
        match &self.scan.outcomes[index] {
            Outcome::Read(read) => {
                let is_acknowledged = self.scan.silences.acknowledgement(open, self.env.now()).is_some();
                let ending = self.scan.compare(self.env, index, |now| ending(open, now, serial, is_acknowledged))??;
                let is_absorbed = matches!(ending, Ending::Absorbed | Ending::StaysOpen { .. }) && open.is_open();
                Some((if is_absorbed && self.is_in_code(open, index) { Ending::InCode } else { ending }, read.began))
            }
            _ => {
                self.scan.context(self.env).ignores(self.scan.object(index)).then_some((Ending::Quiet, self.loaded_at))
            }
        }
    }

    fn undone_by_apply(&self, open: &FindingRecord) -> bool {
        self.last_apply.is_some_and(|at| at > open.read_at) && self.is_put_back(open)
    }

    fn address_now(&self, open: &FindingRecord) -> Option<String> {
        self.position(open).map(|index| self.scan.object(index).address.to_string()).or(open.finding.address.clone())
    }
}
