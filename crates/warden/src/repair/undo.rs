//! `revert --undo`: puts back what a revert changed, wherever the cloud is still as the revert left it.

use std::collections::HashSet;
use std::time::Duration;

use rules::mask::Secrets;
use rules::repair::{Action, Attempts, CannotUndo, TakeBack, Task, TaskOutcome, UndoPlan, UndoRecord, UndoStep};
use rules::short_hash;

use super::acting::{Acting, StopRequest, Turns, changed_since_the_preview};
use super::reverter::{LOOKS_AFTER, Reverter};
use super::selection::open_state;
use crate::drift::{Outcome, Scan};
use crate::ports::Target;
use crate::{Deployed, Error, MaybeDeployed, Result, join_limited};

pub struct Undone {
    pub tasks: Vec<Task>,
    /// Of what was planned.
    pub fingerprint: String,
}

/// One step that there is something to do about, or a reason not to.
struct Entry<'a> {
    step: &'a UndoStep,
    task: Task,
}

/// A step whose call was made.
struct Tried<'a, 'r> {
    entry: &'a mut Entry<'r>,
    index: usize,
    /// What should now have nothing left to do.
    made: TakeBack,
    error: Option<String>,
}

struct Undoer<'a> {
    reverter: &'a Reverter,
    scan: Scan,
    secrets: Secrets,
}

pub async fn undo(
    reverter: &Reverter,
    deployment: &MaybeDeployed,
    record: &UndoRecord,
    acting: &Acting<'_>,
) -> Result<Undone> {
    let env = &reverter.scanner.env;
    let mut undoer = acting.stop.cuts_short(Undoer::open(reverter, record, acting)).await?;
    let mut entries = acting.stop.cuts_short(undoer.preview(record)).await?;
    let fingerprint = fingerprint_of(&entries);
    let is_planned = |entry: &Entry| entry.task.outcome == TaskOutcome::Planned;
    if entries.iter().any(is_planned) {
        acting.insist_on(&fingerprint)?;
    }
    if let Some(applying) = acting.apply.filter(|_| entries.iter().any(is_planned)) {
        let etag = undoer.scan.loaded().etag().to_string();
        let work = async {
            let afresh = async {
                let chosen = undoer.scan.chosen().into();
                reverter.scanner.read_all(&mut undoer.scan, chosen, None).await;
                undoer.preview(record).await
            };
            if fingerprint_of(&acting.stop.cuts_short(afresh).await?) != fingerprint {
                return Err(changed_since_the_preview());
            }
            if let Some((deployed, key)) = deployment.reached().zip(record.change_key.as_ref()) {
                keep_from_being_reverted(deployed, key).await?;
            }
            while entries.iter().any(is_planned) && !acting.stop.is_made() {
                // A step may change its resource, so the next one of that resource waits for a new read.
                let mut addresses = HashSet::new();
                let next =
                    entries.iter_mut().filter(|entry| is_planned(entry) && addresses.insert(&entry.step.address));
                let (lists, others): (Vec<_>, Vec<_>) = next.partition(|entry| entry.step.take_back.edits_a_list());
                undoer.carry_out(if lists.is_empty() { others } else { lists }, acting.stop).await;
            }
            Ok(())
        };
        applying.locked(env, &record.state, &etag, work).await?;
    }
    Ok(Undone { tasks: entries.into_iter().map(|entry| entry.task).collect(), fingerprint })
}

/// Otherwise `drift-revert` would undo the change again within moments.
async fn keep_from_being_reverted(Deployed { env, store, .. }: &Deployed, key: &str) -> Result<()> {
    let marked = |attempts: Option<&Attempts>| {
        let mut attempts = attempts?.clone();
        attempts.0.last_mut()?.taken_back = Some(env.now());
        Some(attempts)
    };
    store.update(key, marked).await.map(drop)
}

fn fingerprint_of(entries: &[Entry]) -> String {
    let planned = entries.iter().map(|entry| &entry.task).filter(|task| task.outcome == TaskOutcome::Planned);
    short_hash(planned.map(|task| serde_json::json!([task.address, task.makes]).to_string()))
}

impl<'a> Undoer<'a> {
    async fn open(reverter: &'a Reverter, record: &UndoRecord, acting: &Acting<'_>) -> Result<Self> {
        let scanner = &reverter.scanner;
        let loaded = open_state(&scanner.env, &record.state).await?;
        let addresses: HashSet<_> = record.steps.iter().map(|step| &step.address).collect();
        let mut scan = Scan::new(&scanner.env, loaded, |object| {
            object.is_current_managed() && addresses.contains(&object.address.to_string())
        });
        acting.choose_credentials(scanner, &mut scan).await?;
        scanner.first_pass(&mut scan, None).await;
        if let Some(error) = scan.setup_error().filter(|_| !scan.has_read_anything()) {
            return Err(error.clone());
        }
        if let Some(why) = scanner.why_busy(scan.loaded()).await? {
            return Err(Error::Invalid(format!("{} {why}, so nothing was changed", record.state)));
        }
        Ok(Undoer { reverter, secrets: scan.secrets(), scan })
    }

    /// The last step comes first. One that is already as it was has no entry.
    async fn preview<'r>(&self, record: &'r UndoRecord) -> Result<Vec<Entry<'r>>> {
        let mut entries = Vec::new();
        for step in record.steps.iter().rev() {
            let mut task = Task::at(step.address.clone());
            match self.checked_plan(step).await {
                Ok(None) => continue,
                Ok(Some(plan)) => task.makes = plan.changes,
                Err(reason) => task.end(TaskOutcome::Refused, reason),
            }
            task.changes.clone_from(&task.makes);
            entries.push(Entry { step, task });
        }
        Ok(entries)
    }

    /// Here and below, the error is the reason to give.
    fn locate(&self, step: &UndoStep) -> Result<(usize, Target), String> {
        let is_it = |index: &usize| {
            let object = self.scan.object(*index);
            object.address.to_string() == step.address && object.id() == step.id
        };
        let index = self.scan.chosen().iter().copied().find(is_it);
        let target = index.and_then(|index| self.reverter.scanner.reader.target(&self.scan, index));
        index.zip(target).ok_or_else(|| CannotUndo::LeftState.to_string())
    }

    async fn checked_plan(&self, step: &UndoStep) -> Result<Option<UndoPlan>, String> {
        let Some(plan) = self.plan(step, &step.take_back).await? else { return Ok(None) };
        let checked = self.reverter.writer.check(&self.locate(step)?.1, &plan.action).await;
        checked.map(|()| Some(plan)).map_err(|failure| self.hidden(step, &failure.text))
    }

    /// A provider's error may quote the saved values.
    fn hidden(&self, step: &UndoStep, error: &str) -> String {
        self.secrets.hide_in_error(&step.take_back.hide_in(error))
    }

    async fn plan(&self, step: &UndoStep, take_back: &TakeBack) -> Result<Option<UndoPlan>, String> {
        let env = &self.reverter.scanner.env;
        let (index, target) = self.locate(step)?;
        let object = self.scan.object(index);
        let unread = |why: &str| format!("It could not be read. {}", self.hidden(step, why));
        let account = match self.scan.outcome(index) {
            Outcome::Read(read) => &read.account,
            Outcome::Failed(failure) => return Err(unread(&failure.text)),
            _ => return Err(unread("")),
        };
        if *account != step.account {
            return Err(format!(
                "It was reverted in account {}, and these credentials are for {account}.",
                step.account
            ));
        }
        let mut child = None;
        if let Some(query) = take_back.child_query(object.type_name()) {
            let fresh = self.reverter.read_one(&target, &query).await.map_err(|failure| unread(&failure.text))?;
            let schema = self.scan.schemas_for(object).and_then(|all| all.resource(&query.type_name));
            child = schema.map(|schema| (fresh, schema));
        }
        let child = child.as_ref().map(|(fresh, schema)| (fresh, &**schema));
        let has_drifted = !self.scan.differences(env, index).is_empty();
        let planned = self.scan.compare(env, index, |now| take_back.plan(now, child, has_drifted, &self.secrets));
        planned.ok_or_else(|| unread(""))?.map_err(|why| why.to_string())
    }

    /// `None` if no call was needed.
    async fn try_step<'e, 'r>(&self, entry: &'e mut Entry<'r>) -> Option<Tried<'e, 'r>> {
        let step = entry.step;
        let planned = self.plan(step, &step.take_back).await;
        let (UndoPlan { action, .. }, (index, target)) = match (planned, self.locate(step)) {
            (Ok(Some(plan)), Ok(place)) => (plan, place),
            (Ok(None), _) => {
                entry.task.succeed();
                return None;
            }
            (Err(reason), _) | (_, Err(reason)) => {
                entry.task.end(TaskOutcome::Failed, reason);
                return None;
            }
        };
        let result = self.reverter.writer.apply(&target, &action).await;
        // A listener or a subscription comes back under a new id.
        let made = match (&step.take_back, &action, &result) {
            (TakeBack::Child { attribute, .. }, Action::Create(_), Ok(object)) if object.is_object() => {
                TakeBack::Child { attribute: attribute.clone(), object: object.clone() }
            }
            (same, ..) => same.clone(),
        };
        Some(Tried { entry, index, made, error: result.err().map(|failure| self.hidden(step, &failure.text)) })
    }

    /// Steps of different resources. Each is proved by a read.
    async fn carry_out(&mut self, entries: Vec<&mut Entry<'_>>, stop: &StopRequest) {
        let indexes = entries.iter().filter_map(|entry| self.locate(entry.step).ok()).map(|(index, _)| index).collect();
        self.reverter.scanner.read_all(&mut self.scan, indexes, None).await;
        let shared = &*self;
        let turns = &Turns::new(stop);
        let each = entries.into_iter().map(|entry| async move { turns.take(shared.try_step(entry)).await.flatten() });
        let mut tried: Vec<_> = join_limited(Turns::MOST_AT_A_TIME, each).await.into_iter().flatten().collect();
        for seconds in LOOKS_AFTER {
            if tried.is_empty() {
                break;
            }
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            self.reverter.scanner.read_all(&mut self.scan, tried.iter().map(|one| one.index).collect(), None).await;
            for Tried { entry, made, error, .. } in &mut tried {
                let call = error.as_deref().unwrap_or("The provider made the call.");
                match self.plan(entry.step, made).await {
                    Ok(None) => entry.task.succeed(),
                    _ => entry.task.end(TaskOutcome::Failed, format!("{call} No read has shown it as it was.")),
                }
            }
            tried.retain(|one| one.entry.task.outcome != TaskOutcome::Done && (seconds == 0 || one.error.is_none()));
        }
    }
}
