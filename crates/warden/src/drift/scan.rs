//! One state in the middle of a scan: what has been read, and what it means so far.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rules::arn::account_of_arn;
use rules::compare::{
    Comparison, Difference, Reading, SiblingItems, Siblings, is_sibling, links_of, names_of, sibling_items_of,
    stored_sibling_items,
};
use rules::config::{Config, StateSettings};
use rules::drift::account_region::{AccountRegion, accounts_and_regions, role_of};
use rules::drift::evidence::Recorded;
use rules::drift::losses::Loss;
use rules::drift::{Classified, Context, Item, LiveObject, items};
use rules::finding::{FindingRecord, Found, Silences};
use rules::index::OtherStates;
use rules::mask::Secrets;
use rules::object::key_for_findings;
use rules::repair::{Circumstances, Intended, sure_of_account};
use rules::resource_types::has_remote_object;
use rules::{Cause, Gap, Kind, Status};
use tfstate::{Object, Schema, State};

use super::background::Background;
use crate::ports::{Plugin, ReadFailure, Schemas};
use crate::states::Loaded;
use crate::{Env, Error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A critical change that an apply has absorbed is no difference, since its finding stands for it.
    Report,
    /// The state is taken as it would be had no apply absorbed such a change.
    Repair,
    /// The state is taken as it is. The code may have come to ask for what was absorbed, and nobody is there to ask.
    RepairByRule,
}

pub(crate) struct Read {
    pub reading: Reading,
    pub schema: Arc<Schema>,
    pub began: Timestamp,
    pub account: String,
    pub region: String,
    /// Why each of the reading's unread parts is so.
    pub failures: Vec<(&'static str, Failure)>,
}

impl Read {
    pub fn leave_unread(&mut self, attribute: &'static str, failure: Failure) {
        self.reading.unread.insert(attribute.into());
        self.failures.push((attribute, failure));
    }
}

/// The text may quote secrets.
pub(crate) struct Failure {
    pub cause: Cause,
    pub text: String,
    /// It may pass by itself.
    pub transient: bool,
}

impl Failure {
    pub fn new(cause: Cause, text: impl Into<String>) -> Self {
        Failure { cause, text: text.into(), transient: cause.is_transient() }
    }
}

impl From<ReadFailure> for Failure {
    fn from(ReadFailure { cause, text }: ReadFailure) -> Self {
        Failure::new(cause, text)
    }
}

pub(crate) enum Outcome {
    Unread,
    Skipped,
    /// The scan's deadline came first.
    OutOfTime,
    Failed(Failure),
    Read(Box<Read>),
}

pub(crate) struct Scan {
    pub(super) loaded: Loaded,
    pub(super) settings: StateSettings,
    pub(super) regions: Vec<AccountRegion>,
    pub(super) outcomes: Vec<Outcome>,
    /// The objects that this scan answers for, in order. Others are read only to explain these.
    pub(super) chosen: Vec<usize>,
    pub(super) account: String,
    pub(super) schemas: BTreeMap<String, Arc<dyn Schemas>>,
    /// What this state's siblings account for, and did before Terraform destroyed them.
    pub(super) own_items: SiblingItems,
    pub(super) former_items: SiblingItems,
    pub(super) others: OtherStates,
    pub(super) purpose: Purpose,
    /// A deployment has said what it knows of this state's drift.
    pub(super) is_watched: bool,
    pub(super) recorded: Recorded,
    pub(super) silences: Silences,
    /// What bears on the result, and could not be read.
    pub(super) gaps: Vec<Gap>,
    /// By object, for those that were deleted with their data.
    pub(super) losses: BTreeMap<usize, Loss>,
    /// By object: values that take the place of stored ones, which an apply copied in from the cloud.
    intended: BTreeMap<usize, Intended>,
    /// Why nothing at all can be read, if that is so.
    pub(super) setup_error: Option<Error>,
}

/// The provider that reads an object, if the operator has allowed it. A state can't choose what runs.
pub fn plugin_for(config: &Config, settings: &StateSettings, object: &Object) -> Option<Plugin> {
    let source = object.provider.source();
    let configured = config.providers.get(&source);
    let is_aws = source == "hashicorp/aws";
    let version = settings.provider_version.clone().filter(|_| is_aws).or_else(|| configured?.version.clone());
    (is_aws || configured.is_some()).then_some(Plugin { source, version })
}

impl Scan {
    pub fn new(env: &Env, loaded: Loaded, choose: impl Fn(&Object) -> bool) -> Self {
        let mut settings = env.config.settings(&loaded.location);
        let regions = accounts_and_regions(&loaded.state, &settings);
        settings.role = role_of(&loaded.state, &settings);
        let objects = &loaded.state.objects;
        let outcome = |object: &Object| match plugin_for(&env.config, &settings, object) {
            _ if !object.is_current_managed() => Outcome::Skipped,
            Some(_) => Outcome::Unread,
            None if !has_remote_object(&object.provider) => Outcome::Skipped,
            None => Outcome::Failed(Failure::new(Cause::ProviderNotAllowed, object.provider.source())),
        };
        Scan {
            regions,
            outcomes: objects.iter().map(outcome).collect(),
            chosen: (0..objects.len()).filter(|index| choose(&objects[*index])).collect(),
            loaded,
            settings,
            account: String::new(),
            schemas: BTreeMap::new(),
            own_items: SiblingItems::new(),
            former_items: SiblingItems::new(),
            others: OtherStates::default(),
            purpose: Purpose::Report,
            is_watched: false,
            recorded: Recorded::default(),
            silences: Silences::default(),
            gaps: Vec::new(),
            losses: BTreeMap::new(),
            intended: BTreeMap::new(),
            setup_error: None,
        }
    }

    pub(super) fn learn(&mut self, background: Background, purpose: Purpose) {
        if let Some(code) = background.code {
            self.settings.learn(code, self.loaded.etag());
        }
        self.purpose = purpose;
        self.is_watched = background.is_watched;
        self.recorded = background.recorded;
        self.silences = background.silences;
        self.gaps = background.gaps;
    }

    /// Changes which objects the scan answers for.
    pub fn choose(&mut self, wanted: impl Fn(&Scan, usize) -> bool) {
        self.chosen = self.chosen.iter().copied().filter(|index| wanted(self, *index)).collect();
    }

    pub fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    pub fn chosen(&self) -> &[usize] {
        &self.chosen
    }

    pub fn outcome(&self, index: usize) -> &Outcome {
        &self.outcomes[index]
    }

    pub fn read(&self, index: usize) -> Option<&Read> {
        if let Outcome::Read(read) = &self.outcomes[index] { Some(read) } else { None }
    }

    pub fn place(&self, index: usize) -> &AccountRegion {
        &self.regions[index]
    }

    pub fn schemas_for(&self, object: &Object) -> Option<&Arc<dyn Schemas>> {
        self.schemas.get(&object.provider.source())
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// Why nothing was read, if the provider or the credentials are the reason.
    pub fn setup_error(&self) -> Option<&Error> {
        self.setup_error.as_ref()
    }

    pub fn has_read_anything(&self) -> bool {
        self.outcomes.iter().any(|outcome| matches!(outcome, Outcome::Read(_)))
    }

    /// Reads and writes with this role in place of the configuration's, and only what is in the accounts that those name.
    pub fn act_as(&mut self, role: Option<&str>) {
        self.settings.role = role.map(String::from);
        for place in &mut self.regions {
            let configured = std::mem::replace(&mut place.role, self.settings.role.clone());
            place.account = place.account.take().or_else(|| Some(account_of_arn(configured.as_ref()?)?.into()));
        }
    }

    /// A person says that this is the account of whatever the state does not place.
    pub fn assume_account(&mut self, account: &str) {
        self.regions.iter_mut().for_each(|place| _ = place.account.get_or_insert_with(|| account.into()));
    }

    /// Notes the siblings that an earlier version had, and this one has not.
    pub(super) fn recall_siblings(&mut self, env: &Env, earlier: &State) {
        let items = stored_sibling_items(earlier, &env.hasher).into_iter();
        self.former_items.extend(items.filter(|item| !self.own_items.contains(item)));
    }

    pub(super) fn intend(&mut self, index: usize, intended: Intended) {
        if let Outcome::Read(read) = &mut self.outcomes[index] {
            intended.values.iter().for_each(|(name, value)| read.reading.stored[name] = value.clone());
        }
        self.intended.insert(index, intended);
    }

    pub fn object(&self, index: usize) -> &Object {
        &self.loaded.state.objects[index]
    }

    /// The current objects of managed resources, with their indexes.
    pub fn managed(&self) -> impl Iterator<Item = (usize, &Object)> {
        self.loaded.state.objects.iter().enumerate().filter(|(_, object)| object.is_current_managed())
    }

    pub fn chosen_with(&self, wanted: impl Fn(&Outcome) -> bool) -> Vec<usize> {
        self.chosen.iter().copied().filter(|index| wanted(&self.outcomes[*index])).collect()
    }

    pub(super) fn record(&mut self, env: &Env, index: usize, outcome: Outcome) {
        match (&outcome, &self.outcomes[index]) {
            (Outcome::Read(read), _) => {
                // Upgraded values cover flat states. Live ones keep a sibling's own drift from showing on its parent too.
                for attributes in [&read.reading.stored, &read.reading.live] {
                    let items = sibling_items_of(self.object(index).type_name(), attributes, &env.hasher);
                    self.own_items.extend(items);
                }
            }
            // A second read that could not be made says nothing against the first.
            (Outcome::OutOfTime | Outcome::Failed(Failure { transient: true, .. }), Outcome::Read(_)) => return,
            _ => {}
        }
        self.outcomes[index] = outcome;
        if let Some(intended) = self.intended.remove(&index) {
            self.intend(index, intended);
        }
    }

    pub fn context<'a>(&'a self, env: &'a Env) -> Context<'a> {
        Context {
            config: &env.config,
            state: &self.loaded.location,
            settings: &self.settings,
            hasher: &env.hasher,
            account: &self.account,
        }
    }

    pub fn compare<T>(&self, env: &Env, index: usize, then: impl FnOnce(&Comparison) -> T) -> Option<T> {
        let read = self.read(index)?;
        let siblings = Siblings {
            hasher: &env.hasher,
            account: &read.account,
            own: &self.own_items,
            other_states: &self.others.items,
            former: &self.former_items,
        };
        Some(then(&Comparison {
            object: self.object(index),
            schema: &read.schema,
            reading: &read.reading,
            siblings: &siblings,
        }))
    }

    /// The differences that count, and how many more an ignore rule hid.
    pub(super) fn classify(&self, env: &Env, index: usize) -> (Vec<Classified>, usize) {
        let classify = |comparison: &Comparison| {
            let live = &comparison.reading.live;
            let differences =
                if live.is_null() { vec![Difference::deletion(comparison.object)] } else { comparison.differences() };
            let (mut differences, ignored) =
                self.context(env).classify(comparison.object, comparison.reading, differences);
            self.recorded.leave_out_absorbed(comparison, &mut differences, self.purpose == Purpose::Report);
            (differences, ignored)
        };
        self.compare(env, index, classify).unwrap_or_default()
    }

    pub fn differences(&self, env: &Env, index: usize) -> Vec<Classified> {
        self.classify(env, index).0
    }

    fn live_object(&self, index: usize) -> Option<LiveObject<'_>> {
        let read = self.read(index)?;
        Some(LiveObject {
            object: self.object(index),
            lineage: &self.loaded.state.lineage,
            live: &read.reading.live,
            region: &read.region,
            read_at: read.began,
        })
    }

    /// The finding for these differences of an object that was read.
    pub fn describe(&self, env: &Env, index: usize, differences: &[Classified], secrets: &Secrets) -> Option<Found> {
        let read = self.live_object(index)?;
        let mut found = self.context(env).describe(&read, differences, secrets);
        if let Some(loss) = self.losses.get(&index) {
            let stored = secrets.hide_in_value(&read.object.attributes.value());
            found.finding = loss.describe(found.finding, read.object, &stored, read.region, &self.settings);
        }
        Some(found)
    }

    /// Whether it is a setting of something that was deleted with its data, whose finding stands for both.
    pub(super) fn went_with_its_parent(&self, env: &Env, index: usize) -> bool {
        let address = self.object(index).address.to_string();
        let has_it = |(parent, loss): (&usize, &Loss)| {
            loss.settings.contains(&address) && !self.context(env).ignores(self.object(*parent))
        };
        self.losses.iter().any(has_it) && self.read(index).is_some_and(|read| read.reading.live.is_null())
    }

    /// What the deployment follows about one object.
    pub(super) fn records_of(&self, env: &Env, index: usize) -> Vec<&FindingRecord> {
        if self.recorded.records.is_empty() {
            return Vec::new();
        }
        let key = Some(key_for_findings(self.object(index), &env.hasher));
        let address = Some(self.object(index).address.to_string());
        self.recorded.records.iter().filter(|one| one.object == key || one.finding.address == address).collect()
    }

    /// Who last changed an object, if the deployment knows.
    pub fn actor(&self, env: &Env, index: usize) -> Option<rules::finding::Actor> {
        self.records_of(env, index)
            .into_iter()
            .filter(|record| record.is_open())
            .find_map(|record| record.finding.actor.clone())
    }

    /// What bears on reverting an object's differences.
    pub fn circumstances(&self, env: &Env, index: usize) -> Circumstances<'_> {
        let records = self.records_of(env, index);
        let seen_by_scans = records.iter().filter(|record| record.finding.kind == Kind::DriftChanged);
        // A finding that was absorbed from the first has no serial for that.
        let while_not_in_state = seen_by_scans
            .filter(|record| record.finding.status != Status::Absorbed || record.finding.absorbed_serial.is_some());
        let account = self.read(index).map_or("", |read| &read.account);
        Circumstances {
            gaps: &self.gaps,
            is_acknowledged: records.iter().any(|one| self.silences.acknowledgement(one, env.now()).is_some()),
            intended: self.intended.get(&index),
            seen_as_drift: while_not_in_state.flat_map(|record| &record.evidence).collect(),
            differences: self.differences(env, index).len(),
            account: sure_of_account(&self.loaded.state, self.object(index), self.place(index), account, &env.hasher),
        }
    }

    pub fn items(&self, env: &Env, index: usize) -> Vec<Item> {
        items(self.object(index), &self.loaded.state.lineage, self.differences(env, index))
    }

    /// Those of `among` that look drifted.
    pub fn suspects(&self, env: &Env, among: &[usize]) -> Vec<usize> {
        among.iter().copied().filter(|index| !self.classify(env, *index).0.is_empty()).collect()
    }

    /// The siblings of these objects, whether or not this scan answers for them.
    pub fn siblings_of(&self, parents: &[usize]) -> Vec<usize> {
        let values: Vec<_> = parents.iter().map(|index| self.object(*index).attributes.value()).collect();
        let names: BTreeSet<_> = values.iter().flat_map(names_of).collect();
        let belongs = |object: &Object| {
            is_sibling(object.type_name())
                && !links_of(object.type_name(), &object.attributes.value()).is_disjoint(&names)
        };
        (0..self.outcomes.len()).filter(|index| belongs(self.object(*index))).collect()
    }

    /// `more` holds schemas for providers that this scan has not used.
    pub fn add_secrets(&self, secrets: &mut Secrets, more: &BTreeMap<String, Arc<dyn Schemas>>) {
        secrets.add_outputs(&self.loaded.state);
        for (object, outcome) in self.loaded.state.objects.iter().zip(&self.outcomes) {
            let source = object.provider.source();
            let schemas = self.schemas.get(&source).or(more.get(&source));
            let schema = schemas.and_then(|schemas| schemas.resource(object.type_name()));
            secrets.add(object, &object.attributes.value(), schema.as_deref());
            if let Outcome::Read(read) = outcome {
                secrets.add(object, &read.reading.live, schema.as_deref());
            }
        }
    }

    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.add_secrets(&mut secrets, &BTreeMap::new());
        secrets
    }
}
