//! `revert`: puts the cloud back to the state, under Terraform's lock. It never writes the state.

use rules::arn::account_of_arn;
use rules::repair::{Asked, Task};
use rules::{Report, short_hash};

use super::reverter::{Request, Reversal, Reverter};
use super::selection::{Selection, report};
use crate::drift::Scan;
use crate::locks::OwnLock;
use crate::ports::StateWriter;
use crate::{Error, Result, states};

#[derive(Clone, Copy)]
pub struct Applying<'a> {
    /// It takes the lock.
    pub writer: &'a dyn StateWriter,
    /// The lock's holder.
    pub who: &'a str,
}

pub struct Revert<'a> {
    pub selection: Selection<'a>,
    /// To act as, in place of the caller.
    pub role: Option<&'a str>,
    /// The fingerprint of an earlier preview.
    pub expect: Option<&'a str>,
    /// With none, it is a preview.
    pub apply: Option<Applying<'a>>,
}

pub struct Reverted {
    /// What still differs.
    pub report: Report,
    pub tasks: Vec<Task>,
    /// Of what was planned.
    pub fingerprint: String,
}

pub async fn revert(reverter: &Reverter, Revert { selection, role, expect, apply }: &Revert<'_>) -> Result<Reverted> {
    let scanner = &reverter.scanner;
    let env = &scanner.env;
    let state = selection.state;
    let mut scan = selection.open(env).await?;
    // A role in the configuration is for reading. It serves only where the caller's own credentials can't.
    let own = scanner.reader.accounts.account(*role).await?;
    if role.is_some() || scan.context(env).settings.role.as_deref().and_then(account_of_arn) == Some(&own) {
        scan.act_as(*role);
    }
    let drifted = selection.drifted(scanner, &mut scan).await?;
    let mut reversals = plan(reverter, selection, &scan, &drifted).await;
    let fingerprint = fingerprint_of(&reversals);
    let changed =
        || Error::Invalid("the cloud has changed since the preview, so nothing was reverted; preview again".into());
    if reversals.iter().any(Reversal::is_planned)
        && expect.is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&fingerprint))
    {
        return Err(changed());
    }
    if let Some(Applying { writer, who }) = apply.filter(|_| reversals.iter().any(Reversal::is_planned)) {
        let body = states::read(env, state).await?;
        let work = async {
            let head = env.backend(state).await?.states.head(&state.key).await?;
            if head.is_none_or(|head| head.etag != scan.loaded().etag()) {
                return Err(Error::Invalid(format!("{state} was written since the preview, so nothing was reverted")));
            }
            scanner.read_all(&mut scan, drifted.clone(), None).await;
            reversals = plan(reverter, selection, &scan, &drifted).await;
            if fingerprint_of(&reversals) != fingerprint {
                return Err(changed());
            }
            let secrets = scan.secrets();
            reverter.carry_out(&mut scan, &mut reversals, &secrets).await;
            Ok(())
        };
        OwnLock { state, operation: "revert", who, like: &body }.around(env, writer, work).await?;
    }
    let tasks = reversals.into_iter().map(|reversal| reversal.task).collect();
    Ok(Reverted { report: report(env, &scan), tasks, fingerprint })
}

async fn plan(reverter: &Reverter, selection: &Selection<'_>, scan: &Scan, drifted: &[usize]) -> Vec<Reversal> {
    let env = &reverter.scanner.env;
    let secrets = &scan.secrets();
    let mut all = Vec::new();
    for &index in drifted {
        let differences = scan.differences(env, index);
        let request =
            Request { index, differences, asked: Asked::ByPerson, doubts: selection.doubts(env, scan, index) };
        all.extend(reverter.plan(scan, request, secrets).await);
    }
    all
}

/// Of what is shown, so it gives no secret away.
fn fingerprint_of(reversals: &[Reversal]) -> String {
    let planned = reversals.iter().filter(|reversal| reversal.is_planned());
    short_hash(planned.map(|Reversal { task, .. }| serde_json::json!([task.address, task.changes]).to_string()))
}
