//! `accept`: works out what the code must take in to match the cloud. It writes no file.

use rules::Report;
use rules::mask::Secrets;
use rules::repair::accept::{self, AcceptStep, new_resource, steps};
use rules::repair::{Task, TaskOutcome};
use tfcode::edit::{Edit, Request};

use super::selection::{Selection, report, task};
use crate::Result;
use crate::drift::{Scan, Scanner};

/// The drift, before any edit.
pub struct Accepted {
    pub report: Report,
    pub tasks: Vec<Task>,
    /// The changes that count as no drift, and so are not written.
    pub left: Vec<Task>,
    /// For whoever shows the edited lines.
    pub secrets: Secrets,
    pub(super) requests: Vec<Request>,
    /// For each request, the position of its task.
    pub(super) task_of: Vec<usize>,
    pub(super) scan: Scan,
}

pub async fn accept(scanner: &Scanner, selection: &Selection<'_>) -> Result<Accepted> {
    let env = &scanner.env;
    let mut scan = selection.open(env).await?;
    let drifted = selection.drifted(scanner, &mut scan, &selection.index(env)).await?;
    let secrets = scan.secrets();
    let mut tasks = Vec::new();
    let mut left = Vec::new();
    let mut requests = Vec::new();
    let mut task_of = Vec::new();
    for index in drifted {
        let differences = scan.differences(env, index);
        let all = scan.compare(env, index, |now| steps(&scan.context(env), now, differences, &secrets, scan.gaps()));
        for AcceptStep { differences, edit, next_apply_undoes } in all.into_iter().flatten() {
            let Some(mut task) = task(env, &scan, index, &differences, &secrets) else { continue };
            task.next_steps.clear();
            task.next_apply_undoes = Some(next_apply_undoes);
            task.actor = scan.actor(env, index);
            let is_no_drift = edit.as_ref().is_err_and(|refusal| refusal.is_of_no_drift());
            let request = match edit {
                Ok(edit) => request(scanner, &scan, index, edit, &secrets).await,
                Err(refusal) => Err(refusal.to_string()),
            };
            match request {
                Ok(request) => {
                    requests.push(request);
                    task_of.push(tasks.len());
                }
                Err(reason) => task.end(TaskOutcome::Refused, reason),
            }
            if is_no_drift { &mut left } else { &mut tasks }.push(task);
        }
    }
    Ok(Accepted { report: report(env, &scan), tasks, left, secrets, requests, task_of, scan })
}

/// The error is the reason to give.
async fn request(
    scanner: &Scanner,
    scan: &Scan,
    index: usize,
    edit: accept::Edit,
    secrets: &Secrets,
) -> Result<Request, String> {
    let object = scan.object(index);
    let address = object.address.clone();
    let unread = || "The provider could not read it.".to_string();
    match edit {
        accept::Edit::Update(update) => Ok(Request {
            address,
            schema: scan.read(index).ok_or_else(unread)?.schema.clone(),
            edit: Edit::Update(update),
        }),
        accept::Edit::Add(child) => {
            let target = scanner.reader.target(scan, index).ok_or_else(unread)?;
            let schema = scan.schemas_for(object).and_then(|all| all.resource(child.type_name())).ok_or_else(unread)?;
            let read = scanner.reader.providers.children(&target, &child.query()).await;
            let read = read.map_err(|failure| secrets.hide_in_error(&failure.text))?.into_iter().flatten().next();
            let read = read.filter(|read| !read.is_null()).ok_or_else(unread)?;
            let new = new_resource(&child, &read, &schema, secrets).map_err(|refusal| refusal.to_string())?;
            if !matches!(scanner.reader.import(&target, &new.type_name, &new.import_id).await, Ok(Some(_))) {
                return Err("The provider could not import it.".into());
            }
            Ok(Request { address, schema, edit: Edit::Add(new) })
        }
    }
}
