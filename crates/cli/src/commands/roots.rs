//! `roots`.

use std::path::Path;

use anyhow::Result;
use render::clean;
use rules::counted;
use serde_json::json;
use tfcode::Files;
use tfcode::roots::{Environment, find_roots};

use crate::app::App;
use crate::code::{Lookup, WorkingCopy};
use crate::output::{Output, or_dash};
use crate::project::Project;

fn row(environment: &Environment) -> [String; 5] {
    let files: Vec<_> = environment.backend_file.as_deref().into_iter().chain(environment.var_files()).collect();
    [
        environment.directory.clone(),
        if environment.is_unit { "terragrunt" } else { "terraform" }.into(),
        environment.workspace.clone().unwrap_or("unknown".into()),
        or_dash((!files.is_empty()).then(|| files.join(", "))),
        environment.state.clone().unwrap_or("unknown".into()),
    ]
}

pub async fn roots(app: &App, directory: &Path) -> Result<Output> {
    let copy = WorkingCopy::holding(directory)?;
    let within = copy.name_of(directory);
    let deployment = app.deployment().await;
    let env = app.env_of(&deployment)?;
    let lookup = Lookup::new(&copy, &env, &deployment);
    let mut roots = find_roots(&Files::new(&copy), &copy.files()?, None);
    roots.retain(|root| within == "." || Path::new(&root.directory).starts_with(&within));
    let mut rows = Vec::new();
    let mut listed = Vec::new();
    let mut problems = String::new();
    for root in &roots {
        let saved = Project::in_directory(&copy.path(&root.directory))
            .ok()
            .filter(|_| !root.is_unit && root.has_a_partial_backend());
        let environments =
            root.environments(&lookup.states(root, saved.as_ref().map(|project| &project.backend)).await);
        rows.extend(environments.iter().map(row));
        problems.extend(
            root.problem
                .iter()
                .map(|problem| format!("Not all of {} could be read: {}\n", clean(&root.directory), clean(problem))),
        );
        if environments.iter().any(|one| one.workspace.is_none() && one.var_files().next().is_none()) {
            problems += &format!("The workspaces of {} could not be listed.\n", clean(&root.directory));
        }
        let describe = |one: &Environment| json!({"state": one.state, "workspace": one.workspace, "backend_file": one.backend_file, "var_files": one.var_files().collect::<Vec<_>>()});
        let environments: Vec<_> = environments.iter().map(describe).collect();
        listed.push(json!({"directory": root.directory, "terragrunt": root.is_unit, "problem": root.problem, "environments": environments}));
    }
    let summary = format!("{}, {}.\n", counted(roots.len(), "root"), counted(rows.len(), "environment"));
    let table = render::table(["ROOT", "RUN WITH", "WORKSPACE", "FILES", "STATE"], rows);
    let outcome = if problems.is_empty() { rules::Outcome::Clean } else { rules::Outcome::Unchecked };
    Ok(Output::plain(json!({"roots": listed}), table + &problems + &summary)?.exiting(outcome))
}
