//! `accept`: works out the edits that make the code match the cloud. It writes no file.

use rules::Report;
use rules::drift::Secrets;
use rules::drift::accept::{Edit, Step, new_resource, steps};
use tfcode::edit::Editor;

use super::scan::{Outcome, Scan};
use super::scanner::Scanner;
use super::selection::{Selected, Selection};
use super::task::{Task, TaskOutcome, report};
use crate::Result;

pub struct Accepted {
    /// The drift, before any edit.
    pub report: Report,
    pub tasks: Vec<Task>,
    /// For whoever shows the edited lines.
    pub secrets: Secrets,
}

pub async fn accept(scanner: &Scanner, selection: &Selection<'_>, editor: &mut Editor<'_>) -> Result<Accepted> {
    let Selected { scan, drifted, .. } = selection.examine(scanner, selection.open(scanner).await?).await?;
    let (env, secrets, mut tasks) = (&scanner.env, scan.secrets(), Vec::new());
    for index in drifted {
        let all =
            scan.compare(env, index, |now| steps(&scan.context(env), now, scan.differences(env, index), &secrets));
        for Step { differences, edit } in all.into_iter().flatten() {
            let mut task = Task { next_steps: Vec::new(), ..Task::planned(env, &scan, index, &differences, &secrets) };
            let made = match edit {
                Ok(edit) => make(scanner, &scan, index, (&edit, &secrets), editor).await,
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
    (edit, secrets): (&Edit, &Secrets),
    editor: &mut Editor<'_>,
) -> Result<(), String> {
    let (object, unread) = (scan.object(index), || "The provider could not read it.".to_string());
    match (edit, &scan.outcomes[index], scanner.reader.target(scan, index)) {
        (Edit::Update(update), Outcome::Read(read), _) => {
            let (resource, block) = (&object.address.resource, object.address.resource.config_address());
            let of_block =
                scan.managed().map(|(_, other)| &other.address.resource).filter(|other| other.name == resource.name);
            let instances = of_block.filter(|other| other.config_address() == block).count();
            editor.update(&object.address, instances, update, &read.schema.root).map_err(|refusal| refusal.to_string())
        }
        (Edit::Add(child), _, Some(target)) => {
            let schema = scan.schemas.get(&target.plugin.source).and_then(|all| all.resource(child.type_name()));
            let schema = schema.ok_or_else(unread)?;
            let read = scanner.reader.providers.children(&target, &child.query()).await;
            let read = read.map_err(|failure| secrets.hide_in_error(&failure.text))?.into_iter().flatten().next();
            let read = read.filter(|read| !read.is_null()).ok_or_else(unread)?;
            let new = new_resource(child, &read, &schema, secrets).map_err(|refusal| refusal.to_string())?;
            editor.add(&object.address, &new, &schema.root).map_err(|refusal| refusal.to_string())
        }
        _ => Err(unread()),
    }
}
