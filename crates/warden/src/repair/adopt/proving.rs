//! What `adopt` would write, and the plans that prove it.

use std::collections::BTreeMap;

use rules::mask::Secrets;
use rules::repair::adopt::Left;
use rules::repair::proof::first_summary;
use rules::repair::{Task, TaskOutcome};
use rules::steps::{NextStep, import_block};
use tfcode::edit::{AdoptedBlock, Edited, adopted_file};

use crate::Result;
use crate::repair::editing::{Planner, ProvedEdits, Repository};

/// It holds secrets, so it has no `Debug`.
#[derive(Default)]
pub struct Adopted {
    pub tasks: Vec<Task>,
    /// What an ordinary apply creates.
    pub left: Vec<Task>,
    /// The values of the new variables, by name.
    pub variables: BTreeMap<String, String>,
    pub secrets: Secrets,
    pub(super) blocks: Vec<Block>,
    /// Holds in this environment alone.
    pub(super) condition: Option<String>,
}

pub(super) struct Block {
    pub block: AdoptedBlock,
    /// The position of its task.
    pub task: usize,
    /// The addresses of the new blocks that its code refers to.
    pub needs: Vec<String>,
}

impl Adopted {
    pub(super) fn leave(&mut self, address: &str, why: &Left) {
        let mut task = Task::at(address.into());
        task.end(TaskOutcome::Refused, why);
        if why.is_for_an_apply() { &mut self.left } else { &mut self.tasks }.push(task);
    }

    pub(super) fn add(&mut self, block: AdoptedBlock, needs: Vec<String>) {
        let id = Some(self.secrets.hide_in_text(&block.id));
        self.tasks.push(Task { id, ..Task::at(block.address.clone()) });
        self.blocks.push(Block { block, task: self.tasks.len() - 1, needs });
    }

    fn standing(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|one| self.tasks[one.task].reason.is_none())
    }

    pub fn files(&self, Repository { files, environment, .. }: &Repository) -> Vec<Edited> {
        let blocks: Vec<_> = self.standing().map(|one| &one.block).collect();
        adopted_file(files, &environment.directory, &blocks, self.condition.as_deref()).into_iter().collect()
    }

    /// Takes out each import that a plan does not bear out, until one bears out all that are left.
    pub async fn prove(&mut self, repository: &Repository<'_>, planner: &dyn Planner) -> Result<ProvedEdits> {
        loop {
            let files = self.files(repository);
            if files.is_empty() {
                return Ok(ProvedEdits::default());
            }
            let planned = planner.plan(&files).await?;
            let verdict = |one: &Block| match &planned {
                Ok(plan) => plan.only_imports(&one.block.address).err(),
                Err(errors) => {
                    let is_at = |one: &Block, address: &Option<String>| address.as_ref() == Some(&one.block.address);
                    let own: Vec<_> = errors.iter().filter(|error| is_at(one, &error.address)).cloned().collect();
                    let is_about_none =
                        !errors.iter().any(|error| self.standing().any(|any| is_at(any, &error.address)));
                    let summary = first_summary(if own.is_empty() { errors } else { &own });
                    (!own.is_empty() || is_about_none).then(|| Left::PlanFails(self.secrets.hide_in_error(&summary)))
                }
            };
            let disproved: Vec<_> = self.standing().filter_map(|one| Some((one.task, verdict(one)?))).collect();
            if disproved.is_empty() {
                return Ok(ProvedEdits { files, plan: planned.ok() });
            }
            disproved.iter().for_each(|(task, why)| self.refuse(*task, why));
        }
    }

    fn refuse(&mut self, position: usize, why: &Left) {
        let is_declared = self.blocks.iter().any(|one| one.task == position && one.block.code.is_none());
        let task = &mut self.tasks[position];
        task.end(TaskOutcome::Refused, why);
        if let (Left::Differs(_), Some(id), true) = (why, &task.id, is_declared) {
            let purpose = "To import it all the same, add this to the code, and run adopt again for what depends on it";
            task.next_steps = vec![NextStep::code(purpose, import_block(&task.address, id))];
        }
        let address = task.address.clone();
        let dependants: Vec<_> =
            self.standing().filter(|one| one.needs.contains(&address)).map(|one| one.task).collect();
        dependants.into_iter().for_each(|task| self.refuse(task, &Left::ParentLeft));
    }
}
