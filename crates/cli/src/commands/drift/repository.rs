//! `drift --code` for every environment under a directory.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use rules::{Cause, Finding, Kind, Location, Scheme, Severity};
use tfcode::roots::{Environment, Input, for_state};
use warden::drift::{self, LocalScan, scan_here};
use warden::plan::{CodeAtHand, CodeOfState, add_unapplied};
use warden::states::Loaded;

use super::unapplied::as_run_here;
use crate::app::App;
use crate::args::Drift;
use crate::code::{Checkout, Lookup, Survey, exported};
use crate::progress::scanner;
use crate::project::{locked_aws_provider_in, locked_providers_in};

pub(super) async fn scan(mut app: App, directory: &Path, arguments: &Drift) -> Result<LocalScan> {
    ensure!(
        arguments.arguments.is_empty(),
        "terraform init has not been run in {}, so its variables fit no one state",
        directory.display()
    );
    let mut survey = Survey::of(&app, directory).await?;
    ensure!(!survey.roots.is_empty(), "{} holds no Terraform code", directory.display());
    survey.prepare_units(&app).await;
    let mut problems = Vec::new();
    let mut checkouts = BTreeMap::new();
    let mut candidates = BTreeMap::new();
    for (root, environments) in &survey.roots {
        let place: Location = survey.path_of(&root.directory).parse().map_err(|problem| anyhow!("{problem}"))?;
        let unchecked = |message: String| Finding::unchecked(&place, "code", Cause::NotEvaluated, message);
        let is_unplaced = |one: &Environment| one.state.is_none() && one.inputs.is_empty();
        if environments.iter().any(is_unplaced) || environments.iter().all(|one| one.state.is_none()) {
            let why =
                root.problem.as_deref().unwrap_or("its backend does not name them all, or they could not be listed");
            let step = match root.problem {
                Some(_) => "Correct that file, or run terraform validate there to learn more.",
                None => "Run terraform init there, or keep its -backend-config in a file beside it.",
            };
            problems.push(unchecked(format!("The states of this root are not all known: {why}.")).with_steps([step]));
        }
        for environment in environments {
            let Some((state, url)) = survey.state_of(environment).zip(environment.state.as_ref()) else { continue };
            let own_directory = survey.path_of(&environment.directory);
            // If its code can't be read, its drift is still looked for, and comparing its code says what is wrong.
            if let Ok(checkout) =
                Checkout::of_environment(&survey.copy, environment, &survey.run_time, Path::new(&own_directory))
            {
                checkouts.entry(state.clone()).or_insert(checkout);
            }
            candidates.insert(state, for_state(environments, url));
        }
    }
    for (bucket, table) in &survey.lock_tables {
        app.with_table(bucket, Some(table.clone()));
    }
    candidates.keys().for_each(|state| _ = app.with_table(state, arguments.table.lock_table.clone()));
    app.working = checkouts.values().map(|checkout| checkout.working.clone()).collect();
    let deployment = &app.deployment().await;
    let scanner = scanner(&app, deployment, &arguments.plugins).await?;

    let lookup = Lookup::new(&survey.copy, &scanner.env, deployment);
    let lock_file_in = |state: &Location| {
        checkouts.get(state).map(|checkout| {
            Some(&checkout.working)
                .filter(|working| working.join(".terraform.lock.hcl").exists())
                .unwrap_or(&checkout.directory)
        })
    };
    let code_of = async |(state, likely): (Location, Vec<Environment>)| {
        let mut environments = Vec::new();
        for mut environment in likely {
            environment.inputs.extend(exported().map(|(name, text)| Input::Exported { name, text }));
            environments.push(as_run_here(&lookup, &state, environment).await);
        }
        let locked = lock_file_in(&state).map(|folder| locked_providers_in(folder)).unwrap_or_default();
        (state, CodeOfState { environments, locked, since_record: None })
    };
    let by_state: BTreeMap<_, _> =
        warden::join_limited(32, candidates.into_iter().map(&code_of)).await.into_iter().collect();
    let input = |state: &Location| drift::Input {
        is_from_code: true,
        provider_version: lock_file_in(state).and_then(|folder| Some(locked_aws_provider_in(folder)?.1)),
        ..state.clone().into()
    };
    let inputs: Vec<_> = by_state.keys().map(input).collect();
    let describe =
        |loaded: &Loaded| checkouts.get(&loaded.location).map(|checkout| checkout.describe(loaded)).unwrap_or_default();
    let mut scanned = scan_here(&scanner, deployment, &inputs, Some(&describe), arguments.unmanaged).await?;
    let code = CodeAtHand { files: &survey.files(), by_state: &by_state, path_of: &|path| survey.path_of(path) };
    add_unapplied(&scanner, &mut scanned, &code).await;

    for state in &scanned.absent {
        let Some(environment) = by_state.get(state).and_then(|code| code.environments.first()) else { continue };
        problems.push(without_a_state(state, environment));
    }
    scanned.report.summary.unchecked += problems.iter().filter(|finding| finding.kind == Kind::Unchecked).count();
    scanned.report.findings.extend(problems);
    Ok(scanned)
}

fn without_a_state(state: &Location, environment: &Environment) -> Finding {
    if state.scheme == Scheme::File {
        let message = format!("The state of {environment} is a local file, and it is not here.");
        return Finding::unchecked(state, "", Cause::NotAState, message)
            .with_steps(["Give it a backend, or run this where the file is."]);
    }
    let message = format!("There is no such state, so {environment} has never been applied, or its state is lost.");
    Finding::estate(Kind::CodeUnapplied, Severity::Warning, state, &[], message)
}
