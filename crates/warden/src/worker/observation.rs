//! What a scan says about a state's open drift findings.

use std::collections::HashMap;
use std::sync::OnceLock;

use jiff::Timestamp;
use rules::drift::evidence::{ending, identity};
use rules::finding::{Check, Ending, FindingRecord, Found, Observation};

use crate::Env;
use crate::drift::{Outcome, Scan};

pub(super) struct ScanObservation<'a> {
    env: &'a Env,
    scan: &'a Scan,
    found: Vec<Found>,
    /// When the state was fetched.
    loaded_at: Timestamp,
    /// Whether the scan answers for an address that is not in the state.
    answers_for: &'a (dyn Fn(&str) -> bool + Sync),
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
            by_address: OnceLock::new(),
            by_identity: OnceLock::new(),
        }
    }

    /// Where a finding's resource is in the state. A `moved` block or `state mv` may have given it another address.
    fn position(&self, record: &FindingRecord) -> Option<usize> {
        let (scan, hasher) = (self.scan, &self.env.hasher);
        let by_address = self
            .by_address
            .get_or_init(|| scan.managed().map(|(index, object)| (object.address.to_string(), index)).collect());
        let at_address = by_address.get(record.finding.address.as_ref()?).copied();
        let Some(wanted) = &record.object else { return at_address };
        if at_address.is_some_and(|index| identity(scan.object(index), hasher) == *wanted) {
            return at_address;
        }
        let by_identity = self.by_identity.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            scan.managed().for_each(|(index, object)| all.entry(identity(object, hasher)).or_default().push(index));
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
        let Some(index) = self.position(open) else {
            return (self.answers_for)(open.finding.address.as_ref()?).then_some((Ending::LeftState, self.loaded_at));
        };
        self.scan.chosen.binary_search(&index).ok()?;
        match &self.scan.outcomes[index] {
            Outcome::Read(read) => self.scan.compare(self.env, index, |now| (ending(open, now), read.began)),
            _ => {
                self.scan.context(self.env).ignores(self.scan.object(index)).then_some((Ending::Quiet, self.loaded_at))
            }
        }
    }

    fn address_now(&self, open: &FindingRecord) -> Option<String> {
        self.position(open).map(|index| self.scan.object(index).address.to_string()).or(open.finding.address.clone())
    }
}
