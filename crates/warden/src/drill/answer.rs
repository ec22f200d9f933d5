//! The functions' part in a drill. Each judges what was staged with its usual code and role, and alerts it as a notice,
//! which is never open.

use rules::config::StateSettings;
use rules::drill::{Staged, TypeRead};
use rules::finding::{Check, Seen};
use rules::lock::{History, Policy, pair};
use rules::{Finding, Kind, Location, Severity, Span};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::wide::{accounts_in, read_one_of_each};
use crate::drift::{Input, scan_here};
use crate::findings::Findings;
use crate::findings::outbox::Batch;
use crate::versions::{Hint, MoveSearch, history};
use crate::worker::{Worker, try_every_role};
use crate::{Deployed, Env, Error, MaybeDeployed, Result};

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
    Accounts,
    Types,
    Message { from: String },
}

/// A failure is an answer too. As the function's own error it would count towards an alarm.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub problem: Option<String>,
    pub roles: usize,
    pub broken_roles: Vec<Finding>,
    #[serde(default)]
    pub accounts: Vec<String>,
    #[serde(default)]
    pub types: Vec<TypeRead>,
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
            Task::BadWrite => judge_write(env, findings, &staged.bad_write, None).await,
            Task::StaleLock => judge_lock(env, findings, &staged.locked).await,
            Task::Message { from } => {
                alert(env, findings, &staged.message, Kind::TestAlert, vec![staged.test_alert(from)]).await
            }
            Task::Drift | Task::Roles | Task::Accounts | Task::Types => {
                Err(Error::Invalid("that task is the scanner's".into()))
            }
        }
    };
    reply(act.await.map(|()| Answer::default()))
}

pub async fn answer_as_scanner(worker: &Worker, request: &Request) -> Value {
    let act = async {
        match request.task {
            Task::Roles => {
                let tried = try_every_role(worker).await?;
                return Ok(Answer { roles: tried.summary.checked, broken_roles: tried.findings, ..Answer::default() });
            }
            Task::Accounts => {
                let accounts = accounts_in(&*worker.index.states().await?).into_iter().collect();
                return Ok(Answer { accounts, ..Answer::default() });
            }
            Task::Types => {
                let states = worker.index.listed_since(worker.deployed.env.now()).await?;
                return Ok(Answer { types: read_one_of_each(worker, &states).await?, ..Answer::default() });
            }
            _ => {}
        }
        let Deployed { env, findings, .. } = &worker.deployed;
        let state = request.staged(env)?.drifted;
        let input = Input::from(state.clone());
        let scan = scan_here(&worker.scanner, &MaybeDeployed::None, &[input], None, false).await?;
        alert(env, findings, &state, Kind::DriftChanged, scan.report.findings).await.map(|()| Answer::default())
    };
    reply(act.await)
}

/// Takes any write's event, and acts only on a drill's bad write. A failure is for the drill to report, by asking again.
pub async fn judge_event(env: &Env, findings: &Findings, written: &Location, event: &Hint) {
    if env.config.buckets().any(|bucket| Staged::new("", bucket).bad_write == *written)
        && let Err(error) = judge_write(env, findings, written, Some(event)).await
    {
        tracing::info!(%error, "a drill's write raised no alert");
    }
}

/// An event counts only for its own version. A late one from an earlier drill proves nothing about this one's write.
async fn judge_write(env: &Env, findings: &Findings, state: &Location, event: Option<&Hint>) -> Result<()> {
    let versions = env.backend(state).await?.states.versions(&state.key, &[], 1).await?;
    let announced = versions.first().filter(|newest| event.is_none_or(|event| event.is_about(newest)));
    let rows = history(env, MoveSearch::StateCheck(&MaybeDeployed::None), state, 1).await?;
    let judged = rows.into_iter().filter(|row| announced.is_some_and(|version| version.id == row.version));
    alert(env, findings, state, Kind::StateCorrupt, judged.flat_map(|row| row.findings).collect()).await
}

/// The lock is judged as it would be two hours on, by the default limits, which never release it.
async fn judge_lock(env: &Env, findings: &Findings, state: &Location) -> Result<()> {
    let parts = env.backend(state).await?.locks.survey(&state.key).await?.parts;
    let later = Span::hours(2).after(env.now());
    let settings = StateSettings::default();
    let history = History::default();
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
    let check = match expected {
        Kind::StateCorrupt => Check::Version,
        Kind::LockStale => Check::Lock,
        Kind::DriftChanged => Check::Drift,
        _ => Check::Setup,
    };
    findings.observe(state, &Seen::notice(check, notice, env.now()), &batch).await?;
    findings.outbox.send(&batch).await
}
