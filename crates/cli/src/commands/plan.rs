//! `plan`: the user's own Terraform, with a proxy that answers the reads which a recent scan has already made.

use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use jiff::Timestamp;
use rules::drift::plan_cache::{CleanRead, EmptyValues, Reader, Trust, fingerprint, tags_fit};
use rules::{KeyedHasher, Span};
use serde_json::Value;
use tfplugin::proxy::{Proxy, Question, Shortcut};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::SetOnce;
use warden::Deployed;
use warden::ports::Plugin;
use warden::worker::{PlanCache, plan_cache};

use crate::app::{App, cache_folder};
use crate::args::{Plan, Plugins};
use crate::project::{Project, data_folder, locked_providers};

const REATTACH: &str = "TF_REATTACH_PROVIDERS";
/// An index that is slower than this counts as out of reach.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(15);

struct Evidence {
    cache: PlanCache,
    hasher: KeyedHasher,
    fed_age: Option<Span>,
}

#[derive(Default)]
struct Tally {
    asked: usize,
    skipped: usize,
    oldest: Option<Timestamp>,
}

struct Index {
    /// It is fetched while Terraform starts. The error says why there is none.
    evidence: SetOnce<Result<Evidence, String>>,
    max_age: Span,
    tally: Mutex<Tally>,
}

impl Index {
    async fn clean_read(&self, question: &Question<'_>) -> Option<&CleanRead> {
        let (Evidence { cache, hasher, fed_age }, (account, region)) =
            (self.evidence.wait().await.as_ref().ok()?, question.place?);
        let clean_read = cache.objects.get(&fingerprint(hasher, question.type_name, question.stored))?;
        let own_region = question.stored["region"]
            .as_str()
            .filter(|_| tfplugin::major_version(question.provider_version) >= Some(6));
        let reader =
            Reader { account, region: own_region.unwrap_or(region), provider_version: question.provider_version };
        let trust = Trust { now: Timestamp::now(), max_age: self.max_age, fed_age: *fed_age, feed: &cache.feed };
        (trust.doubt(clean_read, &reader).is_none() && tags_fit(question.settings, question.stored))
            .then_some(clean_read)
    }
}

#[async_trait]
impl Shortcut for Index {
    async fn has_evidence(&self) -> bool {
        self.evidence.wait().await.is_ok()
    }

    async fn skip(&self, question: Question<'_>) -> Option<EmptyValues> {
        let clean_read = self.clean_read(&question).await;
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        tally.asked += 1;
        tally.skipped += usize::from(clean_read.is_some());
        tally.oldest = tally.oldest.into_iter().chain(clean_read.map(|clean_read| clean_read.began)).min();
        clean_read.map(|clean_read| clean_read.empty_values.clone())
    }
}

async fn gather(mut app: App, trust_feed: bool) -> Result<Evidence> {
    let project = Project::here()?;
    app.load_config().await?;
    let Deployed { env, store, blobs, .. } = app.deployed().await?;
    let (cache, hasher) = futures::try_join!(plan_cache(&env, &store, &*blobs, &project.state), store.hasher())?;
    Ok(Evidence { cache, hasher, fed_age: trust_feed.then_some(app.config.drift.interval) })
}

async fn start_proxy(app: &App, arguments: &[String], index: Arc<Index>) -> Result<(String, Proxy)> {
    let from_environment = ["TF_CLI_ARGS", "TF_CLI_ARGS_plan"].iter().filter_map(|name| std::env::var(name).ok());
    if arguments.iter().cloned().chain(from_environment).any(|argument| argument.contains("-refresh-only")) {
        bail!("-refresh-only asks for every read");
    }
    if std::env::var_os(REATTACH).is_some() {
        bail!("{REATTACH} is already set");
    }
    let mut locked = locked_providers().into_iter().filter(|(source, _)| source.ends_with("/hashicorp/aws"));
    let (source, version) = locked.next().context("the dependency lock file has no AWS provider")?;
    let installer = app.installer(&Plugins { plugin_dir: vec![data_folder().join("providers")] })?;
    let installed = installer.find(&Plugin { source: source.clone(), version: Some(version) }).await?;
    Ok((source, Proxy::start(installed, &cache_folder(), index).await?))
}

/// Exits as Terraform does. Whatever goes wrong on our side only means that every read is made.
pub async fn run(app: App, plan: &Plan) -> Result<u8> {
    let tofu = plan.tofu || locked_providers().iter().any(|(source, _)| source.starts_with("registry.opentofu.org/"));
    let tool = if tofu { "tofu" } else { "terraform" };
    let index = Arc::new(Index { evidence: SetOnce::new(), max_age: plan.max_age, tally: Mutex::default() });
    let fetch = async {
        let gathered = tokio::time::timeout(PATIENCE, gather(app.clone(), plan.trust_feed))
            .await
            .context("the index did not answer");
        _ = index.evidence.set(gathered.flatten().map_err(|error| format!("{error:#}")));
    };
    let terraform = async {
        let proxy = start_proxy(&app, &plan.arguments, index.clone()).await;
        let mut command = tokio::process::Command::new(tool);
        command.arg("plan").args(&plan.arguments);
        if let Ok((source, proxy)) = &proxy {
            command.env(REATTACH, Value::from_iter([(source.clone(), proxy.reattach.clone())]).to_string());
        }
        let status =
            wait(command.spawn().with_context(|| format!("could not run {tool}; is it on the PATH?"))?).await?;
        anyhow::Ok((status, proxy.err()))
    };
    let ((), ended) = tokio::join!(fetch, terraform);
    let (status, no_proxy) = ended?;
    let Tally { asked, skipped, oldest } = *index.tally.lock().unwrap_or_else(PoisonError::into_inner);
    let reason = no_proxy.map(|error| format!("{error:#}")).or_else(|| index.evidence.get()?.as_ref().err().cloned());
    let outcome = match (reason, oldest) {
        (Some(reason), _) => format!("skipped no reads: {reason}"),
        (_, Some(oldest)) => format!(
            "skipped {skipped} of {asked} reads; the oldest evidence was {} old",
            Span::between(oldest, Timestamp::now())
        ),
        (_, None) => format!("skipped 0 of {asked} reads: no scan within {} found them unchanged", plan.max_age),
    };
    crate::log::say(&format!("{outcome}."));
    Ok(u8::try_from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)).unwrap_or(1))
}

/// Ctrl-C reaches Terraform by itself. A request to terminate reaches only us, and is passed on so that it unlocks.
async fn wait(mut child: tokio::process::Child) -> Result<std::process::ExitStatus> {
    let mut terminate = signal(SignalKind::terminate())?;
    let pid = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
    loop {
        tokio::select! {
            status = child.wait() => return Ok(status?),
            _ = terminate.recv() => pid.into_iter().for_each(|pid| _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM)),
        }
    }
}
