//! One state in the middle of a scan: what has been read, and what it means so far.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rules::arn::account_of_arn;
use rules::code::KnownCode;
use rules::config::{Config, StateSettings};
use rules::drift::account_region::{AccountRegion, accounts_and_regions, role_of};
use rules::drift::coverage::{Subject, Unread};
use rules::drift::evidence::Recorded;
use rules::drift::{
    Classified, Comparison, Context, Difference, LiveObject, Reading, Secrets, SiblingItems, Siblings, is_sibling,
    links_of, names_of, sibling_items_of,
};
use rules::finding::Found;
use rules::resource_types::has_remote_object;
use rules::{Cause, Summary};
use serde_json::{Map, Value};
use tfstate::{Object, Schema};

use crate::ports::{Plugin, ReadFailure, Schemas};
use crate::states::Loaded;
use crate::{Env, Error};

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
    pub loaded: Loaded,
    pub settings: StateSettings,
    pub regions: Vec<AccountRegion>,
    pub outcomes: Vec<Outcome>,
    /// The objects that this scan answers for, in order. Others are read only to explain these.
    pub chosen: Vec<usize>,
    pub account: String,
    pub schemas: BTreeMap<String, Arc<dyn Schemas>>,
    /// What siblings account for: in this state, in the others, and before Terraform destroyed them.
    pub own_items: SiblingItems,
    pub other_items: Arc<SiblingItems>,
    pub former_items: SiblingItems,
    /// What a deployment knows of this state's drift.
    pub recorded: Recorded,
    /// By object: values that take the place of stored ones, which an apply copied in from the cloud.
    pub intended: BTreeMap<usize, Map<String, Value>>,
    /// Why nothing at all can be read, if that is so.
    pub setup_error: Option<Error>,
}

#[derive(Default)]
pub(crate) struct Verdicts {
    pub summary: Summary,
    pub drifted: Vec<Found>,
    /// With each resource's address.
    pub unread: Vec<(String, Unread)>,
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
            other_items: Arc::default(),
            former_items: SiblingItems::new(),
            recorded: Recorded::default(),
            intended: BTreeMap::new(),
            setup_error: None,
        }
    }

    pub fn learn(&mut self, code: Option<KnownCode>) {
        if let Some(code) = code {
            self.settings.learn(code, self.loaded.etag());
        }
    }

    /// Reads and writes with this role in place of the configuration's, and only what is in the accounts that those name.
    pub fn act_as(&mut self, role: Option<&str>) {
        self.settings.role = role.map(String::from);
        for place in &mut self.regions {
            let configured = std::mem::replace(&mut place.role, self.settings.role.clone());
            place.account = place.account.take().or_else(|| Some(account_of_arn(configured.as_ref()?)?.into()));
        }
    }

    pub fn intend(&mut self, index: usize, values: Map<String, Value>) {
        if let Outcome::Read(read) = &mut self.outcomes[index] {
            values.iter().for_each(|(name, value)| read.reading.stored[name] = value.clone());
        }
        self.intended.insert(index, values);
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

    pub fn record(&mut self, env: &Env, index: usize, outcome: Outcome) {
        match (&outcome, &self.outcomes[index]) {
            (Outcome::Read(read), _) => {
                // Upgraded values cover flat states. Live ones keep a sibling's own drift from showing on its parent too.
                for attributes in [&read.reading.stored, &read.reading.live] {
                    let items =
                        sibling_items_of(self.object(index).type_name(), attributes, &env.hasher, &self.account);
                    self.own_items.extend(items);
                }
            }
            // A second read that could not be made says nothing against the first.
            (Outcome::OutOfTime | Outcome::Failed(Failure { transient: true, .. }), Outcome::Read(_)) => return,
            _ => {}
        }
        self.outcomes[index] = outcome;
        if let Some(values) = self.intended.remove(&index) {
            self.intend(index, values);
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
        let Outcome::Read(read) = &self.outcomes[index] else { return None };
        let (own, other_states, former) = (&self.own_items, &*self.other_items, &self.former_items);
        let siblings = Siblings { hasher: &env.hasher, account: &self.account, own, other_states, former };
        Some(then(&Comparison {
            object: self.object(index),
            schema: &read.schema,
            reading: &read.reading,
            siblings: &siblings,
        }))
    }

    fn classify(&self, env: &Env, index: usize) -> (Vec<Classified>, usize) {
        let classify = |comparison: &Comparison| {
            let live = &comparison.reading.live;
            let differences =
                if live.is_null() { vec![Difference::deletion(comparison.object)] } else { comparison.differences() };
            let (mut differences, ignored) =
                self.context(env).classify(comparison.object, comparison.reading, differences);
            self.recorded.leave_out_absorbed(comparison, &mut differences);
            (differences, ignored)
        };
        self.compare(env, index, classify).unwrap_or_default()
    }

    pub fn differences(&self, env: &Env, index: usize) -> Vec<Classified> {
        self.classify(env, index).0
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

    pub fn verdicts(&self, env: &Env) -> Verdicts {
        let (context, secrets) = (self.context(env), std::cell::LazyCell::new(|| self.secrets()));
        let out_of_time = Failure::new(Cause::TimedOut, "The scan ran out of time before this was read.");
        let mut verdicts = Verdicts::default();
        for &index in &self.chosen {
            let (object, summary) = (self.object(index), &mut verdicts.summary);
            let Failure { cause, text, transient } = match &self.outcomes[index] {
                Outcome::Skipped | Outcome::Unread => {
                    summary.skipped += 1;
                    continue;
                }
                Outcome::Read(read) => {
                    let (differences, ignored) = self.classify(env, index);
                    summary.checked += 1;
                    summary.ignored += ignored;
                    for (part, Failure { cause, text, transient }) in &read.failures {
                        if !context.ignores_attribute(object, part) {
                            let unread =
                                Unread::part(&object.address, part, *cause, &secrets.hide_in_error(text), *transient);
                            verdicts.unread.push((object.address.to_string(), unread));
                        }
                    }
                    let live =
                        LiveObject { object, live: &read.reading.live, region: &read.region, read_at: read.began };
                    let found = (!differences.is_empty()).then(|| context.describe(&live, &differences, &secrets));
                    verdicts.drifted.extend(found.map(|found| Found { partial: !read.failures.is_empty(), ..found }));
                    continue;
                }
                Outcome::OutOfTime => &out_of_time,
                Outcome::Failed(failure) => failure,
            };
            if context.ignores(object) {
                summary.skipped += 1;
                summary.ignored += 1;
            } else {
                summary.unchecked += 1;
                let detail =
                    if *cause == Cause::ProviderNotAllowed { text.clone() } else { secrets.hide_in_error(text) };
                verdicts
                    .unread
                    .push((object.address.to_string(), Unread::resource(&object.address, *cause, &detail, *transient)));
            }
        }
        // A check that could not be made counts once, however many resources it is for.
        let parts = verdicts.unread.iter().map(|(_, unread)| &unread.subject);
        verdicts.summary.unchecked +=
            parts.filter(|subject| matches!(subject, Subject::Part(_))).collect::<BTreeSet<_>>().len();
        verdicts
    }
}
