//! The functions' part in a drill. Each judges what was staged with its usual code and role, and alerts it as a notice,
//! which is never open.

use rules::config::StateSettings;
use rules::drill::Staged;
use rules::finding::{Found, Nature, Seen};
use rules::lock::{History, Policy, pair};
use rules::{Finding, Kind, Location, Severity, Span};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::drift::{Knowledge, scan_here};
use crate::findings::Findings;
use crate::outbox::Batch;
use crate::versions::history;
use crate::worker::{Worker, try_every_role};
use crate::{Env, Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub(super) id: String,
    pub(super) bucket: Location,
    pub(super) task: Task,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Task {
    BadWrite,
    StaleLock,
    Drift,
    Roles,
    Message { from: String },
}

/// A failure is an answer too. As the function's own error it would count towards an alarm.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub problem: Option<String>,
    pub roles: usize,
    pub broken_roles: Vec<Finding>,
}

impl Request {
    pub fn read(payload: &Value) -> Option<Self> {
        Request::deserialize(&payload["drill"]).ok()
    }

    pub(super) fn payload(&self) -> Value {
        json!({"drill": self})
    }

    fn staged(&self, env: &Env) -> Result<Staged> {
        match env.config.buckets().any(|bucket| *bucket == self.bucket) {
            true => Ok(Staged::new(&self.id, &self.bucket)),
            false => Err(Error::Invalid(format!("its configuration does not have {}", self.bucket))),
        }
    }
}

fn reply(result: Result<Answer>) -> Value {
    json!(result.unwrap_or_else(|error| Answer { problem: Some(error.to_string()), ..Answer::default() }))
}

/// For `state-check` and `lock-reaper`.
pub async fn answer(env: &Env, findings: &Findings, request: &Request) -> Value {
    let act = async {
        let staged = request.staged(env)?;
        match &request.task {
            Task::BadWrite => judge_write(env, findings, &staged.bad_write).await,
            Task::StaleLock => judge_lock(env, findings, &staged.locked).await,
            Task::Message { from } => {
                let text = format!("{from} ran a drill ({}), to see that alerts arrive. Nothing is wrong.", staged.id);
                let finding = Finding::setup(Kind::TestAlert, &staged.message.to_string(), &staged.id, text);
                alert(env, findings, &staged.message, Kind::TestAlert, vec![finding]).await
            }
            Task::Drift | Task::Roles => Err(Error::Invalid("that task is the scanner's".into())),
        }
    };
    reply(act.await.map(|()| Answer::default()))
}

pub async fn answer_as_scanner(worker: &Worker, request: &Request) -> Value {
    let act = async {
        if let Task::Roles = request.task {
            let tried = try_every_role(worker).await?;
            return Ok(Answer { problem: None, roles: tried.summary.checked, broken_roles: tried.findings });
        }
        let state = request.staged(&worker.env)?.drifted;
        let scan = scan_here(&worker.scanner, &[(state.clone(), None)], Knowledge::default(), false).await?;
        alert(&worker.env, &worker.findings, &state, Kind::DriftChanged, scan.report.findings)
            .await
            .map(|()| Answer::default())
    };
    reply(act.await)
}

/// Takes any write's event, and acts only on a drill's bad write. A failure is for the drill to report, by asking again.
pub async fn judge_event(env: &Env, findings: &Findings, written: &Location) {
    if env.config.buckets().any(|bucket| Staged::new("", bucket).bad_write == *written)
        && let Err(error) = judge_write(env, findings, written).await
    {
        tracing::info!(%error, "a drill's write raised no alert");
    }
}

async fn judge_write(env: &Env, findings: &Findings, state: &Location) -> Result<()> {
    let newest = history(env, state, 1).await?.into_iter().flat_map(|row| row.findings).collect();
    alert(env, findings, state, Kind::StateCorrupt, newest).await
}

/// The lock is judged as it would be two hours on, by the default limits, which never release it.
async fn judge_lock(env: &Env, findings: &Findings, state: &Location) -> Result<()> {
    let parts = env.backend(state).await?.locks.survey(&state.key).await?.parts;
    let (later, settings, history) = (Span::hours(2).after(env.now()), StateSettings::default(), History::default());
    let warnings = pair(state, parts, |_| None).into_iter().filter_map(|lock| {
        let policy = Policy::standing(&settings, env.config.locks.notice, &lock);
        lock.warning(lock.judge(policy, history, later), &settings, history, later)
    });
    alert(env, findings, state, Kind::LockStale, warnings.collect()).await
}

async fn alert(env: &Env, findings: &Findings, state: &Location, expected: Kind, found: Vec<Finding>) -> Result<()> {
    let Some(finding) = found.iter().find(|finding| finding.kind == expected) else {
        let instead = found.first().map_or("nothing", |other| &other.message);
        return Err(Error::Invalid(format!("it should have found {expected} in {state}, and found: {instead}")));
    };
    let notice = Finding { severity: Severity::Info, next_steps: Vec::new(), ..finding.clone() };
    let batch = Batch::new(format!("drill {}", notice.id));
    let seen = Seen::only(notice.check(), vec![Found::once(Nature::Notice, notice, env.now())]);
    findings.observe(state, &seen, &batch).await?;
    findings.outbox.send(&batch).await
}
