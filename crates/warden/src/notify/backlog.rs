//! What one destination is owed: alerts in their order, or pages to open and close.

use rules::alert::Alert;
use rules::alert::backlog::in_order;
use rules::alert::pages::{Page, PageStep};
use rules::config::Destination;
use rules::finding::FindingRecord;
use rules::{Severity, short_hash};

use crate::concurrent::PARALLEL_CALLS;
use crate::findings::silences;
use crate::ports::{Expect, Message};
use crate::store::{Delivery, Refused, Store, Stored, Unsent, delete, finding_key, put, route_key, unchanged};
use crate::{Env, Result, first_error, join_limited};

pub(super) struct Backlog<'a> {
    pub env: &'a Env,
    pub store: &'a Store,
    pub destination: Destination<'a>,
}

#[expect(clippy::large_enum_variant, reason = "there are few, and they are soon gone")]
pub(super) enum Owed {
    Alert(Stored<Unsent>),
    Page(Stored<Page>, PageStep),
}

impl Owed {
    pub fn key(&self) -> &str {
        match self {
            Owed::Alert(row) => &row.key,
            Owed::Page(row, _) => &row.key,
        }
    }

    pub fn alert(&self) -> Option<&Alert> {
        if let Owed::Alert(row) = self { Some(&row.value.0) } else { None }
    }

    /// `None` if only our own record has to change.
    pub fn message(&self) -> Option<Message<'_>> {
        match self {
            Owed::Alert(row) => Some(Message::Alert(&row.value.0)),
            Owed::Page(row, PageStep::Open | PageStep::OpenAndForget) => Some(Message::OpenPage(&row.value)),
            Owed::Page(row, PageStep::Close) => Some(Message::ClosePage(&row.value.key)),
            Owed::Page(_, PageStep::Keep | PageStep::Follow(_)) => None,
        }
    }
}

impl Backlog<'_> {
    pub fn key(&self) -> String {
        route_key(self.destination)
    }

    fn delivery_key(&self, alert: &Alert) -> String {
        short_hash([&alert.id, self.destination.reference()])
    }

    /// An alert that comes again adds nothing.
    pub async fn add(&self, alert: &Alert) -> Result<()> {
        let Backlog { env, store, .. } = self;
        let key = self.delivery_key(alert);
        let known = store.get::<Delivery>(&key).await?;
        if known.as_ref().is_some_and(|known| known.value.done) {
            return Ok(());
        }
        let mut writes =
            vec![put(&key, &Delivery { claimed_until: env.now(), done: true }, unchanged(known.as_ref()))?.0];
        if self.destination.pages() {
            let name = env.config.deployment.as_ref().map_or("", |deployment| &deployment.name);
            let pages = alert.findings.iter().filter_map(|finding| Page::of(name, finding, env.now()));
            let add = async |page: Page| store.set(&(self.key() + &page.key), page).await;
            first_error(join_limited(PARALLEL_CALLS, pages.map(&add)).await)?;
        } else {
            let position = format!("{}{:020}#{}", self.key(), alert.time.as_nanosecond(), alert.id);
            writes.push(put(&position, &Unsent(alert.clone()), Expect::Anything)?.0);
        }
        store.commit(writes).await.map(drop)
    }

    /// In the order of sending.
    pub async fn owed(&self) -> Result<Vec<Owed>> {
        if self.destination.pages() {
            return self.pages_to_change().await;
        }
        let rows = self.store.list::<Unsent>(&self.key()).await?;
        let order = in_order(&rows.iter().map(|row| &row.value.0).collect::<Vec<_>>());
        let mut rows: Vec<_> = rows.into_iter().map(Some).collect();
        Ok(order.into_iter().filter_map(|position| rows[position].take()).map(Owed::Alert).collect())
    }

    async fn pages_to_change(&self) -> Result<Vec<Owed>> {
        let Backlog { env, store, .. } = self;
        let pages = store.list::<Page>(&self.key()).await?;
        if pages.is_empty() {
            return Ok(Vec::new());
        }
        let record_of =
            async |page: &Stored<Page>| store.value::<FindingRecord>(&finding_key(&page.value.finding)).await;
        let records = first_error(join_limited(PARALLEL_CALLS, pages.iter().map(&record_of)).await)?;
        let may_carry_on = records.iter().flatten().any(|record| !record.is_open() && record.object.is_some());
        let mut open = if may_carry_on { store.values::<FindingRecord>("").await? } else { Vec::new() };
        open.retain(FindingRecord::is_open);
        let silences = silences::load(store).await?;
        let routes = env.config.routes().into_iter().filter(|route| route.destination == self.destination);
        let least = routes.filter_map(|route| route.min_severity).min().unwrap_or(Severity::Critical);
        let mut changes = Vec::new();
        for (page, record) in pages.into_iter().zip(records) {
            match page.value.next(record.as_ref(), &open, &silences, least, env.now()) {
                PageStep::Keep => {}
                step => changes.push(Owed::Page(page, step)),
            }
        }
        // Under a rate limit, waking someone comes first.
        changes.sort_by_key(|owed| matches!(owed, Owed::Page(_, PageStep::Close)));
        Ok(changes)
    }

    /// A page that has been alerted again meanwhile is left for the next round.
    pub async fn settle(&self, owed: &Owed) -> Result<()> {
        let replace =
            async |row: &Stored<Page>, page| self.store.put(&row.key, page, unchanged(Some(row))).await.map(drop);
        match owed {
            Owed::Alert(row) => self.store.delete_unless_changed(row).await.map(drop),
            Owed::Page(row, PageStep::Open) => replace(row, Page { sent: true, ..row.value.clone() }).await,
            Owed::Page(row, PageStep::Follow(next)) => {
                replace(row, Page { finding: (**next).clone(), ..row.value.clone() }).await
            }
            Owed::Page(row, _) => self.store.delete_unless_changed(row).await.map(drop),
        }
    }

    /// For the alerts that went as one summary.
    pub async fn settle_together(&self, alerts: &[Owed]) -> Result<()> {
        let deletions = alerts.iter().map(|owed| delete::<Unsent>(owed.key(), Expect::Anything));
        self.store.commit(deletions.collect()).await.map(drop)
    }

    /// It stops waiting, and `status` counts it.
    pub async fn give_up(&self, owed: &Owed, refused: &Refused) -> Result<()> {
        let deletion = match owed {
            Owed::Alert(row) => delete::<Unsent>(&row.key, Expect::Anything),
            Owed::Page(row, _) => delete::<Page>(&row.key, unchanged(Some(row))),
        };
        self.store.commit(vec![deletion, put(owed.key(), refused, Expect::Anything)?.0]).await.map(drop)
    }
}
