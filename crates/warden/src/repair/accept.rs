//! `accept`: works out the edits that make the code match the cloud. It writes no file.

use rules::Report;
use rules::mask::Secrets;
use rules::repair::accept::{AcceptStep, Edit, new_resource, steps};
use rules::repair::{Task, TaskOutcome};
use tfcode::edit::Editor;

use super::selection::{Selection, report, task};
use crate::Result;
use crate::drift::{Scan, Scanner};

pub struct Accepted {
    /// The drift, before any edit.
    pub report: Report,
    pub tasks: Vec<Task>,
    /// For whoever shows the edited lines.
    pub secrets: Secrets,
}

pub async fn accept(scanner: &Scanner, selection: &Selection<'_>, editor: &mut Editor<'_>) -> Result<Accepted> {
    let env = &scanner.env;
    let mut scan = selection.open(env).await?;
    let drifted = selection.drifted(scanner, &mut scan, &selection.index(env)).await?;
    let secrets = scan.secrets();
    let mut tasks = Vec::new();
    for index in drifted {
        let differences = scan.differences(env, index);
        let all = scan.compare(env, index, |now| steps(&scan.context(env), now, differences, &secrets, scan.gaps()));
        for AcceptStep { differences, edit } in all.into_iter().flatten() {
            let Some(mut task) = task(env, &scan, index, &differences, &secrets) else { continue };
            task.next_steps.clear();
            let made = match edit {
                Ok(edit) => make(scanner, &scan, index, &edit, &secrets, editor).await,
                Err(refusal) => Err(refusal.to_string()),
            };
            made.unwrap_or_else(|reason| task.end(TaskOutcome::Refused, reason));
            tasks.push(task);
        }
    }
    Ok(Accepted { report: report(env, &scan), tasks, secrets })
}

/// The error is the reason to give.
async fn make(
    scanner: &Scanner,
    scan: &Scan,
    index: usize,
    edit: &Edit,
    secrets: &Secrets,
    editor: &mut Editor<'_>,
) -> Result<(), String> {
    let object = scan.object(index);
    let unread = || "The provider could not read it.".to_string();
    match edit {
        Edit::Update(update) => {
            let schema = &scan.read(index).ok_or_else(unread)?.schema;
            let resource = &object.address.resource;
            let block = resource.config_address();
            let namesakes =
                scan.managed().map(|(_, other)| &other.address.resource).filter(|one| one.name == resource.name);
            let instances = namesakes.filter(|other| other.config_address() == block).count();
            editor.update(&object.address, instances, update, &schema.root).map_err(|refusal| refusal.to_string())
        }
        Edit::Add(child) => {
            let target = scanner.reader.target(scan, index).ok_or_else(unread)?;
            let schema = scan.schemas_for(object).and_then(|all| all.resource(child.type_name())).ok_or_else(unread)?;
            let read = scanner.reader.providers.children(&target, &child.query()).await;
            let read = read.map_err(|failure| secrets.hide_in_error(&failure.text))?.into_iter().flatten().next();
            let read = read.filter(|read| !read.is_null()).ok_or_else(unread)?;
            let new = new_resource(child, &read, &schema, secrets).map_err(|refusal| refusal.to_string())?;
            editor.add(&object.address, &new, &schema.root).map_err(|refusal| refusal.to_string())
        }
    }
}
