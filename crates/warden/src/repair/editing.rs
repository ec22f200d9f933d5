//! Makes `accept`'s edits, and keeps those that a plan proves.

use std::collections::BTreeSet;

use async_trait::async_trait;
use rules::repair::TaskOutcome;
use rules::repair::proof::{Disproof, PlanResult, Planned, first_summary};
use serde_json::Value;
use tfcode::Files;
use tfcode::edit::{Attempt, Edit, Edited, Editor, Request};
use tfcode::roots::Environment;

use super::accept::Accepted;
use crate::Result;

/// The code, and who uses it.
pub struct Repository<'a> {
    pub files: &'a Files<'a>,
    /// The state's.
    pub environment: &'a Environment,
    pub others: &'a [Environment],
}

#[async_trait(?Send)]
pub trait Planner {
    /// Plans the code as it would be with these files, and leaves it as it was.
    async fn plan(&self, files: &[Edited]) -> Result<PlanResult>;
}

/// The edits that stand, and the plan that shows it.
#[derive(Default)]
pub struct ProvedEdits {
    pub files: Vec<Edited>,
    /// `None` if there was none to be had.
    pub plan: Option<Planned>,
}

/// Why some attempts do not stand together.
struct Failure {
    disproof: Disproof,
    /// The requests that the plan points at.
    suspects: BTreeSet<usize>,
}

struct Search<'a> {
    editor: &'a Editor<'a>,
    planner: &'a dyn Planner,
    before: &'a Planned,
    kept: Vec<Attempt>,
    proved: ProvedEdits,
    /// Requests, each with its reason.
    refused: Vec<(usize, String)>,
}

impl Accepted {
    fn editor<'a>(&'a self, repository: &Repository<'a>, may_be_secret: &'a dyn Fn(&Value) -> bool) -> Editor<'a> {
        let Repository { files, environment, others } = *repository;
        Editor { files, environment, others, state: &self.scan.loaded().state, requests: &self.requests, may_be_secret }
    }

    fn refuse(&mut self, request: usize, reason: &str) {
        self.tasks[self.task_of[request]].end(TaskOutcome::Refused, reason);
    }

    fn open_attempts(&self) -> Vec<Attempt> {
        let open = (0..self.requests.len()).filter(|request| self.tasks[self.task_of[*request]].reason.is_none());
        open.map(|request| Attempt { request, is_second_way: false }).collect()
    }

    /// The edits, as far as tfwarden's own reading of the code can judge them.
    pub fn edit(&mut self, repository: &Repository) -> Vec<Edited> {
        let attempts = self.open_attempts();
        if attempts.is_empty() {
            return Vec::new();
        }
        let edits = self.editor(repository, &|value| self.secrets.may_be_in("", value)).edit(&attempts);
        for (attempt, outcome) in attempts.iter().zip(edits.outcomes) {
            outcome.unwrap_or_else(|refusal| self.refuse(attempt.request, &refusal.to_string()));
        }
        edits.files
    }

    /// To follow `edit`. It tries all at once, and looks for the culprits only if that fails.
    pub async fn prove(&mut self, repository: &Repository<'_>, planner: &dyn Planner) -> Result<ProvedEdits> {
        let before = match planner.plan(&[]).await? {
            Ok(before) => before,
            Err(errors) => {
                let reason = Disproof::NoPlan(self.secrets.hide_in_error(&first_summary(&errors))).to_string();
                self.open_attempts().iter().for_each(|attempt| self.refuse(attempt.request, &reason));
                return Ok(ProvedEdits::default());
            }
        };
        for attempt in self.open_attempts() {
            if before.has_an_unapplied_edit(&self.requests[attempt.request]) {
                self.refuse(attempt.request, &Disproof::Unapplied.to_string());
            }
        }
        let may_be_secret = |value: &Value| self.secrets.may_be_in("", value);
        let editor = self.editor(repository, &may_be_secret);
        let mut search = Search {
            editor: &editor,
            planner,
            before: &before,
            kept: Vec::new(),
            proved: ProvedEdits::default(),
            refused: Vec::new(),
        };
        let mut groups = vec![self.open_attempts()];
        while let Some(group) = groups.pop() {
            groups.extend(search.take(group, &|text| self.secrets.hide_in_error(text)).await?);
        }
        let Search { proved, refused, .. } = search;
        refused.iter().for_each(|(request, reason)| self.refuse(*request, reason));
        let plan = proved.plan.unwrap_or(before);
        for task in self.tasks.iter_mut().chain(&mut self.left) {
            let names = task.changes.iter().map(|change| change.path.split(['.', '[']).next().unwrap_or_default());
            task.next_apply_undoes = Some(names.into_iter().any(|name| plan.undoes(&task.address, name)));
        }
        Ok(ProvedEdits { files: proved.files, plan: Some(plan) })
    }
}

impl Search<'_> {
    fn request(&self, attempt: &Attempt) -> &Request {
        &self.editor.requests[attempt.request]
    }

    /// Keeps the group if it stands. If not, it returns the groups to try in its place.
    async fn take(&mut self, mut group: Vec<Attempt>, hide: &dyn Fn(&str) -> String) -> Result<Vec<Vec<Attempt>>> {
        let edits = self.editor.edit(&[&self.kept[..], &group].concat());
        for (attempt, outcome) in group.clone().iter().zip(&edits.outcomes[self.kept.len()..]) {
            if let Err(refusal) = outcome {
                self.refused.push((attempt.request, refusal.to_string()));
                group.retain(|other| other != attempt);
            }
        }
        if group.is_empty() {
            return Ok(Vec::new());
        }
        let planned = if edits.files.is_empty() { None } else { Some(self.planner.plan(&edits.files).await?) };
        let failure = match planned.as_ref().map_or(Ok(self.before), Result::as_ref) {
            Ok(plan) => self.judge(plan, &group),
            Err(errors) => {
                let addresses: Vec<_> = errors.iter().filter_map(|error| error.address.as_deref()).collect();
                Some(Failure {
                    disproof: Disproof::Fails(hide(&first_summary(errors))),
                    suspects: self.at(&addresses, &group),
                })
            }
        };
        let Some(failure) = failure else {
            self.kept.extend(group);
            self.proved = ProvedEdits { files: edits.files, plan: planned.and_then(Result::ok) };
            return Ok(Vec::new());
        };
        Ok(self.instead_of(group, &failure))
    }

    fn at(&self, addresses: &[&str], group: &[Attempt]) -> BTreeSet<usize> {
        let is_named = |attempt: &&Attempt| {
            let request = self.request(attempt);
            match &request.edit {
                Edit::Update(_) => addresses.contains(&request.address.to_string().as_str()),
                Edit::Add(new) => addresses.iter().any(|address| address.contains(&format!("{}.", new.type_name))),
            }
        };
        group.iter().filter(is_named).map(|attempt| attempt.request).collect()
    }

    fn judge(&self, plan: &Planned, group: &[Attempt]) -> Option<Failure> {
        let new = plan.new_changes(self.before);
        if !new.is_empty() {
            return Some(Failure {
                disproof: Disproof::NewChange(new[..new.len().min(3)].join(", ")),
                suspects: self.at(&new, group),
            });
        }
        let remaining = self.kept.iter().chain(group).filter(|attempt| !plan.has_taken_in(self.request(attempt)));
        let suspects: BTreeSet<_> = remaining.map(|attempt| attempt.request).collect();
        (!suspects.is_empty()).then_some(Failure { disproof: Disproof::DriftRemains, suspects })
    }

    /// The last is tried first. One resource's attributes may stand only together, so they are parted last.
    fn instead_of(&mut self, group: Vec<Attempt>, failure: &Failure) -> Vec<Vec<Attempt>> {
        let unit = |attempt: &Attempt| {
            let request = self.request(attempt);
            (request.address.to_string(), matches!(request.edit, Edit::Add(_)).then_some(attempt.request))
        };
        let units: BTreeSet<_> = group.iter().map(unit).collect();
        if units.len() > 1 {
            let mut apart: BTreeSet<_> =
                group.iter().filter(|one| failure.suspects.contains(&one.request)).map(unit).collect();
            if apart.is_empty() || apart.len() == units.len() {
                apart = units.iter().take(units.len() / 2).cloned().collect();
            }
            let (first, second) = group.iter().partition(|one| apart.contains(&unit(one)));
            return vec![first, second];
        } else if !group[0].is_second_way {
            return vec![group.iter().map(|one| Attempt { is_second_way: true, ..*one }).collect()];
        }
        if group.len() > 1 {
            return group.into_iter().map(|one| vec![Attempt { is_second_way: false, ..one }]).collect();
        }
        self.refused.push((group[0].request, failure.disproof.to_string()));
        Vec::new()
    }
}
