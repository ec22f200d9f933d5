//! Works out the targets for `plan --changed` and `targets --changed`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use rules::plan::cache::Trust;
use rules::plan::{Scope, WhyFull};
use rules::{Location, Outcome, counted, steps};
use serde_json::json;
use warden::Deployed;
use warden::plan::{PlanCache, ScopeAsOf, applied, has_moved_on};

use super::flags;
use super::reads::{Index, PATIENCE, connect, shared};
use crate::app::App;
use crate::args::Freshness;
use crate::code::with_environment;
use crate::commands::drift::NO_TARGET;
use crate::output::Output;
use crate::project::locked_aws_provider;

pub struct Changes {
    pub scope: Scope,
    /// The oldest read of the cloud that it rests on.
    pub scanned: Option<Timestamp>,
    basis: Option<Basis>,
}

/// The version of the state for which a scope holds.
struct Basis {
    deployed: Deployed,
    state: Location,
    etag: String,
}

async fn work_out(
    app: &App,
    arguments: &[String],
    index: &Index,
    deployment: impl Future<Output = Result<(Deployed, Location), String>>,
) -> Result<Changes> {
    if let Some(flag) = flags::that_changes_the_plan(&with_environment("plan", arguments)) {
        bail!("-{flag} bears on what is planned");
    }
    let recorded = async {
        let (deployed, state) = deployment.await.map_err(|error| anyhow!(error))?;
        let applied = applied(&deployed, &state).await?;
        anyhow::Ok((deployed, applied))
    };
    let parsing = async { index.checkout.wait().await.as_ref().map_err(|error| anyhow!("{error}")) };
    let ((deployed, applied), account, checkout) = futures::try_join!(recorded, app.caller_account(), parsing)?;
    let code = checkout.code()?;
    if let Some(name) = checkout.inputs.names.iter().find(|name| !code.declares_variable(name)) {
        bail!("no variable is called {name}");
    }
    let env = &deployed.env;
    let state = applied.loaded.location.clone();
    let etag = applied.loaded.etag().to_string();
    ensure!(!has_moved_on(env, &state, &etag).await?, "an apply is at work on the state");
    let graph = checkout.graph(&account, &env.hasher)?;
    // Terraform leaves out a value that no target uses, and so would not fail on it.
    if let Some(address) = code.failing_value(&checkout.inputs.variables) {
        bail!("{address} may fail");
    }
    let version = locked_aws_provider().unwrap_or_default().1;
    let evidence = index.evidence.wait().await.as_ref().ok();
    let no_reads = PlanCache::default();
    let cache = evidence.map_or(&no_reads, |evidence| &evidence.cache);
    let fed_age = evidence.and_then(|evidence| evidence.fed_age);
    let trust = Trust { now: env.now(), max_age: index.max_age, fed_age, feed: &cache.feed };
    let ScopeAsOf { scope, scanned } = applied.scope(&graph, cache, &trust, &version);
    Ok(Changes { scope, scanned, basis: Some(Basis { deployed, state, etag }) })
}

impl Changes {
    /// Whatever goes wrong means a full plan.
    pub async fn find(
        app: &App,
        arguments: &[String],
        index: &Index,
        deployment: impl Future<Output = Result<(Deployed, Location), String>>,
    ) -> Self {
        let found = tokio::time::timeout(2 * PATIENCE, work_out(app, arguments, index, deployment)).await;
        let full =
            |error| Changes { scope: Scope::Full(WhyFull::Unknown(format!("{error:#}"))), scanned: None, basis: None };
        found.context("the deployment did not answer").flatten().unwrap_or_else(full)
    }

    /// None means a full plan.
    pub fn arguments(&self) -> Vec<String> {
        match &self.scope {
            Scope::Full(_) => Vec::new(),
            Scope::Targets(targets) if !targets.is_empty() => {
                targets.iter().map(|one| format!("-target={one}")).collect()
            }
            Scope::Targets(_) | Scope::Nothing => vec![NO_TARGET.into()],
        }
    }

    /// The cloud was not read just now, and may have changed since it was.
    pub fn as_of(&self) -> String {
        self.scanned.map(|at| format!(", as of the scan at {at:.0}")).unwrap_or_default()
    }

    pub fn in_words(&self) -> String {
        match &self.scope {
            Scope::Nothing => format!("nothing has changed since the last apply{}.", self.as_of()),
            Scope::Targets(targets) if targets.is_empty() => "what was edited bears on no resource.".into(),
            Scope::Targets(targets) => {
                format!(
                    "this plan is complete. It needs only {}, since nothing else has changed or drifted.",
                    counted(targets.len(), "target")
                )
            }
            Scope::Full(why) => format!("a full plan is needed: {why}."),
        }
    }

    /// Whether an apply came between these targets and the plan that had them.
    pub async fn are_outdated(&self) -> bool {
        match self.basis.as_ref().filter(|_| !matches!(self.scope, Scope::Full(_))) {
            Some(Basis { deployed, state, etag }) => has_moved_on(&deployed.env, state, etag).await.unwrap_or(true),
            None => false,
        }
    }
}

pub async fn targets(app: App, freshness: &Freshness, arguments: &[String]) -> Result<Output> {
    let index = Index::new(freshness);
    let deployment = shared(connect(app.clone()));
    let finding = Changes::find(&app, arguments, &index, deployment.clone());
    let ((), (), changes) = tokio::join!(index.fetch(deployment), index.read_code(arguments), finding);
    crate::log::say(&changes.in_words());
    let (targets, why_full, outcome) = match &changes.scope {
        Scope::Nothing => (Default::default(), None, Outcome::Clean),
        Scope::Targets(targets) => {
            (targets.clone(), None, if targets.is_empty() { Outcome::Clean } else { Outcome::Findings })
        }
        Scope::Full(WhyFull::Unknown(why)) => (Default::default(), Some(why.clone()), Outcome::Unchecked),
        Scope::Full(why) => (Default::default(), Some(why.to_string()), Outcome::Findings),
    };
    let text = changes.arguments().iter().map(|argument| steps::quoted(argument) + "\n").collect();
    Ok(Output::plain(
        json!({"targets": targets, "full_plan": why_full.is_some(), "reason": why_full, "scanned": changes.scanned}),
        text,
    )?
    .exiting(outcome))
}
