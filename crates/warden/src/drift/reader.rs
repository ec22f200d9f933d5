//! Reads one object through its provider: paced, tried again after a passing fault, and sure of a deletion.

use std::sync::Arc;
use std::time::Duration;

use rules::Cause;
use rules::drift::account_region::{tags_may_be_denied, withheld_under_a_key};
use rules::drift::{ChildQuery, autoscaler_queries, child_queries};
use rules::repair::adopt::is_same_object;
use rules::resource_types::{Gone, Method, Whereabouts, gone_means, named_id, service};
use serde_json::Value;
use tfstate::{Object, Schema};

use super::pace::Pace;
use super::quota::Quota;
use super::scan::{Failure, Outcome, Read, Scan, plugin_for};
use crate::ports::{Accounts, Imported, Providers, ReadFailure, Target};
use crate::{Env, Error};

const ATTEMPTS: u32 = 3;

pub struct Reader {
    env: Env,
    pub providers: Arc<dyn Providers>,
    pub accounts: Arc<dyn Accounts>,
    quota: Quota,
    pace: Pace,
}

/// One object, and all that is needed to read it.
struct Request<'a> {
    object: &'a Object,
    target: Target,
    schema: Arc<Schema>,
    /// Its region or account is a guess.
    guessed: bool,
}

impl Reader {
    pub fn new(env: Env, providers: Arc<dyn Providers>, accounts: Arc<dyn Accounts>) -> Self {
        let pace = Pace::new(env.config.drift.concurrency);
        Reader { env, providers, accounts, quota: Quota::default(), pace }
    }

    pub(crate) fn with_quota(self, quota: Quota) -> Self {
        Reader { quota, ..self }
    }

    pub(crate) fn target(&self, scan: &Scan, index: usize) -> Option<Target> {
        let object = scan.object(index);
        let place = &scan.regions[index];
        let region = match object.provider.name.as_str() {
            "aws" => place.region.clone().unwrap_or_else(|| self.accounts.default_region()),
            _ => String::new(),
        };
        Some(Target { plugin: plugin_for(&self.env.config, &scan.settings, object)?, role: place.role.clone(), region })
    }

    pub(super) async fn read(&self, scan: &Scan, index: usize) -> Result<Read, Failure> {
        let request = self.request(scan, index)?;
        let account = self.account(&request.target).await?;
        if let Some(other) = scan.regions[index].account.as_ref().filter(|other| **other != account) {
            return Err(Failure::new(
                Cause::OtherAccount,
                format!("This is in account {other}, and the reader is in {account}."),
            ));
        }
        let [arn] = request.object.attributes.texts(["arn"]);
        let service = service(request.object.type_name(), arn.as_deref());
        let name = format!("{account} {} {service}", request.target.region);
        let read_once = || self.read_once(&request, &account);
        let mut read = self.paced(&name, service, &account, read_once).await?;
        if read.reading.live.is_null() {
            return Ok(read);
        }
        let Request { object, target, .. } = &request;
        let context = scan.context(&self.env);
        if let Some(attribute) = withheld_under_a_key(object.type_name(), &read.reading.stored, &read.reading.live) {
            let text = "Lambda keeps this under a customer managed key, which the reader may not use.";
            read.leave_unread(attribute, Failure::new(Cause::Denied, text));
        }
        let queries = child_queries(object.type_name(), &read.reading.live);
        for query in queries.iter().filter(|query| !context.ignores_attribute(object, query.attribute)) {
            let look_up = || self.children(target, query);
            // A listing that keeps failing must not end the reads of the parents.
            match self.paced(&format!("{name} {}", query.attribute), service, &account, look_up).await {
                Ok(None) => {}
                Ok(Some(found)) => _ = read.reading.children.insert(query.attribute.into(), query.children_in(&found)),
                Err(failure) => read.leave_unread(query.attribute, failure),
            }
        }
        // Only a second read is of something that looked drifted. Other providers may call their service to plan.
        if matches!(scan.outcomes[index], Outcome::Read(_)) && !account.is_empty() {
            let queries = autoscaler_queries(object.type_name(), &read.reading);
            read.reading.is_autoscaled = self.finds_any(target, &account, &name, &queries).await;
            let _turn = self.pace.turn().await;
            // With no answer the difference is reported, so a failure here only costs precision.
            let respelt = self.providers.respelt(target, object, &read.reading).await;
            read.reading.respelt.extend(respelt.unwrap_or_default());
        }
        Ok(read)
    }

    async fn children(&self, target: &Target, query: &ChildQuery) -> Result<Option<Vec<Value>>, Failure> {
        if query.method() != Method::Sns {
            return Ok(self.providers.children(target, query).await?);
        }
        let topic = query.arguments.get("topic_arn").and_then(Value::as_str).unwrap_or_default();
        match self.accounts.subscriptions(target.role.as_deref(), &target.region, topic).await {
            Ok(subscriptions) => Ok(Some(subscriptions)),
            Err(Error::Denied(text)) => Err(Failure::new(Cause::Denied, text)),
            Err(error) => Err(ReadFailure::of(&error, Cause::ProviderFailed).into()),
        }
    }

    /// Asks a question that is about no object of a state.
    pub(crate) async fn ask(&self, target: &Target, query: &ChildQuery) -> Result<Vec<Value>, Failure> {
        let service = service(&query.type_name, None);
        let account = self.account(target).await?;
        let name = format!("{account} {} {service} {}", target.region, query.type_name);
        Ok(self.paced(&name, service, &account, || self.children(target, query)).await?.unwrap_or_default())
    }

    /// The object that `terraform import` would take by this id. `None` if there is none.
    pub(crate) async fn import(&self, target: &Target, type_name: &str, id: &str) -> Result<Option<Imported>, Failure> {
        let account = self.account(target).await?;
        let service = service(type_name, None);
        let import = || async { Ok(self.providers.import(target, type_name, id).await?) };
        self.paced(&format!("{account} {} {service}", target.region), service, &account, import).await
    }

    /// The one place that gives an import id for an object that was read. The provider has found the object by it.
    pub(crate) async fn import_id(&self, target: &Target, type_name: &str, live: &Value) -> Option<(String, Imported)> {
        let named = named_id(type_name, live, Whereabouts::default());
        let others = ["id", "arn", "name"].iter().filter_map(|name| Some(live[name].as_str()?.to_string()));
        for id in named.clone().into_iter().chain(others).filter(|id| !id.is_empty()) {
            // Some types get a new id at each import, and then only their name can tell.
            let is_it = |found: &Imported| {
                is_same_object(&found.attributes, live)
                    || (named.is_some() && named_id(type_name, &found.attributes, Whereabouts::default()) == named)
            };
            if let Some(found) = self.import(target, type_name, &id).await.ok().flatten().filter(is_it) {
                return Some((id, found));
            }
        }
        None
    }

    /// `None` if there is no question, or if one was not answered.
    async fn finds_any(&self, target: &Target, account: &str, name: &str, queries: &[ChildQuery]) -> Option<bool> {
        for query in queries {
            let name = format!("{name} {}", query.attribute);
            let service = service(&query.type_name, None);
            let found = self.paced(&name, service, account, || self.children(target, query)).await.ok()??;
            if found.iter().any(|one| !one.is_null()) {
                return Some(true);
            }
        }
        (!queries.is_empty()).then_some(false)
    }

    /// Makes a call in its turn, and again after a fault that may pass. It counts against the cap of its account, if it has one.
    async fn paced<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        name: &str,
        service: &str,
        account: &str,
        call: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let mut attempt = 0;
        loop {
            if !account.is_empty() {
                let unavailable = |error: Error| Failure::new(Cause::Throttled, error.to_string());
                self.quota.wait(&self.env, account, service).await.map_err(unavailable)?;
            }
            let turn = self.pace.turn().await;
            if let Some(cause) = self.pace.given_up(name) {
                return Err(Failure::new(cause, format!("This was not tried, since reads of {service} keep failing.")));
            }
            let result = call().await;
            drop(turn);
            attempt += 1;
            match &result {
                // One that timed out has already had a long wait.
                Err(Failure { transient: true, cause, .. }) if *cause != Cause::TimedOut && attempt < ATTEMPTS => {
                    if *cause == Cause::Throttled {
                        self.pace.throttled();
                    }
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(500..1500) << attempt)).await;
                    continue;
                }
                Err(Failure { cause, .. }) if cause.is_transient() => self.pace.failed(name, *cause),
                _ => self.pace.answered(name),
            }
            return result;
        }
    }

    fn request<'a>(&self, scan: &'a Scan, index: usize) -> Result<Request<'a>, Failure> {
        let object = scan.object(index);
        let unavailable =
            || Failure::new(Cause::ProviderFailed, scan.setup_error.as_ref().map(Error::to_string).unwrap_or_default());
        let target = self.target(scan, index).ok_or_else(unavailable)?;
        let schemas = scan.schemas.get(&target.plugin.source).ok_or_else(unavailable)?;
        let type_name = object.type_name();
        let provider = format!("{} {}", target.plugin.source, schemas.version());
        let unknown = || Failure::new(Cause::UnknownType, format!("{provider} has no type {type_name}."));
        let schema = schemas.resource(type_name).ok_or_else(unknown)?;
        if object.schema_version > schema.version {
            return Err(Failure::new(Cause::NewerSchema, format!("A newer provider than {provider} wrote this.")));
        }
        Ok(Request { object, target, schema, guessed: scan.regions[index].guessed })
    }

    /// Empty for a provider other than AWS.
    async fn account(&self, target: &Target) -> Result<String, Failure> {
        if target.region.is_empty() {
            return Ok(String::new());
        }
        Ok(self
            .accounts
            .account(target.role.as_deref())
            .await
            .map_err(|error| ReadFailure::of(&error, Cause::RoleFailed))?)
    }

    async fn read_once(&self, request: &Request<'_>, account: &str) -> Result<Read, Failure> {
        let Request { object, target, schema, .. } = request;
        let began = self.env.now();
        let reading = self.providers.read(target, object).await?;
        if reading.live.is_null() {
            self.make_sure_it_is_gone(request).await?;
        } else if tags_may_be_denied(&target.region, &reading.stored, &reading.live) {
            let text = "All tags are missing, which in this partition is how a denied read of tags looks.";
            return Err(Failure::new(Cause::Denied, text));
        }
        Ok(Read {
            reading,
            schema: schema.clone(),
            began,
            account: account.into(),
            region: target.region.clone(),
            failures: Vec::new(),
        })
    }

    async fn make_sure_it_is_gone(
        &self,
        Request { object, target, schema, guessed }: &Request<'_>,
    ) -> Result<(), Failure> {
        let doubt = |why: &str, transient| {
            Err(Failure {
                cause: Cause::GoneUnconfirmed,
                text: format!("The provider found nothing, but {why}."),
                transient,
            })
        };
        match (gone_means(object.type_name()), object.id()) {
            (_, None) if schema.root.field("id").is_some() => {
                Err(Failure::new(Cause::NoId, "The state has no id for this, so there was nothing to look up."))
            }
            (Gone::AskS3, Some(bucket)) => {
                match self.accounts.bucket_exists(target.role.as_deref(), &target.region, &bucket).await {
                    Ok(false) => Ok(()),
                    // The provider says the same after a 5xx.
                    Ok(true) => doubt("the bucket exists", true),
                    Err(error @ Error::Denied(_)) => Err(Failure::new(Cause::Denied, error.to_string())),
                    Err(error) => doubt(&format!("S3 could not confirm it: {error}"), error.is_transient()),
                }
            }
            _ if *guessed => {
                let text = format!("It was not found in {}, but its region or account is a guess.", target.region);
                Err(Failure::new(Cause::PlaceGuessed, text))
            }
            (Gone::MaybeDenied, _) => doubt("for this type it says the same when a read is denied", false),
            _ => Ok(()),
        }
    }
}
