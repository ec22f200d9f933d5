//! Lists what exists, to name what no scanned state owns.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use rules::cloudtrail::maker_keys;
use rules::config::StateSettings;
use rules::drift::Context;
use rules::drift::unmanaged::{Ownership, Unowned, is_part_of_another};
use rules::index::IndexedStates;
use rules::mask::Secrets;
use rules::object::keys_for_listings;
use rules::resource_types::is_global;
use rules::{Actor, Cause, Finding, KeyedHasher, Location, Severity};
use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;

use super::scan::Scan;
use super::scanner::Scanner;
use crate::concurrent::before;
use crate::ports::{Plugin, Schemas, Target};
use crate::store::{Maker, Store};
use crate::{Result, join_limited};

#[derive(Default, Serialize)]
pub struct Listing {
    pub regions: BTreeSet<String>,
    pub listed: BTreeSet<String>,
    /// Types that the provider offers to list but could not.
    pub failed: BTreeMap<String, Cause>,
    /// By finding: the type and attributes of its object.
    #[serde(skip)]
    pub(crate) objects: BTreeMap<String, (String, Value)>,
}

/// A search for unmanaged resources. It takes the states one at a time, and keeps none of them.
pub(crate) struct Search<'a> {
    scanner: &'a Scanner,
    /// By which the objects that states own are known.
    owned: HashSet<String>,
    secrets: Secrets,
    /// By role and region: wherever the states have resources.
    targets: BTreeMap<(Option<String>, String), Target>,
    schemas: BTreeMap<String, Arc<dyn Schemas>>,
    pub all_readable: bool,
    /// A deployment's, which has heard who made what.
    pub store: Option<&'a Store>,
}

impl<'a> Search<'a> {
    /// What any state in the index owns is not unmanaged.
    pub fn new(scanner: &'a Scanner, index: &IndexedStates) -> Self {
        Search {
            scanner,
            owned: index.listing_keys(),
            secrets: Secrets::default(),
            targets: BTreeMap::new(),
            schemas: BTreeMap::new(),
            all_readable: index.gaps().is_empty(),
            store: None,
        }
    }

    /// Looks wherever this state has resources.
    pub async fn add(&mut self, scan: &Scan) -> Result<()> {
        for (_, object) in scan.managed() {
            self.owned.extend(keys_for_listings(
                object.type_name(),
                &object.attributes.value(),
                &self.scanner.env.hasher,
            ));
        }
        self.add_targets(scan.managed().filter_map(|(index, _)| self.scanner.reader.target(scan, index)).collect())
            .await?;
        scan.add_secrets(&mut self.secrets, &self.schemas);
        Ok(())
    }

    /// For a state that has no resource to say where it lives.
    pub async fn look_where_configured(&mut self, state: &Location) -> Result<()> {
        let Scanner { env, reader, .. } = self.scanner;
        let is_placed = !self.targets.is_empty();
        let StateSettings { role, region, .. } = env.config.settings(state);
        let plugin = Plugin { source: "hashicorp/aws".into(), version: None };
        let target = Target { plugin, role, region: region.unwrap_or_else(|| reader.accounts.default_region()) };
        self.add_targets((!is_placed).then_some(target).into_iter().collect()).await
    }

    async fn add_targets(&mut self, targets: BTreeSet<Target>) -> Result<()> {
        let Scanner { env, reader, .. } = self.scanner;
        for mut target in targets.into_iter().filter(|target| !target.region.is_empty()) {
            // The default provider is newer than any that a state pins, and can list more.
            target.plugin.version = env.config.providers.get(&target.plugin.source).and_then(|p| p.version.clone());
            self.schemas.insert(target.plugin.source.clone(), reader.providers.schemas(&target.plugin).await?);
            self.targets.entry((target.role.clone(), target.region.clone())).or_insert(target);
        }
        Ok(())
    }

    /// The findings are filed under `scope`.
    pub async fn run(self, scope: &Location, deadline: Option<Instant>) -> (Vec<Finding>, Listing) {
        let Scanner { env, reader, .. } = self.scanner;
        let mut listing =
            Listing { regions: self.targets.keys().map(|(_, region)| region.clone()).collect(), ..Listing::default() };
        let mut ownership = Ownership::new(&env.hasher, self.owned);
        let mut work = Vec::new();
        let mut roles = BTreeSet::new();
        for target in self.targets.values() {
            let first_region = roles.insert(&target.role);
            let types = self.schemas.get(&target.plugin.source).into_iter().flat_map(|schemas| schemas.listable());
            let wanted = types.filter(|name| !is_part_of_another(name) && (first_region || !is_global(name)));
            work.extend(wanted.map(|name| (target, name)));
        }
        let lists = work.iter().map(|(target, type_name)| before(deadline, reader.providers.list(target, type_name)));
        let lists = join_limited(8, lists).await;
        for ((_, type_name), list) in work.iter().zip(&lists) {
            list.iter().flatten().flatten().for_each(|object| ownership.add_listed(type_name, object));
        }
        let context = Context {
            config: &env.config,
            state: scope,
            settings: &env.config.settings(scope),
            hasher: &env.hasher,
            account: "",
        };
        let mut unowned = Vec::new();
        // Backwards, so that of two types which list one object, the first by name stands.
        for ((target, type_name), list) in work.iter().zip(lists).rev() {
            match list.map_or(Err(Cause::TimedOut), |list| list.map_err(|failure| failure.cause)) {
                Err(cause) => drop(listing.failed.insert(type_name.clone(), cause)),
                Ok(mut objects) => {
                    listing.listed.insert(type_name.clone());
                    objects.retain(|object| ownership.is_unmanaged(type_name, object));
                    unowned.extend(objects.into_iter().map(|object| (*target, type_name, object)));
                }
            }
        }
        let is_one_region = listing.regions.iter().all(|region| *region == reader.accounts.default_region());
        let describe = async |(target, type_name, attributes): &(&Target, &String, Value)| {
            let region = &target.region;
            let unproved = Unowned { type_name, attributes, region, import_id: None, maker: None };
            context.unmanaged(&unproved, &self.secrets)?;
            let import_id = before(deadline, reader.import_id(target, type_name, attributes)).await.flatten();
            // An import looks in its provider's region, unless the id says otherwise.
            let import_id = import_id
                .map(|(id, _)| if is_one_region || is_global(type_name) { id } else { format!("{id}@{region}") });
            let maker = maker_of(self.store, &env.hasher, type_name, attributes).await;
            context.unmanaged(&Unowned { import_id: import_id.as_deref(), maker, ..unproved }, &self.secrets)
        };
        let described = join_limited(16, unowned.iter().map(&describe)).await;
        let mut findings = BTreeMap::new();
        for ((_, type_name, object), finding) in unowned.into_iter().zip(described) {
            let Some(finding) = finding else { continue };
            listing.objects.insert(finding.id.clone(), (type_name.clone(), object));
            findings.insert(finding.id.clone(), finding);
        }
        let mut findings: Vec<_> = findings.into_values().collect();
        findings.sort_by(|a, b| a.address.cmp(&b.address));
        for finding in findings.iter_mut().filter(|_| !self.all_readable) {
            // An open port is one whoever owns it.
            if finding.severity < Severity::Critical {
                finding.severity = Severity::Info;
            }
            finding.message += " Some states could not be read, and one of those may own it.";
        }
        let out_of_time = deadline.is_some_and(|deadline| deadline <= Instant::now());
        let problem = match (out_of_time, listing.listed.is_empty() && !self.targets.is_empty()) {
            (true, _) => {
                Some(("The search for unmanaged resources ran out of time.", "Raise functions.scanner_timeout."))
            }
            (_, true) => {
                Some(("No resource type could be listed.", "Use AWS provider 6, and allow the reader role to list."))
            }
            _ => None,
        };
        findings.extend(problem.map(|(message, advice)| {
            Finding::unchecked(scope, "", Cause::ProviderFailed, message.into()).with_steps([advice])
        }));
        (findings, listing)
    }
}

/// Without an answer the finding only lacks a name.
async fn maker_of(store: Option<&Store>, hasher: &KeyedHasher, type_name: &str, attributes: &Value) -> Option<Actor> {
    for key in maker_keys(hasher, type_name, attributes) {
        if let Ok(Some(maker)) = store?.value::<Maker>(&key).await {
            return Some(maker.actor);
        }
    }
    None
}
