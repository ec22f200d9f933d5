//! Looks over a bucket: its protections, its digests, and which kinds of lock its states use.

use std::collections::{BTreeMap, BTreeSet};

use rules::digest::{self, Repair};
use rules::lock::Mechanism;
use rules::steps::NextStep;
use rules::{Cause, Finding, Kind, Location, Report, Span, Status};
use serde::Serialize;

use crate::locks::OwnLock;
use crate::ports::{Accounts, Backend, Safeguard, StateWriter, Survey, Version};
use crate::versions::digest::mismatch;
use crate::{Env, Error, Result, first_error, join_limited};

#[derive(Debug, Serialize)]
pub struct Checkup {
    #[serde(flatten)]
    pub report: Report,
    pub safeguards: Vec<Safeguard>,
    pub states: Vec<Locking>,
    /// There are states, and Terraform has been seen to use a lock file for each.
    pub ready_to_leave_dynamodb: bool,
}

#[derive(Debug, Serialize)]
pub struct Locking {
    pub state: Location,
    /// It has a lock row, or a digest that matches.
    pub dynamodb: bool,
    /// There is a trace of Terraform's lock file from its last write or later.
    pub lockfile: bool,
}

/// The means to repair digests, and the name to lock under.
#[derive(Clone, Copy)]
pub struct Repairer<'a> {
    pub writer: &'a dyn StateWriter,
    pub who: &'a str,
}

/// With a `repairer`, wrong digests are repaired.
pub async fn doctor(env: &Env, scope: &Location, repairer: Option<Repairer<'_>>) -> Result<Checkup> {
    let backend = env.backend(scope).await?;
    let bucket = scope.with_key("");
    let unusable = unusable_table(&backend, &bucket).await?;
    let table = backend.digests.as_ref().filter(|_| unusable.is_none());
    let (safeguards, newest, digests, survey) = futures::try_join!(
        backend.states.safeguards(),
        backend.states.list_newest(&scope.key),
        async { if let Some(digests) = table { digests.all(&scope.key).await } else { Ok(Vec::new()) } },
        async { if unusable.is_none() { backend.locks.survey(&scope.key).await } else { Ok(Survey::default()) } }
    )?;
    let mut findings: Vec<_> = safeguards.iter().filter_map(|guard| safeguard_finding(&bucket, guard)).collect();
    let digests: BTreeSet<_> = digests.into_iter().map(|(key, _)| key).filter(|key| scope.covers_key(key)).collect();
    let examine =
        async |key: &String| examine_digest(env, &backend, &scope.with_key(key), *key == scope.key, repairer).await;
    let examined = first_error(join_limited(16, digests.iter().map(&examine)).await)?;
    let wrong: BTreeSet<_> =
        digests.iter().zip(&examined).filter(|(_, finding)| finding.is_some()).map(|(key, _)| key).collect();
    findings.extend(examined.iter().flatten().cloned());
    let newest: BTreeMap<_, _> = newest.into_iter().collect();
    let parts = || survey.parts.iter().filter(|part| scope.covers_key(&part.key) && !part.is_tfwardens());
    let held = |key: &str, mechanism| parts().any(|part| part.key == key && part.mechanism == mechanism);
    let lockfile_of = |key: &str| newest.get(&format!("{key}.tflock"));
    let is_state = |(key, version): &(&String, &Version)| {
        let looks_like_one = key.ends_with(".tfstate") || lockfile_of(key).is_some() || digests.contains(*key);
        !version.deleted && scope.covers_key(key) && env.config.may_be_state(&scope.with_key(key)) && looks_like_one
    };
    let locking = async |(key, version): (&String, &Version)| {
        let is_recent = lockfile_of(key).is_some_and(|lock| !lock.deleted || lock.modified >= version.modified);
        Ok(Locking {
            state: scope.with_key(key),
            dynamodb: held(key, Mechanism::Dynamodb) || (digests.contains(key) && !wrong.contains(key)),
            lockfile: is_recent && backend.locks.lockfile_seen(key).await?.is_some_and(|seen| seen >= version.modified),
        })
    };
    let states = first_error(join_limited(16, newest.iter().filter(is_state).map(&locking)).await)?;
    let ready_to_leave_dynamodb = unusable.is_none()
        && !states.is_empty()
        && states.iter().all(|state| state.lockfile)
        && parts().all(|part| held(&part.key, Mechanism::Lockfile));
    findings.extend(unusable);
    Ok(Checkup {
        report: Report::on(safeguards.len() + digests.len(), findings),
        safeguards,
        states,
        ready_to_leave_dynamodb,
    })
}

async fn unusable_table(backend: &Backend, bucket: &Location) -> Result<Option<Finding>> {
    let Some(digests) = &backend.digests else { return Ok(None) };
    let finding = |problem| {
        let message = format!("Terraform can't use the lock table {}: {problem}.", digests.table());
        Finding::setup(Kind::Misconfigured, &bucket.to_string(), "lock table", message)
    };
    Ok(digests.problem().await?.map(finding))
}

async fn examine_digest(
    env: &Env,
    backend: &Backend,
    state: &Location,
    named: bool,
    repairer: Option<Repairer<'_>>,
) -> Result<Option<Finding>> {
    let mut wrong = match mismatch(backend, &state.key).await {
        Err(error) if !error.is_transient() => {
            return Ok(Some(Finding::unchecked(state, "digest", Cause::Unreadable, error.to_string())));
        }
        wrong => wrong?,
    };
    if let Some(written) = wrong.as_ref().and_then(|wrong| wrong.version.as_ref()) {
        let age = Span::between(written.modified, env.now()).as_std();
        if age < digest::GAP {
            tokio::time::sleep(digest::GAP - age).await;
            wrong = mismatch(backend, &state.key).await?;
        }
    }
    let Some(wrong) = wrong else { return Ok(None) };
    let finding = wrong.finding(backend, state);
    let Some(Repairer { writer, who }) = repairer.filter(|_| wrong.object.repair(named).is_some()) else {
        return Ok(Some(finding));
    };
    let repair = async {
        // Only what is seen under the lock counts: the state may have been written since.
        match mismatch(backend, &state.key).await?.map(|wrong| wrong.object.repair(named)) {
            Some(Some(Repair::Set(md5))) => writer.set_digest(&state.key, Some(&md5)).await.map(|()| true),
            Some(Some(Repair::Remove)) => writer.set_digest(&state.key, None).await.map(|()| true),
            beyond_repair => Ok(beyond_repair.is_none()),
        }
    };
    let like = backend.states.read(&state.key, None).await?.unwrap_or_default();
    let lock = OwnLock { state, operation: "doctor", who, like: &like };
    Ok(Some(match lock.around(env, writer, repair).await {
        Ok(true) => Finding {
            status: Status::Resolved,
            message: "The digest was repaired.".into(),
            next_steps: Vec::new(),
            ..finding
        },
        Ok(false) => finding,
        Err(error) => Finding { message: format!("{} It was not repaired: {error}.", finding.message), ..finding },
    }))
}

/// Tries each role that the configuration names, and the pattern's role in each account that a rule names or that is
/// `in_use`.
pub async fn try_roles(env: &Env, accounts: &dyn Accounts, in_use: &[String]) -> Report {
    let config = &env.config;
    let aliased = config.states.iter().flat_map(|rule| rule.aliases.values().map(|alias| &alias.role));
    let named = config.states.iter().map(|rule| &rule.role).chain(aliased);
    let mut roles: BTreeSet<_> =
        named.chain(config.deployment.iter().map(|deployment| &deployment.reader_role)).flatten().cloned().collect();
    let listed = config.states.iter().flat_map(|rule| rule.accounts.iter().flatten());
    let anywhere = config.account_roles(&["*".into()], "");
    roles.extend(listed.chain(in_use).filter_map(|account| anywhere.role_in(account)));
    let tried = join_limited(8, roles.iter().map(|role| accounts.try_role(role))).await;
    let failed = roles.iter().zip(tried).filter_map(|(role, result)| Some((role, result.err()?)));
    let finding = |(role, error): (&String, Error)| {
        Finding::setup(Kind::Misconfigured, role, "role", format!("The role can't be assumed: {error}"))
            .with_steps([NextStep::by_hand("Check the role's trust policy.")])
    };
    Report::on(roles.len(), failed.map(finding).collect())
}

fn safeguard_finding(bucket: &Location, guard: &Safeguard) -> Option<Finding> {
    let message = format!("{}: {}", guard.name, guard.detail);
    match guard.on {
        Some(true) => None,
        Some(false) => Some(Finding::setup(Kind::Misconfigured, &bucket.to_string(), guard.name, message)),
        None => Some(Finding::unchecked(bucket, guard.name, Cause::Denied, message)),
    }
}
