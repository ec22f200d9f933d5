//! Takes requests in, one small change at a time, each at the narrowest place that serves only what drifted.

use std::collections::HashMap;

use serde_json::{Value, json};
use tfstate::value::{is_zero, strings};
use tfstate::{Address, State, Type};

use super::default_tags::DefaultTags;
use super::draft::{Draft, Setting};
use super::others::Others;
use super::references::{References, is_an_id};
use super::refusal::{Chain, Refusal};
use super::request::{Attempt, Edit, Request, Update};
use crate::disk::Files;
use crate::eval::{Evaluator, Step, Stored, Val};
use crate::file::{Line, is_hcl};
use crate::roots::Environment;
use crate::trace::{Action, Candidate, Change, Traced, Tracer, Unapplied, Wanted};
use crate::writing::layout::realigned;

/// Small changes for one attribute.
const MAX_CHANGES: usize = 500;

pub struct Edited {
    pub path: String,
    /// `None` for a new file.
    pub before: Option<String>,
    pub after: String,
}

pub struct Edits {
    /// One for each attempt.
    pub outcomes: Vec<Result<(), Refusal>>,
    pub files: Vec<Edited>,
}

pub struct Editor<'a> {
    pub files: &'a Files<'a>,
    /// The one that the state belongs to.
    pub environment: &'a Environment,
    pub others: &'a [Environment],
    pub state: &'a State,
    pub requests: &'a [Request],
    pub may_be_secret: &'a dyn Fn(&Value) -> bool,
}

impl<'a> Editor<'a> {
    /// Each attempt is made whole or not at all. It writes no file.
    pub fn edit(&self, attempts: &[Attempt]) -> Edits {
        let mut drift = HashMap::new();
        for request in self.requests {
            let Edit::Update(update) = &request.edit else { continue };
            for one in update.twins.iter().chain([update]) {
                drift.insert(
                    (request.address.to_string(), one.attribute.clone()),
                    (one, request.schema.root.member(&one.attribute)),
                );
            }
        }
        let others = Others::new(self.files, self.others);
        let setting = Setting {
            environment: self.environment,
            stored: Stored::of(self.state),
            others,
            default_tags: DefaultTags::of(self.state),
            drift,
        };
        let mut draft = match Draft::new(&setting, self.files.clone()) {
            Ok(draft) => draft,
            Err(refusal) => return Edits { outcomes: vec![Err(refusal); attempts.len()], files: Vec::new() },
        };
        let references = References::of(self.state);
        let job = |attempt: &Attempt| Job {
            editor: self,
            request: &self.requests[attempt.request],
            references: &references,
            is_second_way: attempt.is_second_way,
        };
        if let Some(next) = all_at_once(&draft, &attempts.iter().map(job).collect::<Vec<_>>()) {
            draft = next;
        }
        let mut outcomes = Vec::new();
        for attempt in attempts {
            let job = job(attempt);
            let next = match &job.request.edit {
                Edit::Update(Update { twins, .. }) if attempt.is_second_way && !twins.is_empty() => {
                    let one_more =
                        |so_far: Option<_>, twin| Ok(job.update(so_far.as_ref().unwrap_or(&draft), twin)?.or(so_far));
                    twins.iter().try_fold(None, one_more)
                }
                Edit::Update(update) => job.update(&draft, update),
                Edit::Add(new) => job.add(&draft, new),
            };
            outcomes.push(next.map(|next| next.into_iter().for_each(|next| draft = next)));
        }
        let edited = |(path, text): (String, String)| {
            let before = self.files.file(&path).map(|file| file.text.clone());
            let after = if is_hcl(&path) { realigned(before.as_deref().unwrap_or_default(), &text) } else { text };
            (before.as_ref() != Some(&after)).then_some(Edited { path, before, after })
        };
        Edits { outcomes, files: draft.files.edits().into_iter().filter_map(edited).collect() }
    }
}

/// The work on one request.
pub(super) struct Job<'a> {
    pub editor: &'a Editor<'a>,
    pub request: &'a Request,
    pub references: &'a References<'a>,
    pub is_second_way: bool,
}

/// Each check works out all the code again. So the jobs that need one change first try their best candidates together.
fn all_at_once<'d>(draft: &Draft<'d>, jobs: &[Job]) -> Option<Draft<'d>> {
    let evaluator = draft.tracing();
    let mut all = Candidate::default();
    let mut taking_part = Vec::new();
    for job in jobs {
        let Some([change]) = &job.changes_left(draft).and_then(|left| <[Change; 1]>::try_from(left).ok()) else {
            continue;
        };
        let traced = job.traceable(draft, &evaluator).map(|value| job.trace(&value, change));
        if let Some(best) =
            traced.and_then(|traced| traced.candidates.into_iter().next()).filter(|best| !all.clashes_with(best))
        {
            all = all.and(&best);
            taking_part.push(job);
        }
    }
    let are_made =
        |next: &Draft| taking_part.iter().all(|job| job.changes_left(next).is_some_and(|left| left.is_empty()));
    let traced = Traced { candidates: vec![all], dead_ends: Vec::new() };
    (taking_part.len() > 1).then(|| draft.with_one_of(traced, are_made, |_, _| false).ok())?
}

/// The name of a resource's block within its module.
pub(super) fn block_name(address: &Address) -> String {
    format!("{}.{}", address.resource.type_name, address.resource.name)
}

/// Positions shift as items come and go, so they are left out.
fn is_alike(a: &Change, b: &Change) -> bool {
    let names = |change: &Change| {
        change.path.iter().filter(|step| !matches!(step, Step::Index(_))).cloned().collect::<Vec<_>>()
    };
    a.action == b.action && names(a) == names(b)
}

impl Job<'_> {
    pub(super) fn trace<'t>(&self, value: &Val, change: &Change<'t>) -> Traced<'t> {
        let may_copy = |value: &Value| !(self.editor.may_be_secret)(value) && !strings(value).into_iter().any(is_an_id);
        let reference = |module: &str, id: &str| self.references.to(id, module, &self.request.address);
        Tracer::new(&may_copy, &reference).trace(value, change)
    }

    pub(super) fn line(&self, draft: &Draft) -> Option<Line> {
        let (_, call, layers) = draft.loaded.code.find(&self.request.address.resource.config_address())?;
        Some(call.fetched_for.clone().unwrap_or_else(|| layers.first().line()))
    }

    /// The resource's arguments, with all that tracing needs.
    fn traceable(&self, draft: &Draft, evaluator: &Evaluator) -> Option<Val> {
        let address = &self.request.address;
        let module = evaluator.root().instance_at(&address.resource.module)?;
        let arguments = module.arguments_of(&block_name(address), address.key.as_ref())?;
        Some(draft.setting.default_tags.added_to(&address.to_string(), &arguments, &draft.default_tags))
    }

    /// What the first way has still to change. `None` where it is not an update that can be made.
    fn changes_left(&self, draft: &Draft) -> Option<Vec<Change<'_>>> {
        let (Edit::Update(update), false) = (&self.request.edit, self.is_second_way) else { return None };
        let [before, after] = [&update.before, &update.after].map(|side| json!({&update.attribute: side}));
        let wanted = Wanted { before: &before, after: &after, ty: &self.request.schema.root };
        wanted.changes(draft.snapshot.get(&self.request.address.to_string())?).ok()
    }

    /// `None` if the code has it already.
    fn update<'d>(&self, first: &Draft<'d>, update: &Update) -> Result<Option<Draft<'d>>, Refusal> {
        let name = self.request.address.to_string();
        let at = self.line(first).ok_or(Refusal::NoBlock)?;
        let after = if self.is_second_way && is_zero(&update.after) { &Value::Null } else { &update.after };
        let [before, after] = [&update.before, after].map(|side| json!({&update.attribute: side}));
        let wanted = Wanted { before: &before, after: &after, ty: &self.request.schema.root };

        let mut edited = None::<Draft>;
        for _ in 0..MAX_CHANGES {
            let draft = edited.as_ref().unwrap_or(first);
            let left = wanted.changes(draft.snapshot.get(&name).ok_or(Refusal::NoBlock)?);
            if left.as_ref().is_ok_and(Vec::is_empty) {
                return Ok(edited);
            }
            let evaluator = draft.tracing();
            let value = self.traceable(draft, &evaluator).ok_or(Refusal::NoBlock)?;
            let left =
                left.map_err(|Unapplied(path)| Refusal::Unapplied(self.place_of(&value, path).unwrap_or(at.clone())))?;
            let count = |all: &[Change]| all.iter().filter(|other| is_alike(other, &left[0])).count();
            let is_made = |next: &Draft| {
                next.snapshot
                    .get(&name)
                    .is_some_and(|new| wanted.changes(new).is_ok_and(|still| count(&still) < count(&left)))
            };
            let next = draft.with_one_of(self.trace(&value, &left[0]), is_made, |_, _| false);
            drop(evaluator);
            edited = Some(next.map_err(|refusal| {
                refusal.unwrap_or(Refusal::Expression { chain: Chain::default(), at: at.clone() })
            })?);
        }
        Err(Refusal::Expression { chain: Chain::default(), at })
    }

    /// The line that gives this part its value.
    fn place_of(&self, value: &Val, path: Vec<Step>) -> Option<Line> {
        let change = Change { path, ..Change::whole(Action::Set(0.into()), &Type::Dynamic) };
        self.trace(value, &change).candidates.into_iter().min_by_key(|one| one.rank.is_roundabout).map(|one| one.at)
    }
}
