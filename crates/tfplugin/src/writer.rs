//! Changes infrastructure through a provider. Only `revert` and `drift-revert` build this.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rules::drift::ChildQuery;
use rules::repair::{Action, Creation, Update, unexpected_change};
use serde_json::Value;
use tfstate::{Schema, codec};
use warden::ports::{ProviderWriter, ReadFailure, Schemas, Target};

use crate::Pool;
use crate::session::{Session, checked, failed, packed};
use crate::wire::{self, ApplyRequest, DynamicValue};

/// Providers wait for a change to take effect.
const APPLY_DEADLINE: Duration = Duration::from_secs(20 * 60);
const NULL: u8 = 0xc0;

pub struct Writer(pub Arc<Pool>);

#[async_trait]
impl ProviderWriter for Writer {
    async fn check(&self, target: &Target, action: &Action) -> Result<(), ReadFailure> {
        let check = |session: Arc<Session>| async move { request_for(&session, action, &target.region).await };
        self.0.once(target, false, check).await.map(drop)
    }

    async fn apply(&self, target: &Target, action: &Action) -> Result<Value, ReadFailure> {
        let apply = |session: Arc<Session>| async move {
            let Some(request) = request_for(&session, action, &target.region).await? else { return Ok(Value::Null) };
            let object = applied(&session, request).await?;
            match if let Action::Create(creation) = action { creation.update_of(&object) } else { None } {
                Some(rest) => applied(&session, update(&session, &rest).await?).await,
                None => Ok(object),
            }
        };
        self.0.once(target, false, apply).await
    }
}

async fn applied(session: &Session, request: ApplyRequest) -> Result<Value, ReadFailure> {
    let schema = schema_of(session, &request.type_name)?;
    let response: wire::ApplyResponse = session.call_within("ApplyResourceChange", request, APPLY_DEADLINE).await?;
    checked(&response.diagnostics)?;
    // Whoever asked reads it again, so a value that can't be decoded is no failure.
    Ok(DynamicValue::value(&response.state, &schema.root).unwrap_or_default())
}

async fn request_for(session: &Session, action: &Action, region: &str) -> Result<Option<ApplyRequest>, ReadFailure> {
    match action {
        Action::Update(one) => update(session, one).await.map(Some),
        Action::Create(one) => creation(session, one).await.map(Some),
        Action::Remove(query) => removal(session, query, region).await,
    }
}

fn schema_of(session: &Session, type_name: &str) -> Result<Arc<Schema>, ReadFailure> {
    session.catalogue.resource(type_name).ok_or_else(|| failed("the provider has no such type"))
}

/// Gives a request only for a plan that leaves an object, and replaces none.
async fn planned(session: &Session, request: wire::PlanRequest) -> Result<ApplyRequest, ReadFailure> {
    let plan: wire::PlanResponse = session.call("PlanResourceChange", request.clone()).await?;
    checked(&plan.diagnostics)?;
    let is_an_object = |value: &DynamicValue| value.msgpack.first().is_some_and(|first| *first != NULL);
    // To apply an empty plan is to delete the object.
    let planned = plan.planned.filter(is_an_object).ok_or_else(|| failed("The provider planned nothing."))?;
    if !plan.requires_replace.is_empty() && request.prior.as_ref().is_some_and(is_an_object) {
        return Err(failed("The provider would have to replace it."));
    }
    Ok(ApplyRequest {
        type_name: request.type_name,
        prior: request.prior,
        planned: Some(planned),
        config: request.config,
        private: plan.private,
        provider_meta: request.provider_meta,
        identity: plan.identity,
    })
}

/// Reads afresh, plans, and gives a request only for a plan that does just what was asked.
async fn update(session: &Session, update: &Update) -> Result<ApplyRequest, ReadFailure> {
    let type_name = &update.type_name;
    let schema = &schema_of(session, type_name)?;
    let fresh = session.refreshed(type_name, packed(&update.live, schema)?, update.private.clone()).await?;
    let update = update.for_read(DynamicValue::value(&fresh.state, &schema.root).map_err(failed)?, schema);
    let mut update = update.ok_or_else(|| failed("It has changed again since it was read."))?;
    let prior = fresh.state.clone().unwrap_or_default().msgpack;
    loop {
        let request = wire::PlanRequest {
            type_name: type_name.into(),
            prior: fresh.state.clone(),
            proposed: DynamicValue::packed(codec::patched(&prior, &schema.root, &update.proposed()).map_err(failed)?),
            config: packed(&update.configuration(schema), schema)?,
            private: fresh.private.clone(),
            provider_meta: session.provider_meta(),
            identity: fresh.identity.clone(),
        };
        let request = planned(session, request).await?;
        let attribute =
            |name: &str| codec::decode_attribute(&request.planned.as_ref()?.msgpack, &schema.root, name).ok();
        match unexpected_change(&update, schema, attribute) {
            Some(name) if update.omit_if_blank(&name, schema) => {}
            Some(name) => return Err(failed(format!("The provider would change {name} too."))),
            None => {
                // The apply fills in defaults too, unless neither side has the block.
                let without = |side: &Option<DynamicValue>| {
                    let bytes = side.clone().unwrap_or_default().msgpack;
                    codec::patched(&bytes, &schema.root, &update.omissions()).map(DynamicValue::packed).map_err(failed)
                };
                return Ok(ApplyRequest {
                    prior: without(&request.prior)?,
                    planned: without(&request.planned)?,
                    ..request
                });
            }
        }
    }
}

async fn creation(
    session: &Session,
    Creation { type_name, configuration, .. }: &Creation,
) -> Result<ApplyRequest, ReadFailure> {
    let config = packed(configuration, &*schema_of(session, type_name)?)?;
    let request = wire::PlanRequest {
        type_name: type_name.into(),
        prior: DynamicValue::packed(vec![NULL]),
        proposed: config.clone(),
        config,
        private: Bytes::new(),
        provider_meta: session.provider_meta(),
        identity: None,
    };
    planned(session, request).await
}

/// `None` if it has already gone.
async fn removal(session: &Session, child: &ChildQuery, region: &str) -> Result<Option<ApplyRequest>, ReadFailure> {
    let schema = &schema_of(session, &child.type_name)?;
    let found = session.refreshed(&child.type_name, Session::arguments(child, schema, region)?, Vec::new()).await?;
    let exists = !DynamicValue::value(&found.state, &schema.root).map_err(failed)?.is_null();
    Ok(exists.then(|| ApplyRequest {
        type_name: child.type_name.clone(),
        prior: found.state,
        planned: DynamicValue::packed(vec![NULL]),
        config: DynamicValue::packed(vec![NULL]),
        private: Bytes::new(),
        provider_meta: session.provider_meta(),
        identity: found.identity,
    }))
}
