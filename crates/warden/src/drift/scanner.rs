//! Reads objects through providers, and makes sure of what it is told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rules::drift::place::tags_may_be_denied;
use rules::drift::{Cause, Gone, Reading, gone_means, has_inline_lists, service};
use rules::{Finding, Location};
use tfstate::{Document, Object};
use tokio::time::Instant;

use super::pace::{Pace, Quota};
use super::scan::{Loaded, Outcome, Read, Scan, stored_sibling_items};
use crate::history::{missing, no_state};
use crate::ports::{Accounts, Providers, ReadFailure, Target, Version};
use crate::{Env, Error, Result, join_limited};

const ATTEMPTS: u32 = 3;
/// AWS is eventually consistent, so the second read waits a moment.
const SECOND_LOOK: Duration = Duration::from_millis(500);
/// How many earlier versions are searched for a sibling that Terraform has destroyed.
const EARLIER_VERSIONS: usize = 20;

pub trait Progress: Send + Sync {
    fn expect(&self, reads: usize);
    fn advance(&self);
}

pub struct Scanner {
    pub env: Env,
    pub providers: Arc<dyn Providers>,
    pub accounts: Arc<dyn Accounts>,
    pub progress: Option<Arc<dyn Progress>>,
    pub(super) quota: Option<Quota>,
    pub(super) pace: Pace,
}

/// What stands at a key that was to be scanned.
pub(super) enum Opened {
    State(Box<Loaded>),
    /// Zero bytes: no state yet.
    Nothing,
    Unscannable(Box<Finding>),
}

type Failure = (Cause, String);

impl Scanner {
    pub fn new(env: Env, providers: Arc<dyn Providers>, accounts: Arc<dyn Accounts>) -> Self {
        let pace = Pace::new(env.config.drift.concurrency);
        Scanner { env, providers, accounts, progress: None, quota: None, pace }
    }

    pub(super) async fn open(&self, location: &Location) -> Result<Opened> {
        let body =
            self.env.backend(location).await?.read(&location.key, None).await?.ok_or_else(|| missing(location))?;
        self.open_bytes(location, Some(body.version), &body.bytes)
    }

    pub(super) fn open_bytes(&self, location: &Location, version: Option<Version>, bytes: &[u8]) -> Result<Opened> {
        Ok(match tfstate::parse(bytes) {
            Ok(Document::State(state)) => {
                Opened::State(Box::new(Loaded { location: location.clone(), version, state }))
            }
            Ok(Document::Empty) => Opened::Nothing,
            Ok(Document::Encrypted(_)) => {
                let message =
                    "OpenTofu encrypts this state, so it can't be scanned for drift. Its versions are still checked.";
                Opened::Unscannable(Box::new(whole_state(location, Cause::Encrypted, message)))
            }
            Err(error) if error.is_our_limit() => Opened::Unscannable(Box::new(whole_state(
                location,
                Cause::Unreadable,
                &no_state(location, &error).to_string(),
            ))),
            Err(error) => return Err(no_state(location, &error)),
        })
    }

    pub(super) fn target(&self, scan: &Scan, index: usize) -> Option<Target> {
        let (object, place) = (scan.object(index), &scan.places[index]);
        let region = match object.provider.name.as_str() {
            "aws" => place.region.clone().unwrap_or_else(|| self.accounts.default_region()),
            _ => String::new(),
        };
        Some(Target { plugin: self.env.plugin_for(&scan.settings, object)?, role: place.role.clone(), region })
    }

    /// Finds the schemas and the account, and reads every chosen object once.
    pub(super) async fn first_pass(&self, scan: &mut Scan, deadline: Option<Instant>) {
        let unread = scan.unread();
        let targets: BTreeMap<_, _> =
            unread.iter().filter_map(|i| self.target(scan, *i)).map(|t| (t.plugin.clone(), t)).collect();
        for (plugin, target) in targets {
            let is_aws = !target.region.is_empty();
            let account = async {
                if is_aws { self.accounts.account(scan.settings.role.as_deref()).await.map(Some) } else { Ok(None) }
            };
            let (schemas, account, ()) =
                tokio::join!(self.providers.schemas(&plugin), account, self.providers.warm(&target));
            match schemas {
                Ok(schemas) => drop(scan.schemas.insert(plugin.source, schemas)),
                Err(error) => scan.setup_error = Some(error),
            }
            match account {
                Ok(account) => scan.account = account.unwrap_or(std::mem::take(&mut scan.account)),
                Err(error) if scan.settings.role.is_none() => scan.setup_error = Some(error),
                Err(_) => {}
            }
        }
        scan.claims = stored_sibling_items(&self.env, &scan.loaded.state, &scan.account);
        self.read_all(scan, unread, deadline).await;
    }

    /// Reads whatever still looks drifted a second time, with the siblings that might explain it. Returns what remains.
    pub(super) async fn confirm(&self, scan: &mut Scan, suspects: Vec<usize>, deadline: Option<Instant>) -> Vec<usize> {
        let mut suspects = scan.suspects(&self.env, &suspects);
        if suspects.iter().any(|index| scan.compare(&self.env, *index, |now| now.lost_an_inline_item()) == Some(true)) {
            self.recall_former_siblings(scan).await;
            suspects = scan.suspects(&self.env, &suspects);
        }
        if suspects.is_empty() {
            return suspects;
        }
        tokio::time::sleep(SECOND_LOOK).await;
        let parents: Vec<_> =
            suspects.iter().copied().filter(|index| has_inline_lists(scan.object(*index).type_name())).collect();
        let unread =
            scan.siblings_of(&parents).into_iter().filter(|index| matches!(scan.outcomes[*index], Outcome::Unread));
        let again: BTreeSet<_> = unread.chain(suspects.iter().copied()).collect();
        self.read_all(scan, again.into_iter().collect(), deadline).await;
        scan.suspects(&self.env, &suspects)
    }

    /// Without history the difference is reported, so a failure here only costs precision.
    async fn recall_former_siblings(&self, scan: &mut Scan) {
        let (location, Some(_)) = (scan.loaded.location.clone(), &scan.loaded.version) else { return };
        let Ok(backend) = self.env.backend(&location).await else { return };
        let versions = backend.versions(&location.key, &[], EARLIER_VERSIONS + 1).await.unwrap_or_default();
        let claims_in = async |version: &Version| match tfstate::parse(
            &backend.read(&location.key, Some(&version.id)).await.ok()??.bytes,
        ) {
            Ok(Document::State(state)) => Some(stored_sibling_items(&self.env, &state, &scan.account)),
            _ => None,
        };
        let earlier = versions.iter().skip(1).filter(|version| !version.deleted);
        let found = join_limited(4, earlier.map(&claims_in)).await;
        scan.former_claims.extend(found.into_iter().flatten().flatten().filter(|claim| !scan.claims.contains(claim)));
    }

    /// Whether the state is being applied, or has been written since it was loaded.
    pub(super) async fn is_busy(&self, loaded: &Loaded) -> Result<bool> {
        let (location, Some(version)) = (&loaded.location, &loaded.version) else { return Ok(false) };
        let backend = self.env.backend(location).await?;
        // In this order, an apply that ends in between is seen by one or the other.
        let locks = backend.locks_on(&location.key).await?;
        let applying = locks.iter().any(|part| part.record.as_ref().is_some_and(|record| !record.is_plan()));
        Ok(applying || backend.head(&location.key).await?.is_none_or(|now| now.etag != version.etag))
    }

    async fn read_all(&self, scan: &mut Scan, indexes: Vec<usize>, deadline: Option<Instant>) {
        self.progress.iter().for_each(|progress| progress.expect(indexes.len()));
        let shared = &*scan;
        let read = |index| async move {
            let out_of_time = || (Cause::TimedOut, "The scan ran out of time before this was read.".into());
            let read = match deadline {
                Some(deadline) => tokio::time::timeout_at(deadline, self.read(shared, index))
                    .await
                    .unwrap_or_else(|_| Err(out_of_time())),
                None => self.read(shared, index).await,
            };
            self.progress.iter().for_each(|progress| progress.advance());
            (
                index,
                read.map_or_else(|(cause, text)| Outcome::Failed(cause, text), |read| Outcome::Read(Box::new(read))),
            )
        };
        // More are started than may read at once, so that those waiting for one service's quota hold up no other.
        let width = self.env.config.drift.concurrency.saturating_mul(4);
        let outcomes: Vec<_> =
            futures::stream::iter(interleaved(shared, indexes)).map(read).buffer_unordered(width).collect().await;
        outcomes.into_iter().for_each(|(index, outcome)| scan.record(&self.env, index, outcome));
    }

    async fn read(&self, scan: &Scan, index: usize) -> Result<Read, Failure> {
        let (object, place) = (scan.object(index), &scan.places[index]);
        let unavailable =
            || (Cause::ProviderFailed, scan.setup_error.as_ref().map(Error::to_string).unwrap_or_default());
        let target = self.target(scan, index).ok_or_else(unavailable)?;
        let schemas = scan.schemas.get(&target.plugin.source).ok_or_else(unavailable)?;
        let (type_name, provider) = (object.type_name(), format!("{} {}", target.plugin.source, schemas.version()));
        let schema = schemas
            .resource(type_name)
            .ok_or_else(|| (Cause::UnknownType, format!("{provider} has no type {type_name}.")))?;
        if object.schema_version > schema.version {
            return Err((Cause::NewerSchema, format!("A newer provider than {provider} wrote this.")));
        }
        let account = match target.region.is_empty() {
            true => String::new(),
            false => self
                .accounts
                .account(target.role.as_deref())
                .await
                .map_err(|error| (Cause::RoleFailed, error.to_string()))?,
        };
        if let Some(other) = place.account.as_ref().filter(|other| **other != account) {
            return Err((Cause::OtherAccount, format!("This is in account {other}, and the reader is in {account}.")));
        }
        let began = self.env.now();
        let reading =
            self.read_patiently(&target, &account, object).await.map_err(|failure| (failure.cause, failure.text))?;
        if reading.live.is_null() {
            self.make_sure_it_is_gone(&target, object, schema.root.field("id").is_some(), place.guessed).await?;
        } else if tags_may_be_denied(&target.region, &reading.stored, &reading.live) {
            return Err((
                Cause::Denied,
                "All tags are missing, which in this partition is how a denied read of tags looks.".into(),
            ));
        }
        Ok(Read { reading, schema, began, account, region: target.region })
    }

    async fn read_patiently(&self, target: &Target, account: &str, object: &Object) -> Result<Reading, ReadFailure> {
        let service = service(object.type_name());
        let name = format!("{account} {} {service}", target.region);
        let mut attempt = 0;
        loop {
            if let Some(quota) = self.quota.as_ref().filter(|_| !account.is_empty()) {
                let unavailable = |error: Error| ReadFailure { cause: Cause::Throttled, text: error.to_string() };
                quota.wait(&self.env, account, service).await.map_err(unavailable)?;
            }
            let turn = self.pace.turn().await;
            if self.pace.has_given_up(&name) {
                return Err(ReadFailure {
                    cause: Cause::Throttled,
                    text: format!("Reads of {service} keep being throttled or timing out."),
                });
            }
            let result = self.providers.read(target, object).await;
            drop(turn);
            attempt += 1;
            match result.as_ref().map_err(|failure| failure.cause) {
                Err(Cause::Throttled) if attempt < ATTEMPTS => {
                    self.pace.throttled();
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(500..1500) << attempt)).await;
                    continue;
                }
                Err(Cause::Throttled | Cause::TimedOut) => self.pace.failed(&name),
                _ => self.pace.answered(&name),
            }
            return result;
        }
    }

    async fn make_sure_it_is_gone(
        &self,
        target: &Target,
        object: &Object,
        has_id: bool,
        guessed: bool,
    ) -> Result<(), Failure> {
        let doubt = |why: &str| Err((Cause::GoneUnconfirmed, format!("The provider found nothing, but {why}.")));
        match (gone_means(object.type_name()), object.id()) {
            (_, None) if has_id => {
                Err((Cause::NoId, "The state has no id for this, so there was nothing to look up.".into()))
            }
            (Gone::AskS3, Some(bucket)) => {
                match self.accounts.bucket_exists(target.role.as_deref(), &target.region, &bucket).await {
                    Ok(false) => Ok(()),
                    Ok(true) => doubt("the bucket exists"),
                    Err(error @ Error::Denied(_)) => Err((Cause::Denied, error.to_string())),
                    Err(error) => doubt(&format!("S3 could not confirm it: {error}")),
                }
            }
            _ if guessed => Err((
                Cause::PlaceGuessed,
                format!("It was not found in {}, but its region or account is a guess.", target.region),
            )),
            (Gone::MaybeDenied, _) => doubt("for this type it says the same when a read is denied"),
            _ => Ok(()),
        }
    }
}

pub(super) fn whole_state(location: &Location, cause: Cause, message: &str) -> Finding {
    let finding = Finding::unchecked(&location.to_string(), "", cause.name(), message.into());
    Finding { next_steps: vec![cause.advice().into()], ..finding }
}

/// A state is sorted by type. Taking services in turn spreads the load over their separate rate limits.
fn interleaved(scan: &Scan, mut indexes: Vec<usize>) -> Vec<usize> {
    let mut seen = BTreeMap::<&str, usize>::new();
    indexes.sort_by_cached_key(|index| {
        let count = seen.entry(scan.object(*index).type_name()).or_default();
        *count += 1;
        *count
    });
    indexes
}
