//! What a scan has found, as findings.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use rules::drift::coverage::{Subject, Unread, by_cause};
use rules::finding::{Found, reconcile};
use rules::{Cause, Finding, Missing, Report, Summary};

use super::observation::ScanObservation;
use super::scan::{Failure, Outcome, Purpose, Scan};
use crate::Env;

#[derive(Default)]
pub(crate) struct Verdicts {
    pub summary: Summary,
    pub drifted: Vec<Found>,
    /// With each resource's address.
    pub unread: Vec<(String, Unread)>,
}

impl Scan {
    pub fn verdicts(&self, env: &Env) -> Verdicts {
        let context = self.context(env);
        let secrets = LazyCell::new(|| self.secrets());
        let out_of_time = Failure::new(Cause::TimedOut, "The scan ran out of time before this was read.");
        let others_are_unread = self.gaps.iter().any(|gap| matches!(gap.missing, Missing::State | Missing::Listing));
        let mut verdicts = Verdicts::default();
        for &index in &self.chosen {
            let object = self.object(index);
            let summary = &mut verdicts.summary;
            let Failure { cause, text, transient } = match &self.outcomes[index] {
                Outcome::Skipped | Outcome::Unread => {
                    summary.skipped += 1;
                    continue;
                }
                Outcome::Read(read) => {
                    let (differences, ignored) = self.classify(env, index);
                    summary.checked += 1;
                    summary.ignored += ignored;
                    for (part, Failure { cause, text, transient }) in &read.failures {
                        if !context.ignores_attribute(object, part) {
                            let detail = secrets.hide_in_error(text);
                            let unread = Unread::part(&object.address, part, *cause, &detail, *transient);
                            verdicts.unread.push((object.address.to_string(), unread));
                        }
                    }
                    if !differences.is_empty()
                        && !self.went_with_its_parent(env, index)
                        && let Some(mut found) = self.describe(env, index, &differences, &secrets)
                    {
                        found.partial = !read.failures.is_empty();
                        if others_are_unread && differences.iter().any(|one| one.may_be_another_states(object)) {
                            found.finding.message += " Some states could not be read, and one of those may manage it.";
                        }
                        verdicts.drifted.push(found);
                    }
                    continue;
                }
                Outcome::OutOfTime => &out_of_time,
                Outcome::Failed(failure) => failure,
            };
            if context.ignores(object) {
                summary.skipped += 1;
                summary.ignored += 1;
            } else {
                summary.unchecked += 1;
                let detail =
                    if *cause == Cause::ProviderNotAllowed { text.clone() } else { secrets.hide_in_error(text) };
                let unread = Unread::resource(&object.address, *cause, &detail, *transient);
                verdicts.unread.push((object.address.to_string(), unread));
            }
        }
        // A check that could not be made counts once, however many resources it is for.
        let subjects = verdicts.unread.iter().map(|(_, unread)| &unread.subject);
        let parts: BTreeSet<_> = subjects.filter(|subject| matches!(subject, Subject::Part(_))).collect();
        verdicts.summary.unchecked += parts.len();
        verdicts
    }

    /// The scan as a command reports it, without its gaps. Each resource has a finding of its own, except that a
    /// provider which is not allowed, or a listing that fails, has one for all.
    pub fn report(&self, env: &Env) -> Report {
        let state = &self.loaded.location;
        let Verdicts { summary, drifted, unread } = self.verdicts(env);
        let mut findings: Vec<_> = drifted.iter().map(|found| found.finding.clone()).collect();
        if self.purpose == Purpose::Report {
            findings.extend(self.absorbed_findings(env, drifted));
        }
        let mut shared = Vec::new();
        for (address, unread) in unread {
            if unread.subject != Subject::Resources {
                shared.push(unread);
                continue;
            }
            let own = unread.finding_for(state, &address);
            // A deployment has one finding for all that share a cause, and `ack` takes that one's id.
            findings.push(if self.is_watched { Finding { id: unread.finding(state).id, ..own } } else { own });
        }
        findings.extend(by_cause(shared).iter().map(|unread| unread.finding(state)));
        Report { summary, findings }
    }

    /// The critical changes that are in the state and the cloud alike, as the deployment would have them after this scan.
    /// Acknowledging one is how it is accepted, so those are left out.
    fn absorbed_findings(&self, env: &Env, drifted: Vec<Found>) -> Vec<Finding> {
        let records = &self.recorded.records;
        if records.is_empty() {
            return Vec::new();
        }
        let seen = ScanObservation::new(env, self, drifted, env.now(), &|_| true);
        let transitions = reconcile(records, &seen, &self.silences, env.now());
        let changed = transitions.iter().flat_map(|one| std::iter::once(&one.record).chain(&one.replaced));
        let latest: BTreeMap<_, _> = records.iter().chain(changed).map(|one| (&one.finding.id, one)).collect();
        let standing = latest.into_values().filter(|record| record.is_absorbed());
        let unacknowledged = standing.filter(|record| self.silences.acknowledgement(record, env.now()).is_none());
        unacknowledged.map(|record| record.finding.clone()).collect()
    }
}
