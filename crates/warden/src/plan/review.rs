//! `review`: judges a plan. It reads nothing from the cloud but, where it can, other states.
//! What the plan creates is looked for by `add_existing`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rules::arn::account_of_arn;
use rules::compare::{OtherItems, SiblingItems, Siblings, inline_list_of, sibling_items_of};
use rules::config::StateSettings;
use rules::drift::Context;
use rules::estate::Estate;
use rules::finding::{FindingRecord, Silences};
use rules::index::IndexedStates;
use rules::mask::Secrets;
use rules::object::{Identity, key_for_findings};
use rules::plan::creates::{creates_to_look_for, renames};
use rules::plan::review::Reviewed;
use rules::resource_types::has_remote_object;
use rules::{Cause, Finding, Kind, Location, Missing, Report, counted};
use tfstate::plan::{Action, Plan, Planned};
use tfstate::value::is_zero;

use crate::drift::plugin_for;
use crate::findings::silences;
use crate::index::Index;
use crate::ports::{Providers, Schemas};
use crate::{Deployed, Env, MaybeDeployed, Result};

pub struct Review<'a> {
    pub plan: &'a Plan,
    /// The plan's state if that is known, or else the plan's own file.
    pub state: &'a Location,
    pub settings: &'a StateSettings,
    pub deployment: &'a MaybeDeployed,
    pub index: &'a Index,
}

/// The schemas of a plan's providers.
#[derive(Default)]
struct PlanSchemas {
    by_source: BTreeMap<String, Arc<dyn Schemas>>,
    /// One for each provider whose schema is needed and not at hand.
    unchecked: Vec<Finding>,
}

/// What a deployment has open, in any state.
#[derive(Default)]
struct Open {
    by_object: HashMap<String, Vec<FindingRecord>>,
    silences: Silences,
}

pub async fn review(env: &Env, providers: &dyn Providers, review: &Review<'_>) -> Result<Report> {
    let Review { plan, state, deployment, index, .. } = *review;
    let schemas = schemas(env, providers, review).await;
    let mut gaps = Vec::new();
    let open = match deployment {
        MaybeDeployed::None => Ok(Open::default()),
        MaybeDeployed::Reached(deployed) => open(deployed).await,
        MaybeDeployed::OutOfReach(error) => Err(error.clone()),
    };
    let open = open.inspect_err(|error| gaps.push(error.gap(state, Missing::Deployment))).unwrap_or_default();

    let mut report = judge(env, review, &schemas, &open, &OtherItems::default());
    // Most plans absorb nothing, and change no output and no inline list, and those need no other state.
    let absorbs = |report: &Report| report.findings.iter().any(|finding| finding.kind == Kind::PlanAbsorbsDrift);
    if absorbs(&report) || !plan.output_changes.is_empty() || plan.resources.iter().any(may_strip_an_item) {
        let states = index.states().await?;
        let estate = Estate::new(&env.config, &states);
        let own_state = state_of(env, review, &states, &estate);
        let others = states.around(own_state.unwrap_or(state));
        report = judge(env, review, &schemas, &open, &others.items);
        if let Some(own_state) = own_state {
            report.findings.extend(estate.broken_readers(own_state, &plan.output_changes, &env.hasher));
        }
        if absorbs(&report) || !plan.output_changes.is_empty() {
            gaps.extend(others.gaps);
        }
    }

    report.findings.extend(schemas.unchecked);
    if plan.errored {
        let message = "Planning failed, so this plan covers only some of the resources.";
        report.findings.push(Finding::unchecked(state, "", Cause::Unreadable, message.into()));
    }
    for address in &plan.not_judged {
        let message = "The plan has a change here of a kind that this tfwarden does not know.";
        let finding = Finding::unchecked(state, address, Cause::Unreadable, message.into());
        report
            .findings
            .push(Finding { address: Some(address.clone()), ..finding }.with_steps(["Read it in the plan."]));
        report.summary.unchecked += 1;
    }
    report.add_gaps(&gaps);
    Ok(report)
}

/// A plan's JSON does not name its state, and its resources do.
fn state_of<'a>(env: &Env, review: &Review<'a>, states: &IndexedStates, estate: &Estate<'a>) -> Option<&'a Location> {
    let holder = |one: &Planned| {
        let identity = Identity::of(&one.object, &one.object.attributes.value(), &env.hasher)?;
        match estate.holders(&identity)[..] {
            [only] if only.identity.is_unique => Some(only.state),
            _ => None,
        }
    };
    let named = Some(review.state).filter(|state| states.states.contains_key(state));
    named.or_else(|| review.plan.resources.iter().find_map(holder))
}

fn is_refreshed(planned: &Planned) -> bool {
    has_remote_object(&planned.object.provider) && !planned.object.attributes.value().is_null()
}

fn differs(planned: &Planned) -> bool {
    is_refreshed(planned) && planned.object.attributes.value() != planned.refreshed
}

async fn schemas(env: &Env, providers: &dyn Providers, review: &Review<'_>) -> PlanSchemas {
    let mut by_source = BTreeMap::<_, Vec<_>>::new();
    for one in review.plan.resources.iter().filter(|one| is_refreshed(one)) {
        by_source.entry(one.object.provider.source()).or_default().push(one);
    }
    let mut schemas = PlanSchemas::default();
    for (source, resources) in by_source {
        let (cause, why) = match plugin_for(&env.config, review.settings, &resources[0].object) {
            None => (Cause::ProviderNotAllowed, format!("The provider {source} is not allowed")),
            Some(plugin) => match providers.schemas(&plugin).await {
                Ok(found) => {
                    schemas.by_source.insert(source, found);
                    continue;
                }
                Err(error) => (Cause::ProviderFailed, format!("The schema of {source} is not at hand ({error})")),
            },
        };
        let count = resources.iter().filter(|one| differs(one)).count();
        let message = format!("{why}, so what the plan absorbs in {} was not judged.", counted(count, "resource"));
        let finding = Finding::unchecked(review.state, &source, cause, message).with_steps([cause.advice()]);
        schemas.unchecked.extend((count > 0).then_some(finding));
    }
    schemas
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

fn judge(env: &Env, review: &Review, schemas: &PlanSchemas, open: &Open, other_states: &OtherItems) -> Report {
    let Review { plan, state, settings, .. } = *review;
    let hasher = &env.hasher;
    let schema_of =
        |one: &Planned| schemas.by_source.get(&one.object.provider.source())?.resource(one.object.type_name());
    let mut secrets = Secrets::default();
    let mut own = SiblingItems::new();
    plan.sensitive_outputs.iter().for_each(|value| secrets.add_value(value));
    for one in &plan.resources {
        let stored = one.object.attributes.value();
        for attributes in [&stored, &one.refreshed].into_iter().chain(one.change.iter().map(|change| &change.after)) {
            secrets.add(&one.object, attributes, schema_of(one).as_deref());
            own.extend(sibling_items_of(one.object.type_name(), attributes, hasher));
        }
    }
    let usual_account = plan.resources.iter().find_map(account_of).unwrap_or_default();
    let now = env.now();
    let mut report = Report::default();
    for planned in &plan.resources {
        if !is_refreshed(planned) {
            report.summary.skipped += 1;
            continue;
        }
        let account = account_of(planned).unwrap_or(usual_account);
        let context = Context { config: &env.config, state, settings, hasher, account };
        let siblings = &Siblings { hasher, account, own: &own, other_states, former: &SiblingItems::new() };
        let names = [key_for_findings(&planned.object, hasher), format!("{state} {}", planned.object.address)];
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
    let context = Context { config: &env.config, state, settings, hasher, account: usual_account };
    for rename in renames(plan) {
        let from = Some(rename.from.object.address.to_string());
        match report.findings.iter_mut().find(|one| one.kind == Kind::PlanDestroysData && one.address == from) {
            Some(destroys) => destroys.next_steps.insert(0, rename.step()),
            None => report.findings.extend(context.renames(&rename)),
        }
    }
    for create in creates_to_look_for(plan) {
        report
            .findings
            .extend(create.shown_by(plan).and_then(|live| context.creates_existing(&create, live, None, &secrets)));
    }
    report
}

fn may_strip_an_item(planned: &Planned) -> bool {
    let Some(change) = planned.change.as_ref().filter(|change| change.action == Action::Keep) else { return false };
    let mut attributes = planned.refreshed.as_object().into_iter().flatten();
    attributes.any(|(name, value)| {
        *value != change.after[name] && !is_zero(value) && inline_list_of(planned.object.type_name(), name).is_some()
    })
}

fn account_of(planned: &Planned) -> Option<&str> {
    account_of_arn(planned.refreshed["arn"].as_str()?)
}
