//! What an apply would do to outside changes, and to data.

use tfstate::plan::{Action, Planned};
use tfstate::{Schema, Type};

use crate::compare::comparison::Comparison;
use crate::compare::difference::{Difference, Undo};
use crate::compare::reading::Reading;
use crate::compare::siblings::{Siblings, inline_list_of};
use crate::drift::classify::{Classified, Context};
use crate::drift::evidence::{is_put_back, stays};
use crate::finding::{FindingRecord, Silence};
use crate::mask::changes;
use crate::mask::secrets::Secrets;
use crate::resource_types::data_in;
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
        let (differences, mut ignored) = self.classify(object, reading, found);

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
        let (undone, mut absorbed): (Vec<_>, Vec<_>) = differences.into_iter().partition(is_undone);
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
        absorbed.iter_mut().filter(|one| is_in_code(one)).for_each(|one| one.severity = Severity::Info);

        let shown = |differences: &[Classified]| -> Vec<Change> {
            differences.iter().flat_map(|one| changes(&one.difference, secrets)).collect()
        };
        // The state may already have the change, and then the refresh shows nothing.
        let is_lost =
            |record: &FindingRecord| action.is_some() && is_put_back(record, applied) && !is_put_back(record, now);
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

    fn on_plan(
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
        let data = data_in(planned.object.type_name()).filter(|_| !planned.refreshed.is_null())?;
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
        Some(self.on_plan(Kind::PlanDestroysData, Severity::Critical, planned, Vec::new(), message).with_steps([step]))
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
