//! Plans what is put back, has the provider do it, and reads again to prove it.

use std::sync::Arc;
use std::time::Duration;

use rules::drift::Classified;
use rules::mask::Secrets;
use rules::repair::{Action, Asked, Doubts, Refusal, RevertStep, Task, TaskOutcome, steps};

use super::selection::task;
use crate::drift::{Scan, Scanner};
use crate::join_limited;
use crate::ports::ProviderWriter;

/// AWS is eventually consistent, so a change may take this many seconds to show.
const LOOKS_AFTER: [u64; 4] = [0, 1, 3, 8];
/// As in Terraform.
const AT_A_TIME: usize = 10;

pub struct Reverter {
    pub scanner: Scanner,
    pub writer: Arc<dyn ProviderWriter>,
}

/// Some differences of one object, to be put back.
pub(super) struct Request<'a> {
    pub index: usize,
    pub differences: Vec<Classified>,
    pub asked: Asked,
    pub doubts: Doubts<'a>,
}

pub(super) struct Reversal {
    pub index: usize,
    pub differences: Vec<Classified>,
    action: Option<Action>,
    pub task: Task,
}

impl Reversal {
    pub fn is_planned(&self) -> bool {
        self.task.outcome == TaskOutcome::Planned
    }
}

impl Reverter {
    /// The provider plans each update, so what it would not do is refused already here.
    pub(super) async fn plan(&self, scan: &Scan, request: Request<'_>, secrets: &Secrets) -> Vec<Reversal> {
        let Request { index, differences, asked, doubts } = request;
        let env = &self.scanner.env;
        let mut reversals = Vec::new();
        let all = scan.compare(env, index, |now| steps(&scan.context(env), now, differences, asked, &doubts));
        for RevertStep { differences, action } in all.into_iter().flatten() {
            let Some(mut task) = task(env, scan, index, &differences, secrets) else { continue };
            match (&action, self.scanner.reader.target(scan, index)) {
                (Err(refusal), _) => task.end(TaskOutcome::Refused, refusal),
                (Ok(action), Some(target)) => {
                    if let Err(failure) = self.writer.check(&target, scan.object(index), action).await {
                        task.end(TaskOutcome::Refused, secrets.hide_in_error(&failure.text));
                    }
                }
                (Ok(_), None) => task.end(TaskOutcome::Refused, Refusal::NotAllowed),
            }
            reversals.push(Reversal { index, differences, action: action.ok(), task });
        }
        reversals
    }

    /// Each just once, and those of one resource in turn. The cloud says whether it worked: a call can fail and still
    /// take effect.
    pub(super) async fn carry_out(&self, scan: &mut Scan, reversals: &mut [Reversal], secrets: &Secrets) {
        let env = &self.scanner.env;
        let shared = &*scan;
        let of_resources = reversals.chunk_by_mut(|a, b| a.index == b.index).map(|of_one| async move {
            let mut tried = Vec::new();
            for reversal in of_one.iter_mut().filter(|reversal| reversal.is_planned()) {
                let target = self.scanner.reader.target(shared, reversal.index);
                let Some((action, target)) = reversal.action.take().zip(target) else { continue };
                let result = self.writer.apply(&target, shared.object(reversal.index), &action).await;
                tried.push((reversal, result.err().map(|failure| secrets.hide_in_error(&failure.text))));
            }
            tried
        });
        let mut tried: Vec<_> = join_limited(AT_A_TIME, of_resources).await.into_iter().flatten().collect();
        for seconds in LOOKS_AFTER {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            let began = env.now();
            let mut indexes: Vec<_> = tried.iter().map(|(reversal, _)| reversal.index).collect();
            indexes.dedup();
            self.scanner.read_all(scan, indexes, None).await;
            tried.retain_mut(|(Reversal { index, differences, task, .. }, error)| {
                let was_read = scan.read(*index).is_some_and(|read| {
                    read.began >= began
                        && !read.reading.live.is_null()
                        && !differences.iter().any(|one| read.reading.unread.contains(one.attribute()))
                });
                let remaining = scan.differences(env, *index);
                let remains = differences.iter().any(|one| one.is_among(&remaining));
                match (was_read, remains, &*error) {
                    (true, false, _) => task.succeed(),
                    (true, true, Some(error)) => task.end(TaskOutcome::Failed, error),
                    (true, true, None) => {
                        task.end(TaskOutcome::Failed, "The provider made the call, and it still differs.")
                    }
                    (false, _, error) => {
                        let error = error.as_deref().unwrap_or("The provider made the call.");
                        task.end(
                            TaskOutcome::Failed,
                            format!("{error} It could not be read afterwards, so it may be undone."),
                        )
                    }
                }
                task.outcome != TaskOutcome::Done && (seconds == 0 || error.is_none())
            });
            if tried.is_empty() {
                break;
            }
        }
    }
}
