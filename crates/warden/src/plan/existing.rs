//! Looks in the cloud for what a plan would create.

use std::collections::BTreeSet;

use rules::arn::{account_of_arn, region_of_arn};
use rules::drift::Context;
use rules::mask::Secrets;
use rules::plan::creates::{Create, creates_to_look_for};
use rules::resource_types::Whereabouts;
use rules::{Cause, Finding, Kind, Report, Severity, counted};
use tfstate::plan::Plan;

use super::review::Review;
use crate::drift::{Scanner, plugin_for};
use crate::join_limited;
use crate::ports::{ReadFailure, Target};

/// The one value that the ARNs in a plan agree on.
fn only_one(plan: &Plan, part: fn(&str) -> Option<&str>) -> Option<&str> {
    let all: BTreeSet<_> = plan.resources.iter().filter_map(|one| part(one.refreshed["arn"].as_str()?)).collect();
    all.first().copied().filter(|_| all.len() == 1)
}

/// The role that reads the account which the plan is for, and that account. The error is a clause.
async fn reader_for(scanner: &Scanner, review: &Review<'_>) -> Result<(Option<String>, String), String> {
    let Review { plan, settings, .. } = *review;
    let own = only_one(plan, account_of_arn).or(settings.account.as_deref());
    let role = settings.role.clone().or_else(|| settings.accounts.role_in(own?));
    let account = scanner.reader.accounts.account(role.as_deref()).await.map_err(|_| "AWS could not be reached")?;
    match own {
        Some(own) if own != account => {
            Err(format!("the plan is for account {own}, and these credentials are for {account}"))
        }
        None if plan.chooses_its_account && role.is_none() => {
            Err("the plan's provider has its own role or profile".into())
        }
        _ => Ok((role, account)),
    }
}

/// Adds to the report of a review. A review needs no credentials, so their lack is only a note.
pub async fn add_existing(scanner: &Scanner, review: &Review<'_>, report: &mut Report) {
    let Review { plan, state, settings, .. } = *review;
    let Scanner { env, reader, .. } = scanner;
    let context = Context { config: &env.config, state, settings, hasher: &env.hasher, account: "" };
    let mut creates = creates_to_look_for(plan);
    creates.retain(|create| !context.ignores(&create.planned.object));
    if creates.is_empty() {
        return;
    }
    let unchecked = |cause, count: usize, why: &str| {
        let message =
            format!("{} of this plan could not be looked for in the cloud, since {why}.", counted(count, "create"));
        Finding::unchecked(state, "creates", cause, message)
    };
    let (role, account) = match reader_for(scanner, review).await {
        Ok(found) => found,
        Err(why) => {
            report
                .findings
                .push(Finding { severity: Severity::Info, ..unchecked(Cause::OtherAccount, creates.len(), &why) });
            return;
        }
    };
    let usual_region = only_one(plan, region_of_arn).map(String::from).or(settings.region.clone());
    let usual_region = usual_region.unwrap_or_else(|| reader.accounts.default_region());
    let look_for = async |create: &Create<'_>| -> Result<Option<Finding>, ReadFailure> {
        let object = &create.planned.object;
        let region = create.region().unwrap_or(&usual_region);
        let id = create.import_id(Whereabouts { account: &account, region });
        let Some((plugin, id)) = plugin_for(&env.config, settings, object).zip(id) else { return Ok(None) };
        let target = Target { plugin, role: role.clone(), region: region.into() };
        let found = reader.providers.import(&target, object.type_name(), &id).await?;
        let mut secrets = Secrets::default();
        create.planned.change.iter().for_each(|change| secrets.add_marks(object, &change.after));
        Ok(found.and_then(|found| context.creates_existing(create, &found.attributes, Some(&id), &secrets)))
    };
    let mut failed = Vec::new();
    for (create, found) in creates.iter().zip(join_limited(16, creates.iter().map(&look_for)).await) {
        let address = Some(create.planned.object.address.to_string());
        match found {
            Ok(Some(finding)) => {
                report.findings.retain(|other| other.kind != Kind::PlanCreatesExisting || other.address != address);
                report.findings.push(finding);
            }
            Ok(None) => {}
            Err(failure) => failed.push((failure.cause, address)),
        }
    }
    if let Some((cause, _)) = failed.first() {
        let finding = unchecked(*cause, failed.len(), &format!("the provider could not read ({cause})"));
        let severity = if *cause == Cause::ProviderFailed { Severity::Info } else { Severity::Warning };
        let addresses = failed.iter().filter_map(|(_, address)| address.clone()).collect();
        report.findings.push(Finding { addresses, severity, ..finding }.with_steps([cause.advice()]));
    }
}
