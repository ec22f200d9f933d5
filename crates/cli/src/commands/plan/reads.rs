//! The proxy that answers the reads which a recent scan has already made.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use jiff::Timestamp;
use rules::plan::cache::{CleanRead, EmptyValues, ReadBy, Trust, fingerprint, tags_fit};
use rules::{KeyedHasher, Location, Span};
use tfplugin::proxy::{Expected, Proxy, Question, Shortcut};
use tfstate::Document;
use tokio::sync::SetOnce;
use warden::Deployed;
use warden::plan::{PlanCache, plan_cache};
use warden::ports::Plugin;

use crate::app::{App, cache_folder};
use crate::args::{Freshness, Plugins};
use crate::code::{Checkout, with_environment};
use crate::project::{Project, data_folder, locked_aws_provider};

pub const REATTACH: &str = "TF_REATTACH_PROVIDERS";
/// An index that is slower than this counts as out of reach.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(15);

/// After this long, the whole schema is quicker.
const LONGEST_WAIT_FOR_STATE: std::time::Duration = std::time::Duration::from_secs(3);

pub struct Evidence {
    pub cache: PlanCache,
    hasher: KeyedHasher,
    pub fed_age: Option<Span>,
}

#[derive(Default)]
struct Tally {
    asked: usize,
    skipped: usize,
    oldest: Option<Timestamp>,
}

pub struct Index {
    /// It is fetched while Terraform starts. The error says why there is none.
    pub evidence: SetOnce<Result<Evidence, String>>,
    pub checkout: SetOnce<Result<Checkout, String>>,
    expected: SetOnce<Expected>,
    pub max_age: Span,
    trust_feed: bool,
    tally: Mutex<Tally>,
}

impl Index {
    pub fn new(&Freshness { max_age, trust_feed }: &Freshness) -> Self {
        Index {
            evidence: SetOnce::new(),
            checkout: SetOnce::new(),
            expected: SetOnce::new(),
            max_age,
            trust_feed,
            tally: Mutex::default(),
        }
    }

    pub async fn fetch(&self, deployment: impl Future<Output = Result<(Deployed, Location), String>>) {
        let gather = async {
            let (Deployed { env, store, blobs, .. }, state) = deployment.await?;
            let cache = plan_cache(&env, &store, &*blobs, &state).await.map_err(|error| error.to_string())?;
            Ok(Evidence { cache, fed_age: self.trust_feed.then_some(env.config.drift.interval), hasher: env.hasher })
        };
        _ = self
            .evidence
            .set(tokio::time::timeout(PATIENCE, gather).await.unwrap_or(Err("the index did not answer".into())));
    }

    pub async fn read_code(&self, arguments: &[String]) {
        let arguments = arguments.to_vec();
        let parsed = tokio::task::spawn_blocking(move || Checkout::in_place("plan", Path::new("."), &arguments)).await;
        _ = self
            .checkout
            .set(parsed.context("the code could not be read").flatten().map_err(|error| format!("{error:#}")));
    }

    /// Finds the types that the code and the state have.
    pub async fn expect(&self, app: &App) {
        let stored = async {
            let state = warden::states::read(&app.env().ok()?, &Project::here().ok()?.state).await.ok()?;
            let mut types = BTreeSet::new();
            let document = tfstate::parse_each(&state.bytes, |object| _ = types.insert(object.type_name().to_string()));
            matches!(document, Ok(Document::State(_))).then_some(types)
        };
        let stored = tokio::time::timeout(LONGEST_WAIT_FOR_STATE, stored).await.ok().flatten();
        let code = self.checkout.wait().await.as_ref().ok().and_then(|checkout| checkout.code().ok());
        _ = self.expected.set(Expected {
            types: stored.zip(code).map(|(stored, code)| &stored | &code.words_starting("aws_")),
            provider_blocks: code.map_or(1, |code| code.provider_blocks("aws").count()),
        });
    }

    /// When the oldest read that the plan has reused was made.
    pub fn oldest_read(&self) -> Option<Timestamp> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner).oldest
    }

    /// How many reads were skipped, or why none was.
    pub fn outcome(&self, no_proxy: Option<&anyhow::Error>) -> String {
        let Tally { asked, skipped, oldest } = *self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        let reason =
            no_proxy.map(|error| format!("{error:#}")).or_else(|| self.evidence.get()?.as_ref().err().cloned());
        match (reason, oldest) {
            (Some(reason), _) => format!("skipped no reads: {reason}."),
            (_, Some(oldest)) => {
                format!(
                    "skipped {skipped} of {asked} reads; the oldest evidence was {} old.",
                    Span::between(oldest, Timestamp::now())
                )
            }
            (_, None) => format!("skipped 0 of {asked} reads: no scan within {} found them unchanged.", self.max_age),
        }
    }

    async fn clean_read(&self, question: &Question<'_>) -> Option<&CleanRead> {
        let Evidence { cache, hasher, fed_age } = self.evidence.wait().await.as_ref().ok()?;
        let (account, region) = question.place?;
        let clean_read = cache.objects.get(&fingerprint(hasher, question.type_name, question.stored))?;
        let own_region = question.stored["region"]
            .as_str()
            .filter(|_| tfplugin::major_version(question.provider_version) >= Some(6));
        let reader =
            ReadBy { account, region: own_region.unwrap_or(region), provider_version: question.provider_version };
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

    async fn expected(&self) -> &Expected {
        self.expected.wait().await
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

/// The deployment, and the state of the directory that we are in.
pub async fn connect(mut app: App) -> Result<(Deployed, Location)> {
    let project = Project::here()?;
    app.load_config().await?;
    Ok((app.deployed().await?, project.state))
}

pub async fn start_proxy(app: &App, arguments: &[String], index: Arc<Index>) -> Result<(String, Proxy)> {
    if with_environment("plan", arguments).iter().any(|argument| argument.contains("-refresh-only")) {
        bail!("-refresh-only asks for every read");
    }
    if std::env::var_os(REATTACH).is_some() {
        bail!("{REATTACH} is already set");
    }
    let (source, version) = locked_aws_provider().context("the dependency lock file has no AWS provider")?;
    let installer = app.installer(&Plugins { plugin_dir: vec![data_folder().join("providers")] })?;
    let installed = installer.find(&Plugin { source: source.clone(), version: Some(version) }).await?;
    Ok((source, Proxy::start(installed, &cache_folder(), index).await?))
}

/// For several that wait on one answer.
pub fn shared<T: Clone>(answer: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T, String>> + Clone {
    futures::FutureExt::shared(async { answer.await.map_err(|error| format!("{error:#}")) })
}
