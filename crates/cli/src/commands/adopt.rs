//! `adopt`.

use std::path::Path;

use anyhow::Result;
use render::clean;
use rules::repair::{TaskOutcome, edits_are_made, outcome};
use rules::{Finding, Location, Report, Scheme, Span, counted};
use serde_json::json;
use tfcode::edit::Edited;
use tfcode::{Files, joined, relative};
use warden::MaybeDeployed;
use warden::drift::{Scanner, scan_here};
use warden::repair::{self, Adopted, Adopting, ProvedEdits, Repository};

use super::tasks::{self, Words};
use crate::app::App;
use crate::args::Adopt;
use crate::code::{Checkout, Lookup, Placed, TerraformPlanner, WorkingCopy, Written};
use crate::output::Output;
use crate::project::locked_aws_provider_in;

const WORDS: Words = Words { planned: "To import", done: "Import written" };

pub async fn adopt(mut app: App, arguments: &Adopt) -> Result<Output> {
    let Adopt { code, ids, plugins, apply, tofu, .. } = arguments;
    let mut checkout = Checkout::open(&app, code, &arguments.arguments).await?;
    let project = checkout.project()?;
    let state = &project.state;
    app.working = vec![checkout.working.clone()];
    app.with_table(state, project.lock_table.clone());
    let deployment = &app.deployment().await;
    let scanner = app.scanner(plugins, deployment).await?;
    let copy = WorkingCopy::around(&checkout.directory, checkout.command == Some("terragrunt"))?;
    let files = Files::new(&copy).knowing(checkout.run_time());
    let placed = Lookup::new(&copy, &scanner.env, deployment).place(&files, &checkout, state).await?;
    if !placed.implied_var_files.is_empty() {
        let implied = placed.implied_var_files.iter().map(|path| format!("-var-file={path}"));
        checkout = Checkout::open(&app, code, &implied.chain(arguments.arguments.clone()).collect::<Vec<_>>()).await?;
    }

    let repository = &Repository { files: &files, environment: &placed.own, others: &placed.others };
    let given_profile = app.settings_for_terraform().into_iter().find(|(name, _)| *name == "AWS_PROFILE");
    let profile = given_profile.map(|(_, profile)| profile).or(std::env::var("AWS_PROFILE").ok());
    let adopting = Adopting {
        state,
        repository,
        other_states: &other_states(&copy, &placed, state),
        deployment,
        ids,
        findings: &findings_named(&scanner, deployment, state, ids).await?,
        provider_version: locked_aws_provider_in(&checkout.working).map(|(_, version)| version),
        profile: profile.as_deref(),
    };
    let mut adopted = repair::adopt(&scanner, &adopting).await?;
    let mut edits = ProvedEdits { files: adopted.files(repository), plan: None };
    if *apply {
        let mut planner = TerraformPlanner::new(&app, &copy, &checkout, placed.own.workspace.as_deref(), *tofu);
        planner
            .settings
            .extend(adopted.variables.iter().map(|(name, value)| (format!("TF_VAR_{name}"), value.clone())));
        edits = adopted.prove(repository, &planner).await?;
        Written::all(&copy, &edits.files)?.keep();
        edits_are_made(&mut adopted.tasks, &mut Report::default());
    }
    let as_given =
        |edited: &Edited| joined(&checkout.directory.to_string_lossy(), &relative(&placed.own.directory, &edited.path));
    output(&adopted, &edits, &edits.files.iter().map(as_given).collect::<Vec<_>>(), *apply)
}

/// The repository's own states, which no listing of a bucket would find if they are files.
fn other_states(copy: &WorkingCopy, placed: &Placed, own: &Location) -> Vec<Location> {
    let urls = placed.others.iter().filter_map(|other| other.state.clone());
    let paths = urls.map(|url| if url.contains("://") { url } else { copy.path(&url).to_string_lossy().into() });
    let states = paths.filter_map(|text| text.parse::<Location>().ok()).chain([own.clone()]);
    states.filter(|state| state.scheme != Scheme::File || Path::new(&state.key).exists()).collect()
}

/// With no deployment to remember them, they are found again as `audit` and `drift --unmanaged` found them.
async fn findings_named(
    scanner: &Scanner,
    deployment: &MaybeDeployed,
    state: &Location,
    ids: &[String],
) -> Result<Vec<Finding>> {
    let mut wanted: Vec<_> = ids.iter().map(|id| id.trim_matches([' ', '[', ']']).to_lowercase()).collect();
    wanted.retain(|id| id.len() == rules::short_hash([""]).len() && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let lacks_one = |findings: &[Finding]| wanted.iter().any(|id| findings.iter().all(|finding| finding.id != *id));
    let mut findings = Vec::new();
    if let Some(deployed) = deployment.reached().filter(|_| !wanted.is_empty()) {
        findings.extend(deployed.findings.open(None).await?.into_iter().map(|record| record.finding));
    }
    let bucket = (state.scheme != Scheme::File).then(|| state.with_key(""));
    for scope in [state].into_iter().chain(&bucket) {
        if lacks_one(&findings) {
            let scanned = scan_here(scanner, deployment, &[scope.clone().into()], None, true).await;
            findings.extend(scanned.into_iter().flat_map(|scanned| scanned.report.findings));
        }
    }
    if lacks_one(&findings) {
        let since = Span::hours(30 * 24).before(scanner.env.now());
        let audited = warden::estate::audit_here(scanner, deployment, bucket.as_slice(), since).await;
        findings.extend(audited.into_iter().flat_map(|report| report.findings));
    }
    Ok(findings)
}

fn output(adopted: &Adopted, edits: &ProvedEdits, paths: &[String], applied: bool) -> Result<Output> {
    let Adopted { tasks, left, secrets, .. } = adopted;
    let diff: String = edits.files.iter().zip(paths).map(|(edited, path)| tasks::diff(path, edited, secrets)).collect();
    let refused = || tasks.iter().filter(|task| task.outcome == TaskOutcome::Refused);
    let variables: Vec<_> = adopted.variables.keys().filter(|name| diff.contains(&format!("var.{name}"))).collect();
    let imports = counted(tasks.len() - refused().count(), "resource");
    let mut lines = vec![match &edits.plan {
        _ if paths.is_empty() => "There is nothing that tfwarden can import.".into(),
        None => format!(
            "Found {imports} to import. Nothing was changed. Add --apply to prove this by a plan, and write it."
        ),
        Some(_) => format!("A plan imports {imports}. Run terraform apply to put them in the state."),
    }];
    let still_planned = edits.plan.as_ref().map(|plan| plan.changed()).unwrap_or_default();
    if !still_planned.is_empty() {
        lines
            .push("That apply also creates what was left, and sets what no import can read. Read its plan for:".into());
        lines.extend(still_planned.iter().map(|address| format!("  {address}")));
    }
    if !variables.is_empty() {
        lines.push("These variables stand for secrets. Give each the value that it has in the cloud:".into());
        lines.extend(variables.iter().map(|name| format!("  {name}")));
    }
    let ending: String = lines.iter().map(|line| clean(line) + "\n").collect();
    let text = format!("{diff}{}{}{ending}", tasks::left(left), tasks::listed(refused(), WORDS));
    let proof = edits.plan.as_ref().map(|plan| json!({"still_changes": plan.changed(), "imports": plan.imports()}));
    let extra = json!({"adopts": tasks, "left": left, "applied": applied, "files": paths, "diff": diff, "variables": variables, "proof": proof});
    let report = Report::on(tasks.len() + left.len(), Vec::new());
    Ok(Output::new(&report, extra, text)?.exiting(outcome(tasks, &report)))
}
