//! Changes infrastructure through a provider. Only `revert` and `drift-revert` build this.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rules::drift::ChildQuery;
use rules::repair::{Action, Update, unexpected_change};
use tfstate::{Object, Schema, codec};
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
    async fn check(&self, target: &Target, object: &Object, action: &Action) -> Result<(), ReadFailure> {
        match action {
            Action::Update(update) => {
                self.0
                    .once(target, false, |session| async move { planned(&session, object, update).await.map(drop) })
                    .await
            }
            Action::Remove(_) => Ok(()),
        }
    }

    async fn apply(&self, target: &Target, object: &Object, action: &Action) -> Result<(), ReadFailure> {
        let apply = |session: Arc<Session>| async move {
            let request = match action {
                Action::Update(update) => Some(planned(&session, object, update).await?),
                Action::Remove(child) => removal(&session, &child.query(), &target.region).await?,
            };
            let Some(request) = request else { return Ok(()) };
            let response: wire::ApplyResponse =
                session.call_within("ApplyResourceChange", request, APPLY_DEADLINE).await?;
            checked(&response.diagnostics)
        };
        self.0.once(target, false, apply).await
    }
}

fn schema_of(session: &Session, type_name: &str) -> Result<Arc<Schema>, ReadFailure> {
    session.catalogue.resource(type_name).ok_or_else(|| failed("the provider has no such type"))
}

/// Reads afresh, plans, and gives a request only for a plan that does just what was asked.
async fn planned(session: &Session, object: &Object, update: &Update) -> Result<ApplyRequest, ReadFailure> {
    let (type_name, schema) = (object.type_name(), &schema_of(session, object.type_name())?);
    let fresh = session.refreshed(type_name, packed(&update.live, schema)?, object.private()).await?;
    let update = update.for_read(DynamicValue::value(&fresh.state, &schema.root).map_err(failed)?, schema);
    let update = &update.ok_or_else(|| failed("It has changed again since it was read."))?;
    let prior = fresh.state.clone().unwrap_or_default().msgpack;
    let config = packed(&update.configuration(schema), schema)?;
    let request = wire::PlanRequest {
        type_name: type_name.into(),
        prior: fresh.state.clone(),
        proposed: DynamicValue::packed(codec::patched(&prior, &schema.root, &update.changes).map_err(failed)?),
        config: config.clone(),
        private: fresh.private,
        provider_meta: session.provider_meta(),
        identity: fresh.identity,
    };
    let plan: wire::PlanResponse = session.call("PlanResourceChange", request).await?;
    checked(&plan.diagnostics)?;
    // To apply an empty plan is to delete the object.
    let planned = plan.planned.filter(|planned| planned.msgpack.first().is_some_and(|first| *first != NULL));
    let planned = planned.ok_or_else(|| failed("The provider planned nothing."))?;
    if !plan.requires_replace.is_empty() {
        return Err(failed("The provider would have to replace it."));
    }
    let attribute = |name: &str| codec::decode_attribute(&planned.msgpack, &schema.root, name).ok();
    if let Some(name) = unexpected_change(update, schema, attribute) {
        return Err(failed(format!("The provider would change {name} too.")));
    }
    Ok(ApplyRequest {
        type_name: type_name.into(),
        prior: fresh.state,
        planned: Some(planned),
        config,
        private: plan.private,
        provider_meta: session.provider_meta(),
        identity: plan.identity,
    })
}

/// `None` if it has already gone.
async fn removal(session: &Session, child: &ChildQuery, region: &str) -> Result<Option<ApplyRequest>, ReadFailure> {
    let schema = &schema_of(session, child.type_name)?;
    let found = session.refreshed(child.type_name, Session::arguments(child, schema, region)?, Vec::new()).await?;
    let exists = !DynamicValue::value(&found.state, &schema.root).map_err(failed)?.is_null();
    Ok(exists.then(|| ApplyRequest {
        type_name: child.type_name.into(),
        prior: found.state,
        planned: DynamicValue::packed(vec![NULL]),
        config: DynamicValue::packed(vec![NULL]),
        private: Bytes::new(),
        provider_meta: session.provider_meta(),
        identity: found.identity,
    }))
}
