//! What an apply would do to outside changes, and to data.

use std::collections::HashSet;

use serde_json::Value;
use tfstate::plan::{Action, Planned};
use tfstate::{Schema, Type};

use crate::compare::comparison::Comparison;
use crate::compare::difference::{Difference, Undo};
use crate::compare::other_items::OtherItems;
use crate::compare::reading::Reading;
use crate::compare::siblings::{Siblings, inline_list_of};
use crate::config::StateSettings;
use crate::drift::classify::{Classified, Context};
use crate::drift::evidence::{is_put_back_in_the_cloud, stays};
use crate::finding::{FindingRecord, Silence};
use crate::mask::changes;
use crate::mask::secrets::Secrets;
use crate::resource_types::contents_of;
use crate::steps::NextStep;
use crate::{Change, Finding, Kind, Severity, shortened};

/// One resource of a plan.
pub struct Reviewed<'a> {
    pub planned: &'a Planned,
    /// `None` if its provider is not at hand.
    pub schema: Option<&'a Schema>,
    pub siblings: &'a Siblings<'a>,
    /// What a deployment has open about it, each with its acknowledgement.
    pub open: &'a [(&'a FindingRecord, Option<&'a Silence>)],
}

impl Context<'_> {
    /// The findings, and how many differences were ignored.
    pub fn review(&self, resource: &Reviewed, secrets: &Secrets) -> (Vec<Finding>, usize) {
        let Reviewed { planned, siblings, open, .. } = resource;
        let object = &planned.object;
        let action = planned.change.as_ref().map(|change| change.action);
        let reading = &Reading::new(object.attributes.value(), planned.refreshed.clone());
        let mut findings = Vec::from_iter(self.destroys(planned, action));
        let stays_managed = !matches!(action, Some(Action::Delete | Action::Forget));
        if reading.stored.is_null() || object.deposed.is_some() || !stays_managed {
            return (findings, 0);
        }
        let guessed = all_secret(reading);
        let now = &Comparison { object, schema: resource.schema.unwrap_or(&guessed), reading, siblings };
        let after = planned.change.as_ref().map_or(&planned.refreshed, |change| &change.after);
        let applied = &Comparison { reading: &Reading::new(reading.stored.clone(), after.clone()), ..*now };
        let found = if reading.live.is_null() { vec![Difference::deletion(object)] } else { now.differences() };
        let (differences, mut ignored) = self.classify(object, reading, found.clone());

        let is_undone = |one: &Classified| match action {
            _ if reading.live.is_null() => action == Some(Action::Create),
            None => false,
            // With no schema, what is known only after the apply would pass for a change that is undone.
            _ if resource.schema.is_none() => {
                let name = one.difference.path.attribute();
                !after[name].is_null() && after[name] == reading.stored[name]
            }
            _ => !stays(one, applied),
        };
        // Only the plan knows what `ignore_changes` really keeps.
        let without_code = Context { settings: &StateSettings { code: None, ..self.settings.clone() }, ..*self };
        let mut undone = without_code.classify(object, reading, found).0;
        undone.retain(|one| is_undone(one) && !one.was_left_unknown());
        let mut absorbed = differences;
        absorbed.retain(|one| !is_undone(one));
        findings.extend(self.strips(resource, now, after, secrets));
        absorbed.retain(|one| resource.schema.is_some() && !one.difference.absorbed && !was_a_siblings(now, one));
        // The plan leaves an attribute that the code rules, so the code has the new value or ignores it.
        let is_in_code = |one: &Classified| {
            let is_set = planned.sets.contains(one.difference.path.attribute());
            let is_ruled = one.difference.undo == Undo::Apply || is_set;
            action == Some(Action::Keep) && is_ruled
        };
        let before = absorbed.len();
        absorbed.retain(|one| !is_in_code(one) || one.severity == Severity::Critical || one.is_ignored_by_code);
        ignored += before - absorbed.len();
        let may_be_another_teams = |one: &Classified| open.is_empty() && is_a_web_rule_of_its_own(one);
        for one in absorbed.iter_mut().filter(|one| is_in_code(one) || may_be_another_teams(one)) {
            one.severity = Severity::Info;
        }

        let shown = |differences: &[Classified]| -> Vec<Change> {
            differences.iter().flat_map(|one| changes(&one.difference, secrets)).collect()
        };
        // The state may already have the change, and then the refresh shows nothing.
        let is_lost = |record: &FindingRecord| {
            action.is_some() && is_put_back_in_the_cloud(record, applied) && !is_put_back_in_the_cloud(record, now)
        };
        let lost = open.iter().filter(|(record, _)| is_lost(record)).max_by_key(|(_, ack)| ack.is_some());
        let undone = if undone.is_empty() {
            lost.map(|(record, _)| record.finding.changes.clone())
        } else {
            Some(shown(&undone))
        };
        let known = lost.or(open.first().filter(|_| reading.live.is_null()));
        findings.extend(undone.map(|changes| self.undoes(planned, changes, known)));
        if let Some(worst) = absorbed.iter().max_by_key(|one| one.severity) {
            let known = open.iter().find(|(record, _)| !is_lost(record));
            findings.push(self.absorbs(planned, worst, shown(&absorbed), known));
        }
        (findings, ignored)
    }

    /// What the plan takes out of an inline list, and another state has put there.
    fn strips(&self, resource: &Reviewed, now: &Comparison, after: &Value, secrets: &Secrets) -> Option<Finding> {
        let planned = resource.planned;
        resource.schema.filter(|_| planned.change.as_ref().is_some_and(|change| change.action == Action::Keep))?;
        let reading = &Reading::new(planned.refreshed.clone(), after.clone());
        let apply = Comparison { reading, ..*now };
        let alone = &Siblings { other_states: &OtherItems::default(), ..*now.siblings };
        let identity = |one: &Difference| (one.path.to_string(), one.before.normalised().to_string());
        let own: HashSet<_> = apply.differences().iter().map(identity).collect();
        let mut stripped = Comparison { siblings: alone, ..apply }.differences();
        // What is known only after the apply reads as null too.
        stripped.retain(|one| {
            let name = one.path.attribute();
            let is_known = !after[name].is_null() || (name == "tags" && !after["tags_all"].is_null());
            is_known && !one.before.normalised().is_null() && !own.contains(&identity(one))
        });
        let shown: Vec<_> = stripped.iter().flat_map(|one| changes(one, secrets)).collect();
        let message = "This apply takes away what another state manages, and the next apply there puts it back.";
        let finding = self.on_plan(Kind::PlanUndoesDrift, Severity::Warning, planned, shown, message.into());
        (!stripped.is_empty()).then(|| finding.with_steps(["Manage these items in one place, or ignore them here."]))
    }

    pub(super) fn on_plan(
        &self,
        kind: Kind,
        severity: Severity,
        planned: &Planned,
        changes: Vec<Change>,
        message: String,
    ) -> Finding {
        let object = &planned.object;
        let occurrence = [serde_json::to_string(&changes).unwrap_or_default()];
        let finding = Finding::drift(kind, severity, self.state, &object.address.to_string(), &occurrence, message);
        Finding { changes, code: self.settings.place_of(object), ..finding }
    }

    fn destroys(&self, planned: &Planned, action: Option<Action>) -> Option<Finding> {
        let contents =
            contents_of(planned.object.type_name(), &planned.refreshed).filter(|_| !planned.refreshed.is_null())?;
        let data = contents.noun;
        let severity = if contents.has_a_grace_period { Severity::Warning } else { Severity::Critical };
        let (message, step) = match action? {
            Action::Delete => (
                format!("This apply destroys the {data}, and the data that depends on it."),
                "If it only has a new address, add a moved block. To keep it outside Terraform, add a removed block with destroy = false.",
            ),
            Action::Replace => (
                format!("This apply replaces the {data}: it destroys this one with its data, and makes a new one."),
                "Take back the edit that forces the replacement, or copy the data first.",
            ),
            _ => return None,
        };
        Some(self.on_plan(Kind::PlanDestroysData, severity, planned, Vec::new(), message).with_steps([step]))
    }

    fn undoes(
        &self,
        planned: &Planned,
        changes: Vec<Change>,
        known: Option<&(&FindingRecord, Option<&Silence>)>,
    ) -> Finding {
        let message = match planned.refreshed.is_null() {
            true => "It was deleted outside Terraform, and this apply creates it again.",
            false => "This apply undoes a change that was made outside Terraform.",
        };
        let severity = if matches!(known, Some((_, Some(_)))) { Severity::Critical } else { Severity::Warning };
        let finding = self.on_plan(Kind::PlanUndoesDrift, severity, planned, changes, message.into());
        with_known(finding, known).with_steps(["If the change is still needed, put it in the code before you apply."])
    }

    fn absorbs(
        &self,
        planned: &Planned,
        worst: &Classified,
        changes: Vec<Change>,
        known: Option<&(&FindingRecord, Option<&Silence>)>,
    ) -> Finding {
        let what = match planned.refreshed.is_null() {
            true => "It was deleted outside Terraform, and this apply drops it from the state.",
            false => "This apply copies a change that was made outside Terraform into the state, and does not undo it.",
        };
        let message = format!("{what}{}", worst.why.map(|why| format!(" {why}.")).unwrap_or_default());
        let finding = self.on_plan(Kind::PlanAbsorbsDrift, worst.severity, planned, changes, message);
        let step = NextStep::by_hand("Revert it, or put it in the code, before you apply.");
        with_known(finding, known).with_steps((worst.severity > Severity::Info).then_some(step))
    }
}

fn with_known(mut finding: Finding, known: Option<&(&FindingRecord, Option<&Silence>)>) -> Finding {
    finding.actor = known.and_then(|(record, _)| record.finding.actor.clone());
    if let Some((_, Some(Silence { by, reason, .. }))) = known {
        let by = shortened(by, 300);
        let reason = shortened(reason, 1000);
        finding.message += &format!(" {by} has acknowledged it: {reason}");
        (finding.acknowledged_by, finding.acknowledged_reason) = (Some(by), Some(reason));
    }
    finding
}

/// A state in a bucket that we don't know of may manage it, and an open web port is what such rules are for.
fn is_a_web_rule_of_its_own(Classified { difference, .. }: &Classified) -> bool {
    let rule = difference.after.plain();
    difference.extra_in.is_some() && [80, 443].iter().any(|port| rule["from_port"] == *port && rule["to_port"] == *port)
}

/// An item that has gone, and that the plan does not bring back, was made by a sibling that an earlier apply destroyed.
fn was_a_siblings(now: &Comparison, Classified { difference, .. }: &Classified) -> bool {
    let name = difference.path.attribute();
    name != "tags" && inline_list_of(now.object.type_name(), name).is_some() && difference.after.normalised().is_null()
}

/// With no schema to say what is secret, everything may be.
fn all_secret(Reading { stored, live, .. }: &Reading) -> Schema {
    let mut root = Type::like([stored, live]);
    if let Type::Object(fields) = &mut root {
        fields.values_mut().for_each(|field| field.sensitive = true);
    }
    Schema { version: 0, root }
}
