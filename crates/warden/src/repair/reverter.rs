//! Plans what is put back, has the provider do it, and reads again to prove it.

use std::sync::Arc;
use std::time::Duration;

use rules::drift::{ChildQuery, Classified, Item};
use rules::mask::{Secrets, hide_values_in};
use rules::repair::{
    Action, Asked, Child, ChildRead, Circumstances, Doubt, Examiner, Naming, Origins, Proved, RevertStep, Task,
    TaskOutcome, Verdict, changes_back, steps, verdict,
};
use serde_json::Value;

use super::acting::{StopRequest, Turns};
use super::selection::task;
use crate::drift::{Gathered, Scan, Scanner};
use crate::join_limited;
use crate::ports::{ProviderWriter, ReadFailure, Target};

/// AWS is eventually consistent, so a change may take this many seconds to show.
pub(super) const LOOKS_AFTER: [u64; 4] = [0, 1, 3, 8];

pub struct Reverter {
    pub scanner: Scanner,
    pub writer: Arc<dyn ProviderWriter>,
}

/// Some items of one object, to be put back.
pub(super) struct Request<'a> {
    pub index: usize,
    pub items: Vec<Item>,
    pub naming: Naming,
    pub asked: Asked,
    pub origins: &'a Gathered,
    pub own_keys: &'a [String],
}

/// Some items, and what is done about them.
pub(super) struct Reversal {
    pub index: usize,
    pub items: Vec<Item>,
    pub step: Option<RevertStep>,
    /// Why it waits for a person's word.
    pub doubt: Option<Doubt>,
    pub task: Task,
}

impl Reversal {
    pub fn is_planned(&self) -> bool {
        self.task.outcome == TaskOutcome::Planned
    }

    fn differences(&self) -> impl Iterator<Item = &Classified> {
        self.items.iter().flat_map(|item| &item.differences)
    }
}

/// Why an item is left.
enum Left {
    InDoubt(Doubt),
    Refused(String),
}

/// The planning for one object.
struct Planner<'a> {
    reverter: &'a Reverter,
    scan: &'a Scan,
    request: &'a Request<'a>,
    target: Target,
    circumstances: Circumstances<'a>,
    origins: &'a Origins,
    secrets: &'a Secrets,
}

impl Planner<'_> {
    fn judge(&self, item: &Item, read: Option<&ChildRead>) -> Result<Option<Child>, Left> {
        let env = &self.reverter.scanner.env;
        let Request { index, naming, asked, own_keys, .. } = *self.request;
        let Planner { scan, circumstances, origins, .. } = self;
        let judged = scan.compare(env, index, |now| {
            let examiner = Examiner { context: &scan.context(env), now, circumstances, origins, asked, own_keys };
            match verdict(&examiner.case(item, read), naming) {
                Verdict::Proved => Ok(Child::standing_for(now, item)),
                Verdict::NeedsNaming(doubt) => Err(Left::InDoubt(doubt)),
                Verdict::Never(refusal) => Err(Left::Refused(refusal.to_string())),
            }
        });
        judged.unwrap_or_else(|| Err(Left::Refused("It could not be read.".into())))
    }

    /// A child is read only once it might be removed, and is then judged again by its contents.
    async fn prove(&self, item: &Item) -> Result<Proved, Left> {
        let Some(child) = self.judge(item, None)? else { return Ok(Proved { item: item.clone(), child: None }) };
        let unsaved = |why: &str| Left::Refused(format!("It could not be read, and so could not be put back. {why}"));
        let object = match self.reverter.read_one(&self.target, &child.query()).await {
            Ok(Value::Null) => return Err(unsaved("The provider does not find it.")),
            Ok(object) => object,
            Err(failure) => return Err(unsaved(&self.secrets.hide_in_error(&failure.text))),
        };
        let text_in = |object: &Value| object["policy"].as_str().map(String::from);
        let policy = match child.policy_query() {
            Some(query) => self.reverter.read_one(&self.target, &query).await.map(|read| text_in(&read)).map_err(drop),
            None => Ok(text_in(&object)),
        };
        let read = ChildRead { object, policy };
        self.judge(item, Some(&read))?;
        let schemas = self.scan.schemas_for(self.scan.object(self.request.index));
        let schema = schemas.and_then(|all| all.resource(child.type_name()));
        if let Some(creation) = schema.and_then(|schema| child.creation(&read.object, &schema))
            && let Err(failure) = self.reverter.writer.check(&self.target, &creation).await
        {
            let why = self.secrets.hide_in_error(&hide_values_in(&failure.text, &read.object));
            return Err(Left::Refused(format!("The provider could not put it back afterwards. {why}")));
        }
        Ok(Proved { item: item.clone(), child: Some((child, read.object)) })
    }

    fn reversal(&self, items: Vec<Item>) -> Option<Reversal> {
        let env = &self.reverter.scanner.env;
        let index = self.request.index;
        let differences: Vec<_> = items.iter().flat_map(|item| item.differences.clone()).collect();
        let mut task = task(env, self.scan, index, &differences, self.secrets)?;
        task.makes = self
            .scan
            .compare(env, index, |now| items.iter().flat_map(|item| changes_back(now, item, self.secrets)).collect())?;
        Some(Reversal { index, items, step: None, doubt: None, task })
    }

    /// The provider plans each change, so what it would not do is refused already here.
    async fn check(&self, action: &Action) -> Result<(), String> {
        let accounts = &self.reverter.scanner.reader.accounts;
        let Target { role, region, .. } = &self.target;
        // For a bucket that is gone, the provider would keep trying for minutes.
        if let Action::Create(creation) = action
            && let Some(bucket) = creation.configuration["bucket"].as_str()
            && !accounts.bucket_exists(role.as_deref(), region, bucket).await.map_err(|error| error.to_string())?
        {
            return Err("Its bucket has been deleted too.".into());
        }
        let checked = self.reverter.writer.check(&self.target, action).await;
        checked.map_err(|failure| self.secrets.hide_in_error(&failure.text))
    }

    async fn plan(&self) -> Vec<Reversal> {
        let mut proved = Vec::new();
        let mut left = Vec::new();
        for item in &self.request.items {
            match self.prove(item).await {
                Ok(one) => proved.push(one),
                Err(why) => left.extend(self.reversal(vec![item.clone()]).map(|reversal| reversal.left(why))),
            }
        }
        let mut reversals = Vec::new();
        let all = self.scan.compare(&self.reverter.scanner.env, self.request.index, |now| steps(now, proved));
        for step in all.into_iter().flatten() {
            let Some(reversal) = self.reversal(step.items.clone()) else { continue };
            reversals.push(match self.check(&step.action).await {
                Ok(()) => Reversal { step: Some(step), ..reversal },
                Err(reason) => reversal.left(Left::Refused(reason)),
            });
        }
        reversals.extend(left);
        reversals
    }
}

impl Reversal {
    fn left(mut self, why: Left) -> Self {
        match why {
            Left::Refused(reason) => self.task.end(TaskOutcome::Refused, reason),
            Left::InDoubt(doubt) => {
                self.task.end(TaskOutcome::Refused, &doubt);
                self.task.item = self.items.first().map(|item| item.id.clone());
                self.task.next_steps.clear();
                self.doubt = Some(doubt);
            }
        }
        self
    }
}

/// A reversal whose call was made, with its error.
struct Tried<'a> {
    reversal: &'a mut Reversal,
    error: Option<String>,
}

impl Reverter {
    pub(super) async fn plan(&self, scan: &Scan, request: Request<'_>, secrets: &Secrets) -> Vec<Reversal> {
        let target = self.scanner.reader.target(scan, request.index).filter(|_| !request.items.is_empty());
        let Some((target, origins)) = target.zip(request.origins.by_object.get(&request.index)) else {
            return Vec::new();
        };
        let circumstances = scan.circumstances(&self.scanner.env, request.index);
        Planner { reverter: self, scan, request: &request, target, circumstances, origins, secrets }.plan().await
    }

    /// Null if it does not exist.
    pub(super) async fn read_one(&self, target: &Target, query: &ChildQuery) -> Result<Value, ReadFailure> {
        let found = self.scanner.reader.providers.children(target, query).await?;
        Ok(found.into_iter().flatten().next().unwrap_or_default())
    }

    /// Each just once, and those of one resource in turn. One that a stop keeps from beginning stays planned.
    pub(super) async fn carry_out<'a>(&self, scan: &mut Scan, reversals: &'a mut [Reversal], stop: &StopRequest) {
        let shared = &*scan;
        let turns = &Turns::new(stop);
        let secrets = &scan.secrets();
        let in_turn = async |of_one: &'a mut [Reversal]| {
            let mut tried = Vec::new();
            for reversal in of_one.iter_mut().filter(|reversal| reversal.is_planned()) {
                let target = self.scanner.reader.target(shared, reversal.index);
                let Some((step, target)) = reversal.step.take().zip(target) else { continue };
                let Some(result) = turns.take(self.writer.apply(&target, &step.action)).await else { break };
                tried.push(Tried { reversal, error: result.err().map(|failure| secrets.hide_in_error(&failure.text)) });
            }
            tried
        };
        let edits_a_list =
            |reversal: &Reversal| reversal.step.as_ref().is_some_and(|step| step.take_back.edits_a_list());
        let (lists, others): (Vec<_>, Vec<_>) =
            reversals.chunk_by_mut(|a, b| a.index == b.index).partition(|of_one| of_one.iter().any(edits_a_list));
        let mut tried = Vec::new();
        for resources in [lists, others] {
            tried.extend(
                join_limited(Turns::MOST_AT_A_TIME, resources.into_iter().map(&in_turn)).await.into_iter().flatten(),
            );
        }
        self.prove_done(scan, tried).await;
    }

    /// The cloud says whether each worked: a call can fail and still take effect.
    async fn prove_done(&self, scan: &mut Scan, mut tried: Vec<Tried<'_>>) {
        let env = &self.scanner.env;
        for seconds in LOOKS_AFTER {
            if tried.is_empty() {
                break;
            }
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            let began = env.now();
            let mut indexes: Vec<_> = tried.iter().map(|one| one.reversal.index).collect();
            indexes.dedup();
            self.scanner.read_all(scan, indexes, None).await;
            tried.retain_mut(|Tried { reversal, error }| {
                let read = scan.read(reversal.index).filter(|read| {
                    read.began >= began
                        && !reversal.items.iter().any(|item| read.reading.unread.contains(item.attribute()))
                });
                let remaining = scan.differences(env, reversal.index);
                let remains = reversal.differences().any(|one| one.is_among(&remaining));
                let call = error.as_deref().unwrap_or("The provider made the call.");
                let task = &mut reversal.task;
                match read {
                    Some(read) if !remains && !read.reading.live.is_null() => task.succeed(),
                    Some(_) => task.end(TaskOutcome::Failed, format!("{call} It still differs.")),
                    None => task.end(
                        TaskOutcome::Failed,
                        format!("{call} It could not be read afterwards, so it may be undone."),
                    ),
                }
                task.outcome != TaskOutcome::Done && (seconds == 0 || error.is_none())
            });
        }
    }
}
