//! No alert is lost, and none nags.
//!
//! A row comes here in the same transaction as its finding's record. A sender claims all the rows of one alert in
//! another, publishes, and deletes them. Only a crash or a lost reply between those two repeats an alert, and then with
//! the same id and the same findings.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use rules::alert::Alert;
use rules::alert::grouping::{FirstScan, Group, MAX_FINDINGS, Waiting, due, in_turn, split};
use rules::alert::summary::ScanSummary;
use rules::finding::FindingRecord;
use rules::{Finding, Span, Status, short_hash};

use super::text_topic;
use crate::ports::{Expect, Topic, Write};
use crate::store::{Delay, Done, OutboxItem, Store, Stored, delete, put, unchanged};
use crate::{Env, Result, first_error, join_limited};

const CLAIM: Span = Span::minutes(2);
/// With the five minutes between the reaper's runs, a run's findings go out within 15.
const WAIT_FOR_RUN: Span = Span::minutes(10);
/// What is left after this many rounds waits for the next sender.
const ROUNDS: usize = 6;

type Row = Stored<OutboxItem>;

/// Findings that should go out together.
#[derive(Clone, Debug)]
pub struct Batch {
    name: String,
    wait: Span,
    first_scan: FirstScan,
}

impl Batch {
    /// For a job that sends what it found before it ends.
    pub fn new(name: impl Into<String>) -> Self {
        Batch { name: name.into(), wait: CLAIM, first_scan: FirstScan::No }
    }

    /// For a run, whose findings wait for its last worker.
    pub fn of_run(id: &str, first_scan: FirstScan) -> Self {
        Batch { name: id.into(), wait: WAIT_FOR_RUN, first_scan }
    }

    fn row(&self, now: Timestamp) -> OutboxItem {
        let delay = Delay {
            batch: self.name.clone(),
            until: self.wait.after(now),
            first_scan: self.first_scan,
            in_summary: false,
        };
        OutboxItem { finding: None, summary: None, delay, alert: None, claimed_until: None, order: (now, 0, 0) }
    }
}

#[derive(Clone)]
pub struct Outbox {
    env: Env,
    store: Store,
    topic: Arc<dyn Topic>,
}

/// One alert that is ready to be claimed.
struct Draft<'a> {
    id: String,
    in_summary: bool,
    rows: Vec<&'a Row>,
}

impl Outbox {
    pub(crate) fn new(env: Env, store: Store, topic: Arc<dyn Topic>) -> Self {
        Outbox { env, store, topic }
    }

    /// Commits `writes`, and with them a row for the record's latest alert.
    pub(crate) async fn commit_with(
        &self,
        writes: Vec<Write>,
        record: &FindingRecord,
        alert: &Finding,
        batch: &Batch,
    ) -> Result<bool> {
        let now = self.env.now();
        let number = record.alerts.map_or(1, |alerts| alerts.count);
        // An alert's id comes from its rows' keys, so each alert about one episode needs a key of its own.
        let suffix = if number > 1 && alert.status != Status::Resolved { format!("#{number}") } else { String::new() };
        let key = format!("{}#{}{suffix}", record.episode_key(), alert.status);
        let item = OutboxItem { finding: Some(alert.clone()), order: (now, record.episode, number), ..batch.row(now) };
        // The record's own condition is what keeps an alert from being queued twice.
        let row = put(&key, &item, Expect::Anything)?.0;
        self.store.commit(writes.into_iter().chain([row]).collect()).await
    }

    /// Once for each batch, however often its last job runs.
    pub(crate) async fn add_summary(&self, summary: ScanSummary, batch: &Batch) -> Result<()> {
        let now = self.env.now();
        let key = format!("summary#{}", batch.name);
        let once = Done { at: now, summary: summary.resources, findings: Vec::new() };
        let row = OutboxItem { summary: Some(summary), ..batch.row(now) };
        self.store.commit(vec![put(&key, &once, Expect::Absent)?.0, put(&key, &row, Expect::Absent)?.0]).await.map(drop)
    }

    /// Whether an alert about the record has been published, and no other is waiting.
    pub async fn has_sent(&self, record: &FindingRecord) -> Result<bool> {
        let waiting = self.store.values::<OutboxItem>(&format!("{}#", record.episode_key())).await?;
        Ok(record.alerted && waiting.is_empty())
    }

    /// Publishes this batch, and any other whose time is up.
    pub async fn send(&self, batch: &Batch) -> Result<()> {
        for _ in 0..ROUNDS {
            let waiting = self.store.list::<OutboxItem>("").await?;
            let (drafts, more) = self.drafts(&waiting, batch);
            let claimed = first_error(join_limited(4, drafts.iter().map(|draft| self.publish(draft))).await)?;
            if drafts.is_empty() || !(more || claimed.contains(&false)) {
                break;
            }
        }
        Ok(())
    }

    /// Publishes what the text topic did not take.
    pub async fn catch_up_on_text(&self) -> Result<()> {
        text_topic::catch_up(&self.env, &self.store, &*self.topic).await
    }

    /// The alerts to send now, and whether other rows are due once those have gone.
    fn drafts<'a>(&self, rows: &'a [Row], ended: &Batch) -> (Vec<Draft<'a>>, bool) {
        let now = self.env.now();
        let by_key: HashMap<_, _> = rows.iter().map(|row| (row.key.as_str(), row)).collect();
        let waiting = |row: &'a Row| {
            let OutboxItem { finding, delay, .. } = &row.value;
            let finding = finding.as_ref()?;
            let channel = finding.state.parse().ok().and_then(|state| self.env.config.settings(&state).channel);
            Some(Waiting { key: &row.key, finding, channel, first_scan: delay.first_scan, overdue: delay.until <= now })
        };
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        let mut claimed = BTreeMap::<_, Vec<_>>::new();
        for row in rows {
            match &row.value.alert {
                Some(id) => claimed.entry(id).or_default().extend(waiting(row)),
                None => batches.entry(&row.value.delay.batch).or_default().extend(waiting(row)),
            }
        }
        let mut queue: Vec<_> = claimed.values().flatten().map(|one| (one, None, false)).collect();
        for (name, run) in &batches {
            let verdicts = run.iter().zip(due(run, **name == ended.name));
            queue.extend(verdicts.map(|(one, (group, is_due))| (one, Some((*name, group)), is_due)));
        }
        queue.sort_by_key(|(one, ..)| (by_key[one.key].value.order, one.finding.is_good_news()));
        let turns = in_turn(&queue.iter().map(|(one, _, is_due)| (one.finding, *is_due)).collect::<Vec<_>>());
        let mut groups = BTreeMap::<_, Vec<Waiting>>::new();
        let mut more = false;
        for ((one, group, is_due), goes_now) in queue.into_iter().zip(turns) {
            match group.filter(|_| goes_now) {
                Some(group) => groups.entry(group).or_default().push(one.clone()),
                None => more |= is_due,
            }
        }
        let draft = |part: Vec<&Waiting>, id: Option<&String>, in_summary: bool| {
            let mut rows: Vec<_> = part.iter().map(|one| by_key[one.key]).collect();
            rows.sort_by_key(|row| &row.key);
            let id = id.cloned().unwrap_or_else(|| short_hash(rows.iter().map(|row| &row.key)));
            Draft { id, in_summary: in_summary || rows.iter().any(|row| row.value.delay.in_summary), rows }
        };
        let mut drafts = Vec::new();
        let is_free = |one: &Waiting| by_key[one.key].value.claimed_until.is_none_or(|until| until <= now);
        for (id, group) in claimed.iter().filter(|(_, group)| group.iter().all(is_free)) {
            // The channels may have changed since the claim, and then the parts need ids of their own.
            let parts = split(group);
            let id = Some(*id).filter(|_| parts.len() == 1);
            drafts.extend(parts.into_iter().map(|part| draft(part, id, false)));
        }
        for ((_, group), members) in &groups {
            drafts.extend(split(members).into_iter().map(|part| draft(part, None, *group == Group::FirstScan)));
        }
        for row in rows.iter().filter(|row| row.value.summary.is_some()) {
            let OutboxItem { delay, alert, claimed_until, .. } = &row.value;
            let is_due = alert.is_some() || delay.batch == ended.name || delay.until <= now;
            if is_due && claimed_until.is_none_or(|until| until <= now) {
                join_summary(&mut drafts, row);
            }
        }
        (drafts, more)
    }

    /// False if another sender took one of its rows first.
    async fn publish(&self, Draft { id, in_summary, rows }: &Draft<'_>) -> Result<bool> {
        let claimed = |row: &Row, claimed_until| OutboxItem {
            alert: Some(id.clone()),
            claimed_until,
            delay: Delay { in_summary: *in_summary, ..row.value.delay.clone() },
            ..row.value.clone()
        };
        let until = Some(CLAIM.after(self.env.now()));
        let claims = rows.iter().map(|row| put(&row.key, &claimed(row, until), unchanged(Some(row))));
        let (claims, revisions): (Vec<_>, Vec<_>) = claims.collect::<Result<_>>()?;
        if !self.store.commit(claims).await? {
            return Ok(false);
        }
        let findings = rows.iter().filter_map(|row| row.value.finding.clone()).collect();
        let summary = rows.iter().find_map(|row| row.value.summary.clone());
        let alert = Alert::new(id.clone(), self.env.now(), *in_summary, findings).with_summary(summary);
        let published = self.topic.publish(&alert).await;
        let as_text =
            if published.is_ok() { text_topic::send(&self.store, &*self.topic, &alert).await } else { Ok(()) };
        // An alert that is neither on the text topic nor waiting for it must be published again.
        let published = if alert.drill { published } else { published.and(as_text.clone()) };
        let settle = |(row, revision): (&&Row, String)| match published {
            Ok(()) => Ok(delete::<OutboxItem>(&row.key, Expect::Anything)),
            Err(_) => put(&row.key, &claimed(row, None), Expect::Revision(revision)).map(|(write, _)| write),
        };
        self.store.commit(rows.iter().zip(revisions).map(settle).collect::<Result<_>>()?).await?;
        tracing::info!(alert = id, findings = rows.len(), published = published.is_ok(), "alert");
        published.and(as_text).map(|()| true)
    }
}

/// A summary goes with the findings of its own first scan, or else alone.
fn join_summary<'a>(drafts: &mut Vec<Draft<'a>>, summary: &'a Row) {
    let OutboxItem { alert, delay, .. } = &summary.value;
    let is_its_scans = |row: &&Row| row.value.alert.is_none() && row.value.delay.batch == delay.batch;
    let takes_it = |draft: &&mut Draft| match alert {
        Some(id) => draft.id == *id,
        None => draft.in_summary && draft.rows.len() < MAX_FINDINGS && draft.rows.iter().all(is_its_scans),
    };
    match drafts.iter_mut().find(takes_it) {
        Some(draft) => draft.rows.push(summary),
        None => {
            let id = alert.clone().unwrap_or_else(|| short_hash([&summary.key]));
            drafts.push(Draft { id, in_summary: false, rows: vec![summary] });
        }
    }
}
