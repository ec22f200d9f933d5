//! Compares one directory's code with its state.

use anyhow::Result;
use rules::plan::SinceRecord;
use rules::{Location, Missing};
use tfcode::roots::{Environment, Input};
use tfcode::{Files, joined, relative};
use warden::drift::{LocalScan, Scanner};
use warden::plan::{CodeAtHand, CodeOfState, add_unapplied, applied};
use warden::{Error, MaybeDeployed};

use crate::code::{Checkout, Lookup, WorkingCopy};
use crate::project::locked_providers_in;

/// The environment as it is run from this shell: with its `TF_VAR_`, and without what the last apply was given by `-var`.
pub(super) async fn as_run_here(lookup: &Lookup<'_>, state: &Location, mut environment: Environment) -> Environment {
    let given = lookup.recorded(state).await.map(|code| code.checkout.variables).unwrap_or_default();
    let is_given_now = |name: &String| {
        environment.inputs.iter().any(|one| matches!(one, Input::Flag { name: given, .. } if given == name))
    };
    let unknown: Vec<_> = given.into_iter().filter(|name| !is_given_now(name)).map(Input::Unknown).collect();
    environment.inputs.extend(unknown);
    environment
}

pub(super) async fn add(
    scanner: &Scanner,
    deployment: &MaybeDeployed,
    checkout: &Checkout,
    state: &Location,
    scanned: &mut LocalScan,
) -> Result<()> {
    let copy = WorkingCopy::around(&checkout.directory, checkout.command == Some("terragrunt"))?;
    let files = &Files::new(&copy).knowing(checkout.run_time());
    let lookup = Lookup::new(&copy, &scanner.env, deployment);
    let mut environments = Vec::new();
    for environment in lookup.likely(files, checkout, state).await {
        environments.push(as_run_here(&lookup, state, environment).await);
    }
    let mut since_record = None;
    if let (Ok(Some(deployed)), Ok(graph)) =
        (deployment.watching(&scanner.env, state), checkout.graph("", &scanner.env.hasher))
    {
        match applied(deployed, state).await {
            Ok(applied) => {
                let inputs = &checkout.inputs;
                let has_same_inputs = applied.var_files == inputs.var_files && applied.variables == inputs.names;
                since_record = Some(SinceRecord::of(&graph, &applied.hashes, has_same_inputs));
            }
            // Nothing says what was applied.
            Err(Error::NotFound(_)) => {}
            Err(error) => scanned.report.add_gaps([&error.gap(state, Missing::RecordedCode)]),
        }
    }
    let directory = copy.name_of(&checkout.directory);
    let of_state = CodeOfState { environments, locked: locked_providers_in(&checkout.working), since_record };
    let path_of = &|path: &str| joined(&checkout.directory.to_string_lossy(), &relative(&directory, path));
    add_unapplied(scanner, scanned, &CodeAtHand { files, by_state: &[(state.clone(), of_state)].into(), path_of })
        .await;
    Ok(())
}
