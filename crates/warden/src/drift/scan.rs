//! One state in the middle of a scan: what has been read, and what it means so far.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rules::config::StateSettings;
use rules::drift::place::{AccountRegion, places};
use rules::drift::{
    Cause, Classified, Comparison, Context, Difference, Drifted, Reading, Secrets, SiblingItems, Siblings,
    has_remote_object, is_sibling, links_of, names_of, sibling_items_of,
};
use rules::{Finding, Location, Summary};
use tfstate::{Object, Schema, State};

use crate::Env;
use crate::ports::{Plugin, Schemas, Version};

pub struct Loaded {
    pub location: Location,
    /// `None` for standard input, which has no locks or history.
    pub version: Option<Version>,
    pub state: State,
}

pub(super) struct Read {
    pub reading: Reading,
    pub schema: Arc<Schema>,
    pub began: Timestamp,
    pub account: String,
    pub region: String,
}

pub(super) enum Outcome {
    Unread,
    Skipped,
    Failed(Cause, String),
    Read(Box<Read>),
}

pub(super) struct Scan {
    pub loaded: Loaded,
    pub settings: StateSettings,
    pub places: Vec<AccountRegion>,
    pub outcomes: Vec<Outcome>,
    /// The objects that this scan answers for. Others are read only to explain these.
    pub chosen: Vec<usize>,
    pub account: String,
    pub schemas: BTreeMap<String, Arc<dyn Schemas>>,
    pub claims: SiblingItems,
    pub other_claims: Arc<SiblingItems>,
    pub former_claims: SiblingItems,
    /// Why nothing at all can be read, if that is so.
    pub setup_error: Option<crate::Error>,
}

#[derive(Default)]
pub(super) struct Verdicts {
    pub summary: Summary,
    pub drifted: Vec<Drifted>,
    pub unchecked: Vec<Finding>,
}

pub(super) fn stored_sibling_items(env: &Env, state: &State, account: &str) -> SiblingItems {
    let siblings =
        state.objects.iter().filter(|o| o.resource.mode == tfstate::Mode::Managed && is_sibling(o.type_name()));
    siblings
        .flat_map(|object| sibling_items_of(object.type_name(), &object.attributes.value(), &env.hasher, account))
        .collect()
}

impl Env {
    /// The provider that reads an object, if the operator has allowed it. A state can't choose what runs.
    pub fn plugin_for(&self, settings: &StateSettings, object: &Object) -> Option<Plugin> {
        let source = object.provider.source();
        let configured = self.config.providers.get(&source);
        let is_aws = source == "hashicorp/aws";
        let version = settings.provider_version.clone().filter(|_| is_aws).or_else(|| configured?.version.clone());
        (is_aws || configured.is_some()).then_some(Plugin { source, version })
    }
}

impl Scan {
    pub fn new(env: &Env, loaded: Loaded, choose: impl Fn(&Object) -> bool) -> Self {
        let settings = env.config.settings(&loaded.location);
        let objects = &loaded.state.objects;
        let outcome = |object: &Object| match env.plugin_for(&settings, object) {
            _ if !object.is_current_managed() => Outcome::Skipped,
            Some(_) => Outcome::Unread,
            None if !has_remote_object(&object.provider) => Outcome::Skipped,
            None => Outcome::Failed(Cause::ProviderNotAllowed, object.provider.source()),
        };
        Scan {
            places: places(&loaded.state, &settings),
            outcomes: objects.iter().map(outcome).collect(),
            chosen: (0..objects.len()).filter(|index| choose(&objects[*index])).collect(),
            loaded,
            settings,
            account: String::new(),
            schemas: BTreeMap::new(),
            claims: SiblingItems::new(),
            other_claims: Arc::default(),
            former_claims: SiblingItems::new(),
            setup_error: None,
        }
    }

    pub fn object(&self, index: usize) -> &Object {
        &self.loaded.state.objects[index]
    }

    pub fn unread(&self) -> Vec<usize> {
        self.chosen.iter().copied().filter(|index| matches!(self.outcomes[*index], Outcome::Unread)).collect()
    }

    pub fn record(&mut self, env: &Env, index: usize, outcome: Outcome) {
        if let Outcome::Read(read) = &outcome {
            // Upgraded values cover flat states. Live ones keep a sibling's own drift from showing on its parent too.
            for attributes in [&read.reading.stored, &read.reading.live] {
                let claims = sibling_items_of(self.object(index).type_name(), attributes, &env.hasher, &self.account);
                self.claims.extend(claims);
            }
        }
        self.outcomes[index] = outcome;
    }

    pub fn context<'a>(&'a self, env: &'a Env) -> Context<'a> {
        Context { config: &env.config, state: &self.loaded.location, settings: &self.settings, hasher: &env.hasher }
    }

    pub fn compare<T>(&self, env: &Env, index: usize, then: impl FnOnce(&Comparison) -> T) -> Option<T> {
        let Outcome::Read(read) = &self.outcomes[index] else { return None };
        let (own, other_states, former) = (&self.claims, &*self.other_claims, &self.former_claims);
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
            self.context(env).classify(comparison.object, live, differences)
        };
        self.compare(env, index, classify).unwrap_or_default()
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

    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.add_secrets(&mut secrets, &BTreeMap::new());
        secrets
    }

    pub fn verdicts(&self, env: &Env) -> Verdicts {
        let (context, secrets) = (self.context(env), std::cell::LazyCell::new(|| self.secrets()));
        let mut verdicts = Verdicts::default();
        let mut not_allowed = BTreeMap::<&str, usize>::new();
        for &index in &self.chosen {
            let (object, summary) = (self.object(index), &mut verdicts.summary);
            match &self.outcomes[index] {
                Outcome::Skipped | Outcome::Unread => summary.skipped += 1,
                Outcome::Failed(..) if context.ignores(object) => {
                    summary.skipped += 1;
                    summary.ignored += 1;
                }
                Outcome::Failed(cause, text) => {
                    summary.unchecked += 1;
                    match cause {
                        Cause::ProviderNotAllowed => *not_allowed.entry(text).or_default() += 1,
                        _ => verdicts.unchecked.push(context.unchecked(
                            Some(object.address()),
                            *cause,
                            &secrets.hide_in_error(text),
                        )),
                    }
                }
                Outcome::Read(read) => {
                    let (classified, ignored) = self.classify(env, index);
                    summary.checked += 1;
                    summary.ignored += ignored;
                    if !classified.is_empty() {
                        verdicts.drifted.push(context.drifted(
                            object,
                            &read.reading.live,
                            &read.region,
                            &classified,
                            &secrets,
                        ));
                    }
                }
            }
        }
        for (source, count) in not_allowed {
            let message =
                format!("The provider {source} is not allowed, so {} went unread.", rules::counted(count, "resource"));
            verdicts.unchecked.push(Finding { message, ..context.unchecked(None, Cause::ProviderNotAllowed, source) });
        }
        verdicts
    }
}
