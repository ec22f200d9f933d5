//! Looks over a bucket: its protections, its digests, and which kinds of lock its states use.

use std::collections::{BTreeMap, BTreeSet};

use rules::digest::{self, Repair};
use rules::lock::Mechanism;
use rules::{Finding, Kind, Location, Report, Severity, Status};
use serde::Serialize;

use crate::ports::{Accounts, Backend, Safeguard};
use crate::{Env, Result, first_error, join_limited};

#[derive(Debug, Serialize)]
pub struct Checkup {
    #[serde(flatten)]
    pub report: Report,
    pub safeguards: Vec<Safeguard>,
    pub states: Vec<Locking>,
    /// Every state that uses the lock table has been seen using a lock file too.
    pub ready_to_leave_dynamodb: bool,
}

#[derive(Debug, Serialize)]
pub struct Locking {
    pub state: Location,
    /// It has a lock row, or a digest that matches.
    pub dynamodb: bool,
    /// There is a trace of a lock file from its last write or later.
    pub lockfile: bool,
}

impl Env {
    /// With `repair_as`, wrong digests are repaired under a lock in that name.
    pub async fn doctor(&self, scope: &Location, repair_as: Option<&str>) -> Result<Checkup> {
        let backend = self.backend(scope).await?;
        let (safeguards, newest, digests, survey) = futures::try_join!(
            backend.safeguards(),
            backend.list_newest(&scope.key),
            backend.digests(&scope.key),
            backend.survey_locks(&scope.key)
        )?;
        let url = scope.with_key("").to_string();
        let mut findings: Vec<_> = safeguards.iter().filter_map(|guard| safeguard_finding(&url, guard)).collect();
        let digests: BTreeSet<_> =
            digests.into_iter().map(|(key, _)| key).filter(|key| scope.covers_key(key)).collect();
        let examine = async |key: &String| {
            self.examine_digest(&*backend, &scope.with_key(key), *key == scope.key, repair_as).await
        };
        let examined = first_error(join_limited(16, digests.iter().map(&examine)).await)?;
        let wrong: BTreeSet<_> =
            digests.iter().zip(&examined).filter(|(_, finding)| finding.is_some()).map(|(key, _)| key).collect();
        findings.extend(examined.iter().flatten().cloned());
        let newest: BTreeMap<_, _> = newest.into_iter().collect();
        let held =
            |key: &str, mechanism| survey.parts.iter().any(|part| part.key == key && part.mechanism == mechanism);
        let mut states = Vec::new();
        for (key, version) in newest.iter().filter(|(key, version)| !version.deleted && scope.covers_key(key)) {
            let lockfile = newest.get(&format!("{key}.tflock"));
            if self.config.may_be_state(&scope.with_key(key))
                && (key.ends_with(".tfstate") || lockfile.is_some() || digests.contains(key))
            {
                states.push(Locking {
                    state: scope.with_key(key),
                    dynamodb: held(key, Mechanism::Dynamodb) || (digests.contains(key) && !wrong.contains(key)),
                    lockfile: held(key, Mechanism::Lockfile)
                        || lockfile.is_some_and(|lock| lock.modified >= version.modified),
                });
            }
        }
        let ready_to_leave_dynamodb = states.iter().all(|state| state.lockfile || !state.dynamodb);
        Ok(Checkup {
            report: Report::on(safeguards.len() + digests.len(), findings),
            safeguards,
            states,
            ready_to_leave_dynamodb,
        })
    }

    async fn examine_digest(
        &self,
        backend: &dyn Backend,
        state: &Location,
        named: bool,
        repair_as: Option<&str>,
    ) -> Result<Option<Finding>> {
        let mut mismatch = match self.digest_mismatch(backend, &state.key).await {
            Err(error) if !error.is_transient() => {
                return Ok(Some(Finding::unchecked(&state.to_string(), "digest", "unreadable", error.to_string())));
            }
            mismatch => mismatch?,
        };
        if let Some(written) = mismatch.as_ref().and_then(|(_, _, version)| version.as_ref()) {
            let age = rules::Span::between(written.modified, self.now()).as_std();
            if age < digest::GAP {
                tokio::time::sleep(digest::GAP - age).await;
                mismatch = self.digest_mismatch(backend, &state.key).await?;
            }
        }
        let Some((stored, found, _)) = mismatch else { return Ok(None) };
        let finding = digest::finding(state, backend.lock_table().unwrap_or_default(), &stored, &found);
        let Some(who) = repair_as.filter(|_| found.repair(named).is_some()) else { return Ok(Some(finding)) };
        let mend = async {
            // Only what is seen under the lock counts: the state may have been written since.
            match self.digest_mismatch(backend, &state.key).await?.map(|(_, found, _)| found.repair(named)) {
                Some(Some(Repair::Set(md5))) => backend.set_digest(&state.key, Some(&md5)).await.map(|()| true),
                Some(Some(Repair::Remove)) => backend.set_digest(&state.key, None).await.map(|()| true),
                unmendable => Ok(unmendable.is_none()),
            }
        };
        let like = backend.read(&state.key, None).await?.unwrap_or_default();
        Ok(Some(match self.under_lock(backend, state, "tfwarden-doctor", who, &like, mend).await {
            Ok(true) => Finding {
                status: Status::Resolved,
                message: "The digest was mended.".into(),
                next_steps: Vec::new(),
                ..finding
            },
            Ok(false) => finding,
            Err(error) => Finding { message: format!("{} It was not mended: {error}.", finding.message), ..finding },
        }))
    }

    /// Tries each role that the configuration names.
    pub async fn try_roles(&self, accounts: &dyn Accounts) -> Report {
        let aliased = self.config.states.iter().flat_map(|rule| rule.aliases.values().map(|alias| &alias.role));
        let named = self.config.states.iter().map(|rule| &rule.role).chain(aliased);
        let roles: BTreeSet<_> =
            named.chain(self.config.deployment.iter().map(|deployment| &deployment.reader_role)).flatten().collect();
        let tried = join_limited(8, roles.iter().map(|role| accounts.account(Some(role)))).await;
        let failed = roles.iter().zip(tried).filter_map(|(role, result)| Some((role, result.err()?)));
        let finding = |(role, error): (&&String, crate::Error)| Finding {
            next_steps: vec!["Check the role's trust policy.".into()],
            ..Finding::new(
                Kind::Misconfigured,
                Severity::Warning,
                role,
                &["role"],
                format!("The role can't be assumed: {error}"),
            )
        };
        Report::on(roles.len(), failed.map(finding).collect())
    }
}

fn safeguard_finding(bucket: &str, guard: &Safeguard) -> Option<Finding> {
    let message = format!("{}: {}", guard.name, guard.detail);
    match guard.on {
        Some(true) => None,
        Some(false) => Some(Finding::new(Kind::Misconfigured, Severity::Warning, bucket, &[guard.name], message)),
        None => Some(Finding::unchecked(bucket, guard.name, "denied", message)),
    }
}
