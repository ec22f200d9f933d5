//! A configured provider process: upgrade, read, list and plan. Nothing here can apply.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use rules::Cause;
use rules::compare::{Proposal, Reading};
use rules::drift::ChildQuery;
use rules::plan::instance::PlannedValues;
use rules::resource_types::Method;
use serde_json::{Map, Value, json};
use tfstate::{Attributes, Object, Schema, codec};
use tonic::{Code, Status};
use warden::ports::{Imported, Prior, ReadFailure, Schemas};

use crate::Installed;
use crate::process::Process;
use crate::schemas::{self, Catalogue};
use crate::wire::{self, DynamicValue};

const MAX_LISTED: i64 = 100_000;
const CONFIGURE_DEADLINE: Duration = Duration::from_secs(60);
const LIST_DEADLINE: Duration = Duration::from_secs(300);

pub struct Session {
    process: Process,
    pub catalogue: Arc<Catalogue>,
    deadline: Duration,
}

pub fn failed(text: impl ToString) -> ReadFailure {
    ReadFailure { cause: Cause::ProviderFailed, text: text.to_string() }
}

pub fn checked(diagnostics: &[wire::Diagnostic]) -> Result<(), ReadFailure> {
    wire::error_in(diagnostics).map_or(Ok(()), |text| Err(ReadFailure { cause: Cause::of_error(&text), text }))
}

pub fn packed(value: &Value, schema: &Schema) -> Result<Option<DynamicValue>, ReadFailure> {
    Ok(DynamicValue::packed(codec::encode(value, &schema.root).map_err(failed)?))
}

fn says_missing(error: &str) -> bool {
    let error = error.to_lowercase();
    ["not found", "notfound", "couldn't find", "empty result", "nosuch", "does not exist"]
        .iter()
        .any(|words| error.contains(words))
}

fn upgrade_request(object: &Object) -> wire::UpgradeRequest {
    let raw_state = Some(match &object.attributes {
        Attributes::Json(raw) => wire::RawState { json: raw.as_bytes().into(), ..Default::default() },
        Attributes::Flat(flat) if flat.is_empty() => wire::RawState { json: "{}".into(), ..Default::default() },
        Attributes::Flat(flat) => wire::RawState { flatmap: flat.clone(), ..Default::default() },
    });
    wire::UpgradeRequest { type_name: object.type_name().into(), version: object.schema_version, raw_state }
}

/// Upgrades one stored object, which needs no settings and no credentials.
pub async fn upgrade(
    installed: &Installed,
    environment: Vec<(OsString, OsString)>,
    object: &Object,
) -> Result<Value, ReadFailure> {
    let process = Process::launch(&installed.binary, environment).await.map_err(failed)?;
    let all = schemas::fetch(&process).await.map_err(failed)?;
    let schema = all
        .resources
        .get(object.type_name())
        .and_then(|bytes| schemas::decode(bytes))
        .ok_or_else(|| failed("the provider has no such type"))?;
    let response: wire::StateResponse =
        process.call("UpgradeResourceState", upgrade_request(object), CONFIGURE_DEADLINE).await.map_err(failed)?;
    checked(&response.diagnostics)?;
    DynamicValue::value(&response.state, &schema.root).map_err(failed)
}

impl Session {
    /// `settings` go into the provider block. `defaults` do too, where the provider has such a setting.
    pub async fn start(
        installed: &Installed,
        environment: Vec<(OsString, OsString)>,
        catalogue: impl Future<Output = warden::Result<Arc<Catalogue>>>,
        (mut defaults, settings): (Map<String, Value>, Map<String, Value>),
        deadline: Duration,
    ) -> Result<Self, ReadFailure> {
        let (process, catalogue) =
            futures::try_join!(Process::launch(&installed.binary, environment), catalogue).map_err(failed)?;
        if !catalogue.wire.capabilities.as_ref().is_some_and(|capabilities| capabilities.schema_optional) {
            schemas::fetch(&process).await.map_err(failed)?;
        }
        let schema = schemas::decode(&catalogue.wire.provider)
            .ok_or_else(|| failed("the provider's own schema can't be read"))?;
        defaults.retain(|name, _| schema.root.field(name).is_some());
        defaults.extend(settings);
        let config = codec::encode(&defaults.into(), &schema.root)
            .map_err(|error| failed(format!("in the provider's settings, {error}")))?;
        let session = Session { process, catalogue, deadline };
        let request =
            wire::ConfigureRequest { terraform_version: "1.15.0".into(), config: DynamicValue::packed(config) };
        let response: wire::ConfigureResponse = session
            .process
            .call("Configure", request, CONFIGURE_DEADLINE)
            .await
            .map_err(|status| session.failure(&status))?;
        checked(&response.diagnostics).map(|()| session)
    }

    pub async fn call<Q: prost::Message + 'static, A: prost::Message + Default + 'static>(
        &self,
        method: &str,
        request: Q,
    ) -> Result<A, ReadFailure> {
        self.call_within(method, request, self.deadline).await
    }

    pub async fn call_within<Q: prost::Message + 'static, A: prost::Message + Default + 'static>(
        &self,
        method: &str,
        request: Q,
        deadline: Duration,
    ) -> Result<A, ReadFailure> {
        self.process.call(method, request, deadline).await.map_err(|status| self.failure(&status))
    }

    fn failure(&self, status: &Status) -> ReadFailure {
        match status.code() {
            Code::DeadlineExceeded => ReadFailure {
                cause: Cause::TimedOut,
                text: format!("No answer came within {} s.", self.deadline.as_secs()),
            },
            // The provider's own errors come as a status with no transport error beneath.
            code if code == Code::Unavailable || std::error::Error::source(status).is_some() => {
                ReadFailure { cause: Cause::ProviderCrashed, text: "The provider crashed while reading this.".into() }
            }
            _ => failed(status.message()),
        }
    }

    /// With a `region`, an object that has none of its own is read there.
    pub async fn read(&self, object: &Object, region: Option<&str>) -> Result<Reading, ReadFailure> {
        let type_name = object.type_name().to_string();
        let schema = self.catalogue.resource(&type_name).ok_or_else(|| failed("the provider has no such type"))?;
        let wire::StateResponse { mut state, diagnostics, .. } =
            self.call("UpgradeResourceState", upgrade_request(object)).await?;
        checked(&diagnostics)?;
        let mut stored = DynamicValue::value(&state, &schema.root).map_err(failed)?;
        let (Value::Object(fields), Some(upgraded)) = (&mut stored, &state) else {
            return Err(failed("the provider upgraded it to nothing"));
        };
        if let (Some(region), Some(unset)) =
            (region, fields.get_mut("region").filter(|own| own.is_null() || **own == ""))
        {
            *unset = region.into();
            let change = Map::from_iter([("region".into(), region.into())]);
            state = DynamicValue::packed(codec::patched(&upgraded.msgpack, &schema.root, &change).map_err(failed)?);
        }
        Ok(Reading::new(stored, self.refresh(&type_name, &schema, state, object.private()).await?))
    }

    pub fn provider_meta(&self) -> Option<DynamicValue> {
        DynamicValue::packed(vec![0xc0]).filter(|_| !self.catalogue.wire.provider_meta.is_empty())
    }

    async fn refresh(
        &self,
        type_name: &str,
        schema: &Schema,
        state: Option<DynamicValue>,
        private: Vec<u8>,
    ) -> Result<Value, ReadFailure> {
        DynamicValue::value(&self.refreshed(type_name, state, private).await?.state, &schema.root).map_err(failed)
    }

    pub async fn refreshed(
        &self,
        type_name: &str,
        state: Option<DynamicValue>,
        private: Vec<u8>,
    ) -> Result<wire::StateResponse, ReadFailure> {
        let type_name = type_name.into();
        let private = private.into();
        let provider_meta = self.provider_meta();
        let read = wire::ReadRequest { type_name, state, private, provider_meta, identity: None };
        let response: wire::StateResponse = self.call("ReadResource", read).await?;
        // A read can return an object, or nothing, beside an error.
        checked(&response.diagnostics).map(|()| response)
    }

    pub fn arguments(query: &ChildQuery, schema: &Schema, region: &str) -> Result<Option<DynamicValue>, ReadFailure> {
        let mut arguments = query.arguments.clone();
        arguments.extend(schema.root.field("region").map(|_| ("region".into(), region.into())));
        packed(&arguments.into(), schema)
    }

    /// `None` if the provider has no such type.
    pub async fn children(&self, query: &ChildQuery, region: &str) -> Result<Option<Vec<Value>>, ReadFailure> {
        let type_name = query.type_name.as_str();
        let wire = &self.catalogue.wire;
        let schema = match query.method() {
            Method::Read => self.catalogue.resource(type_name),
            Method::List => wire.lists.get(type_name).and_then(|bytes| schemas::decode(bytes)).map(Arc::new),
            Method::Data => wire.data_sources.get(type_name).and_then(|bytes| schemas::decode(bytes)).map(Arc::new),
            Method::Sns => None,
        };
        let Some(schema) = schema else { return Ok(None) };
        let config = Session::arguments(query, &schema, region)?;
        Ok(Some(match query.method() {
            Method::Read => vec![self.refresh(type_name, &schema, config, Vec::new()).await?],
            Method::List | Method::Sns => match self.list_with(type_name, config).await {
                // Lambda answers 404 for a function that has no policy, and the listing takes that for an error.
                Err(failure)
                    if type_name == "aws_lambda_permission"
                        && failure.cause == Cause::ProviderFailed
                        && says_missing(&failure.text) =>
                {
                    Vec::new()
                }
                listed => listed?,
            },
            Method::Data => {
                let request = wire::DataSourceRequest { type_name: type_name.into(), config };
                let response: wire::StateResponse = self.call("ReadDataSource", request).await?;
                checked(&response.diagnostics)?;
                vec![DynamicValue::value(&response.state, &schema.root).map_err(failed)?]
            }
        }))
    }

    pub async fn plan(&self, prior: &Prior<'_>, proposal: &Proposal) -> Result<PlannedValues, ReadFailure> {
        let schema = self.catalogue.resource(prior.type_name).ok_or_else(|| failed("the provider has no such type"))?;
        let with_unknowns =
            |value| codec::encode_with_unknowns(value, &schema.root, &proposal.after_apply).map(DynamicValue::packed);
        let request = wire::PlanRequest {
            type_name: prior.type_name.into(),
            prior: packed(prior.attributes, &schema)?,
            proposed: with_unknowns(&proposal.proposed).map_err(failed)?,
            config: with_unknowns(&proposal.config).map_err(failed)?,
            private: prior.private.clone().into(),
            provider_meta: self.provider_meta(),
            identity: None,
        };
        let response: wire::PlanResponse = self.call("PlanResourceChange", request).await?;
        checked(&response.diagnostics)?;
        let attributes = codec::decode_attributes(&response.planned.unwrap_or_default().msgpack, &schema.root);
        Ok(PlannedValues { attributes: attributes.map_err(failed)?, replaces: !response.requires_replace.is_empty() })
    }

    pub async fn import(&self, type_name: &str, id: &str) -> Result<Option<Imported>, ReadFailure> {
        let schema = self.catalogue.resource(type_name).ok_or_else(|| failed("the provider has no such type"))?;
        let request = wire::ImportRequest { type_name: type_name.into(), id: id.into() };
        let response: wire::ImportResponse = self.call("ImportResourceState", request).await?;
        match checked(&response.diagnostics) {
            // Some types are looked up at once, and then a missing object is an error.
            Err(failure) if failure.cause == Cause::ProviderFailed && says_missing(&failure.text) => return Ok(None),
            other => other?,
        }
        let Some(found) = response.objects.into_iter().find(|one| one.type_name == type_name) else { return Ok(None) };
        let read = wire::ReadRequest {
            type_name: found.type_name,
            state: found.state,
            private: found.private,
            provider_meta: self.provider_meta(),
            identity: found.identity,
        };
        let response: wire::StateResponse = self.call("ReadResource", read).await?;
        checked(&response.diagnostics)?;
        let attributes = DynamicValue::value(&response.state, &schema.root).map_err(failed)?;
        Ok((!attributes.is_null()).then(|| Imported { attributes, private: response.private.into() }))
    }

    pub async fn list(&self, type_name: &str) -> Result<Vec<Value>, ReadFailure> {
        let query = self.catalogue.wire.lists.get(type_name).and_then(|bytes| schemas::decode(bytes));
        let query = query.ok_or_else(|| failed("it can't be listed"))?;
        if matches!(&query.root, tfstate::Type::Object(fields) if fields.values().any(|field| field.required)) {
            return Err(ReadFailure { cause: Cause::NeedsParent, text: String::new() });
        }
        self.list_with(type_name, packed(&json!({}), &query)?).await
    }

    async fn list_with(&self, type_name: &str, config: Option<DynamicValue>) -> Result<Vec<Value>, ReadFailure> {
        let schema = self.catalogue.resource(type_name).ok_or_else(|| failed("it can't be listed"))?;
        let request =
            wire::ListRequest { type_name: type_name.into(), config, include_object: true, limit: MAX_LISTED };
        let all = async {
            let mut events = self
                .process
                .stream::<_, wire::ListEvent>("ListResource", request)
                .await
                .map_err(|s| self.failure(&s))?;
            let mut objects = Vec::new();
            while let Some(event) = events.message().await.map_err(|status| self.failure(&status))? {
                checked(&event.diagnostics)?;
                objects.push(DynamicValue::value(&event.object, &schema.root).map_err(failed)?);
            }
            Ok(objects)
        };
        tokio::time::timeout(LIST_DEADLINE, all)
            .await
            .unwrap_or_else(|_| Err(self.failure(&Status::deadline_exceeded(""))))
    }
}
