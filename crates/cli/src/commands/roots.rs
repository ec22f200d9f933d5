//! `roots`.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use render::clean;
use rules::counted;
use serde_json::{Value, json};
use tfcode::relative;
use tfcode::roots::{Environment, Links, RemoteState, in_order};

use crate::app::App;
use crate::code::{Survey, changed_since};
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

/// An environment that a branch bears on.
struct Affected<'a> {
    environment: &'a Environment,
    /// The changed files that it reads.
    because: Vec<&'a String>,
    /// It comes after this many others in a row.
    step: usize,
}

/// Each after those whose state it reads.
fn affected<'a>(survey: &'a Survey, changed: &'a BTreeSet<String>) -> Vec<Affected<'a>> {
    let files = survey.files();
    let all: Vec<_> = survey.environments().collect();
    let links: Vec<_> = all.iter().map(|environment| environment.links(&files)).collect();
    let mut by_name = HashMap::<&String, Vec<usize>>::new();
    for (position, environment) in all.iter().enumerate() {
        environment
            .state
            .iter()
            .chain([&environment.directory])
            .for_each(|name| by_name.entry(name).or_default().push(position));
    }
    let comes_after = |(environment, links): (&&Environment, &Links)| {
        let directory = survey.copy.path(&environment.directory);
        let states = links.remote_states.iter().filter_map(|RemoteState { backend, workspace }| {
            Some(
                survey
                    .copy
                    .url_of(&Project::of_backend(&backend.kind, &backend.settings, workspace, &directory).ok()?.state),
            )
        });
        let names: Vec<_> = states.chain(links.dependencies.iter().cloned()).collect();
        names.iter().filter_map(|name| by_name.get(name)).flatten().copied().collect()
    };
    let after: Vec<Vec<usize>> = all.iter().zip(&links).map(comes_after).collect();
    let deleted: BTreeSet<_> = changed.iter().filter(|path| !survey.copy.path(path).exists()).collect();
    let mut next_steps = vec![0; all.len()];
    let mut affected = Vec::new();
    for position in in_order(&after) {
        let environment = all[position];
        let is_read =
            |path: &&String| environment.is_changed_by(&links[position], path, deleted.contains(path), &files);
        let because: Vec<_> = changed.iter().filter(is_read).collect();
        let step = after[position].iter().map(|earlier| next_steps[*earlier]).max().unwrap_or(0);
        next_steps[position] = step + usize::from(!because.is_empty());
        affected.extend((!because.is_empty()).then_some(Affected { environment, because, step }));
    }
    affected.sort_by_key(|one| one.step);
    affected
}

fn describe(one: &Environment) -> Value {
    json!({"state": one.state, "workspace": one.workspace, "backend_file": one.backend_file, "var_files": one.var_files().collect::<Vec<_>>()})
}

/// With all that a pipeline needs to plan it in its directory.
fn describe_for_a_pipeline(one: &Environment) -> Value {
    let flag = |name: &str, path: &str| format!("-{name}={}", relative(&one.directory, path));
    let mut described = describe(one);
    described["directory"] = one.directory.clone().into();
    described["terragrunt"] = one.is_unit.into();
    described["init_arguments"] = one.backend_file.iter().map(|path| flag("backend-config", path)).collect();
    described["arguments"] = one.var_files().map(|path| flag("var-file", path)).collect();
    described
}

pub async fn roots(app: &App, directory: &Path, since: Option<&str>) -> Result<Output> {
    let changed = since.map(|reference| changed_since(directory, reference)).transpose()?;
    let survey = Survey::of(app, directory).await?;
    let affected = changed.as_ref().map(|changed| affected(&survey, changed));
    let chosen: Vec<_> = match &affected {
        Some(affected) => affected.iter().map(|one| one.environment).collect(),
        None => survey.environments().collect(),
    };
    let directories: BTreeSet<_> = chosen.iter().map(|one| &one.directory).collect();
    let mut listed = Vec::new();
    let mut problems = String::new();
    for (root, environments) in survey.roots.iter().filter(|(root, _)| directories.contains(&root.directory)) {
        let directory = clean(&root.directory);
        problems.extend(
            root.problem.iter().map(|problem| format!("Not all of {directory} could be read: {}\n", clean(problem))),
        );
        if environments.iter().any(|one| one.workspace.is_none() && one.var_files().next().is_none()) {
            problems += &format!("The workspaces of {directory} could not be listed.\n");
        }
        let environments: Vec<_> = environments.iter().filter(|one| chosen.contains(one)).map(describe).collect();
        listed.push(json!({"directory": root.directory, "terragrunt": root.is_unit, "problem": root.problem, "environments": environments}));
    }
    let mut environments: Vec<_> = chosen.iter().map(|one| describe_for_a_pipeline(one)).collect();
    for (described, one) in environments.iter_mut().zip(affected.iter().flatten()) {
        described["changed_files"] = json!(one.because);
        described["step"] = one.step.into();
    }
    let summary = match since {
        Some(reference) => {
            let all = counted(survey.environments().count(), "environment");
            format!("What has changed since {} bears on {} of {all}.\n", clean(reference), chosen.len())
        }
        None => format!("{}, {}.\n", counted(listed.len(), "root"), counted(chosen.len(), "environment")),
    };
    let table = render::table(
        ["ROOT", "RUN WITH", "WORKSPACE", "FILES", "STATE"],
        chosen.iter().map(|one| row(one)).collect::<Vec<_>>(),
    );
    let outcome = if problems.is_empty() { rules::Outcome::Clean } else { rules::Outcome::Unchecked };
    Ok(Output::plain(json!({"roots": listed, "environments": environments}), table + &problems + &summary)?
        .exiting(outcome))
}
