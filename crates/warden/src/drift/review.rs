//! `review`: judges a plan. It reads nothing from the cloud but, where it can, other states.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rules::arn::account_of_arn;
use rules::config::StateSettings;
use rules::drift::evidence::identity;
use rules::drift::review::Reviewed;
use rules::drift::{Context, Secrets, SiblingItems, Siblings, sibling_items_of};
use rules::finding::{FindingRecord, Silences};
use rules::resource_types::has_remote_object;
use rules::{Cause, Finding, Kind, Location, Report, counted};
use tfstate::plan::{Plan, Planned};

use super::scan::plugin_for;
use crate::estate::{Reach, current, scopes_around};
use crate::ports::{Providers, Schemas};
use crate::versions::sibling_items_elsewhere;
use crate::{Deployed, Env, Result, silences};
use rules::estate::Identity;

pub struct Review<'a> {
    pub plan: &'a Plan,
    /// The plan's state if that is known, or else the plan's own file.
    pub state: &'a Location,
    pub settings: &'a StateSettings,
    pub deployed: Option<&'a Deployed>,
}

type SchemasBySource = BTreeMap<String, Arc<dyn Schemas>>;

/// What a deployment has open, in any state.
#[derive(Default)]
struct Open {
    by_object: HashMap<String, Vec<FindingRecord>>,
    silences: Silences,
}

pub async fn review(env: &Env, providers: &dyn Providers, review: &Review<'_>) -> Result<Report> {
    let Review { plan, state, settings, deployed } = review;
    let (schemas, mut unchecked) = schemas(env, providers, review).await;
    let open = match deployed {
        Some(deployed) => open(deployed).await.unwrap_or_else(|error| {
            tracing::warn!("acknowledgements and authors are left out: {error}");
            Open::default()
        }),
        None => Open::default(),
    };
    let account = plan.resources.iter().find_map(|one| account_of_arn(one.refreshed["arn"].as_str()?));
    let context =
        Context { config: &env.config, state, settings, hasher: &env.hasher, account: account.unwrap_or_default() };
    let mut report = judge(&context, plan, (&schemas, &open), &SiblingItems::new());
    // Most plans absorb nothing, and those need no other state.
    if report.findings.iter().any(|finding| finding.kind == Kind::PlanAbsorbsDrift) {
        let others = sibling_items_elsewhere(env, state, context.account).await.unwrap_or_else(|error| {
            tracing::warn!("what other states manage may show as an outside change: {error}");
            SiblingItems::new()
        });
        report = judge(&context, plan, (&schemas, &open), &others);
    }
    match broken_readers(env, review).await {
        Ok(findings) => report.findings.extend(findings),
        Err(error) => tracing::warn!("the states that read this one's outputs were not looked for: {error}"),
    }
    let failed = "Planning failed, so this plan covers only some of the resources.";
    unchecked.extend(plan.errored.then(|| Finding::unchecked(state, "", Cause::Unreadable, failed.into())));
    report.findings.extend(unchecked);
    Ok(report)
}

async fn broken_readers(env: &Env, Review { plan, state, deployed, .. }: &Review<'_>) -> Result<Vec<Finding>> {
    let scopes = scopes_around(env, state);
    if plan.output_changes.is_empty() || scopes.is_empty() {
        return Ok(Vec::new());
    }
    let gathered = current(env, deployed.map(|deployed| &*deployed.blobs), &scopes, Reach::NOW).await?;
    gathered
        .gaps()?
        .iter()
        .for_each(|gap| tracing::warn!("{} may read this state's outputs, and was left out", gap.state));
    let estate = gathered.estate(env);
    // A plan's JSON does not name its state, and its resources do.
    let holder = |one: &Planned| match estate.holders(&Identity::of(
        &one.object,
        &one.object.attributes.value(),
        &env.hasher,
    )?)[..]
    {
        [only] if only.identity.is_unique => Some(only.state),
        _ => None,
    };
    let named = Some(*state).filter(|state| gathered.states.contains_key(state));
    let state = named.or_else(|| plan.resources.iter().find_map(holder));
    Ok(state.map(|state| estate.broken_readers(state, &plan.output_changes, &env.hasher)).unwrap_or_default())
}

fn is_refreshed(planned: &Planned) -> bool {
    has_remote_object(&planned.object.provider) && !planned.object.attributes.value().is_null()
}

fn differs(planned: &Planned) -> bool {
    is_refreshed(planned) && planned.object.attributes.value() != planned.refreshed
}

/// With a finding for each provider whose schema is needed and not at hand.
async fn schemas(env: &Env, providers: &dyn Providers, review: &Review<'_>) -> (SchemasBySource, Vec<Finding>) {
    let mut by_source = BTreeMap::<_, Vec<_>>::new();
    for one in review.plan.resources.iter().filter(|one| is_refreshed(one)) {
        by_source.entry(one.object.provider.source()).or_default().push(one);
    }
    let (mut schemas, mut unchecked) = (SchemasBySource::new(), Vec::new());
    for (source, resources) in by_source {
        let (cause, why) = match plugin_for(&env.config, review.settings, &resources[0].object) {
            None => (Cause::ProviderNotAllowed, format!("The provider {source} is not allowed")),
            Some(plugin) => match providers.schemas(&plugin).await {
                Ok(found) => {
                    schemas.insert(source, found);
                    continue;
                }
                Err(error) => (Cause::ProviderFailed, format!("The schema of {source} is not at hand ({error})")),
            },
        };
        let count = resources.iter().filter(|one| differs(one)).count();
        let message = format!("{why}, so what the plan absorbs in {} was not judged.", counted(count, "resource"));
        let finding = Finding::unchecked(review.state, &source, cause, message).with_steps([cause.advice()]);
        unchecked.extend((count > 0).then_some(finding));
    }
    (schemas, unchecked)
}

async fn open(Deployed { store, findings, .. }: &Deployed) -> Result<Open> {
    let (records, silences) = futures::try_join!(findings.open(None), silences::load(store))?;
    let mut open = Open { silences, ..Open::default() };
    for record in records.into_iter().filter(|record| record.finding.is_drift()) {
        let by_address =
            || format!("{} {}", record.finding.state, record.finding.address.as_deref().unwrap_or_default());
        open.by_object.entry(record.object.clone().unwrap_or_else(by_address)).or_default().push(record);
    }
    Ok(open)
}

fn judge(
    context: &Context,
    plan: &Plan,
    (schemas, open): (&SchemasBySource, &Open),
    other_states: &SiblingItems,
) -> Report {
    let Context { hasher, account, state, .. } = *context;
    let schema_of = |one: &Planned| schemas.get(&one.object.provider.source())?.resource(one.object.type_name());
    let (mut secrets, mut own) = (Secrets::default(), SiblingItems::new());
    plan.sensitive_outputs.iter().for_each(|value| secrets.add_value(value));
    for one in &plan.resources {
        let stored = one.object.attributes.value();
        for attributes in [&stored, &one.refreshed].into_iter().chain(one.change.iter().map(|change| &change.after)) {
            secrets.add(&one.object, attributes, schema_of(one).as_deref());
            own.extend(sibling_items_of(one.object.type_name(), attributes, hasher, account));
        }
    }
    let siblings = &Siblings { hasher, account, own: &own, other_states, former: &SiblingItems::new() };
    let (mut report, now) = (Report::default(), jiff::Timestamp::now());
    for planned in &plan.resources {
        if !is_refreshed(planned) {
            report.summary.skipped += 1;
            continue;
        }
        let names = [identity(&planned.object, hasher), format!("{state} {}", planned.object.address)];
        let records = names.iter().filter_map(|name| open.by_object.get(name)).flatten();
        let known: Vec<_> = records.map(|record| (record, open.silences.acknowledgement(record, now))).collect();
        let schema = schema_of(planned);
        let (findings, ignored) =
            context.review(&Reviewed { planned, schema: schema.as_deref(), siblings, open: &known }, &secrets);
        report.findings.extend(findings);
        report.summary.ignored += ignored;
        match schema.is_none() && differs(planned) {
            true => report.summary.unchecked += 1,
            false => report.summary.checked += 1,
        }
    }
    report
}
