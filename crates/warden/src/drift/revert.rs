//! `revert`: puts the cloud back to the state, under Terraform's lock. It never writes the state.

use rules::arn::account_of_arn;
use rules::drift::revert::{Asked, Refusal};
use rules::{Report, short_hash};

use super::reverter::{Reversal, Reverter};
use super::selection::{Selected, Selection};
use super::task::{Task, report};
use crate::locks::OwnLock;
use crate::ports::StateWriter;
use crate::{Error, Result, states};

pub struct Revert<'a> {
    pub selection: Selection<'a>,
    /// To act as, in place of the caller.
    pub role: Option<&'a str>,
    /// The fingerprint of an earlier preview.
    pub expect: Option<&'a str>,
    /// What takes the lock, and in whose name. With none, it is a preview.
    pub apply: Option<(&'a dyn StateWriter, &'a str)>,
}

pub struct Reverted {
    /// What still differs.
    pub report: Report,
    pub tasks: Vec<Task>,
    /// Of what was planned.
    pub fingerprint: String,
}

pub async fn revert(reverter: &Reverter, Revert { selection, role, expect, apply }: &Revert<'_>) -> Result<Reverted> {
    let (scanner, env, state) = (&reverter.scanner, &reverter.scanner.env, selection.state);
    let mut scan = selection.open(scanner).await?;
    // A role in the configuration is for reading. It serves only where the caller's own credentials can't.
    let own = scanner.reader.accounts.account(*role).await?;
    if role.is_some() || scan.settings.role.as_deref().and_then(account_of_arn) == Some(&own) {
        scan.act_as(*role);
    }
    let mut selected = selection.examine(scanner, scan).await?;
    let mut reversals = plan(reverter, selection, &selected).await;
    let fingerprint = fingerprint_of(&reversals);
    let changed =
        || Error::Invalid("the cloud has changed since the preview, so nothing was reverted; preview again".into());
    if reversals.iter().any(Reversal::is_planned)
        && expect.is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&fingerprint))
    {
        return Err(changed());
    }
    if let Some((writer, who)) = apply.filter(|_| reversals.iter().any(Reversal::is_planned)) {
        let body = states::read(env, state).await?;
        let work = async {
            let head = env.backend(state).await?.states.head(&state.key).await?;
            if head.is_none_or(|head| head.etag != selected.scan.loaded.etag()) {
                return Err(Error::Invalid(format!("{state} was written since the preview, so nothing was reverted")));
            }
            scanner.read_all(&mut selected.scan, selected.drifted.clone(), None).await;
            reversals = plan(reverter, selection, &selected).await;
            if fingerprint_of(&reversals) != fingerprint {
                return Err(changed());
            }
            let secrets = selected.scan.secrets();
            reverter.carry_out(&mut selected.scan, &mut reversals, &secrets).await;
            Ok(())
        };
        OwnLock { state, operation: "revert", who, like: &body }.around(env, writer, work).await?;
    }
    let tasks = reversals.into_iter().map(|reversal| reversal.task).collect();
    Ok(Reverted { report: report(env, &selected.scan), tasks, fingerprint })
}

async fn plan(reverter: &Reverter, selection: &Selection<'_>, selected: &Selected) -> Vec<Reversal> {
    let Selected { scan, drifted, acknowledged, may_be_in_code } = selected;
    let (secrets, mut all) = (scan.secrets(), Vec::new());
    for index in drifted {
        let differences = scan.differences(&reverter.scanner.env, *index);
        let mut reversals = reverter.plan(scan, *index, differences, (Asked::ByPerson, &secrets)).await;
        let address = scan.object(*index).address.to_string();
        let doubt = match () {
            _ if selection.addresses.iter().any(|named| named.trim() == address) => None,
            _ if acknowledged.contains(index) => Some(Refusal::Acknowledged),
            _ => may_be_in_code.contains(index).then_some(Refusal::MayBeInCode),
        };
        if let Some(doubt) = doubt {
            reversals.iter_mut().filter(|reversal| reversal.is_planned()).for_each(|reversal| reversal.refuse(doubt));
        }
        all.extend(reversals);
    }
    all
}

/// Of what is shown, so it gives no secret away.
fn fingerprint_of(reversals: &[Reversal]) -> String {
    let planned = reversals.iter().filter(|reversal| reversal.is_planned());
    short_hash(planned.map(|Reversal { task, .. }| serde_json::json!([task.address, task.changes]).to_string()))
}
