//! Lists what exists, to name what no scanned state owns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use rules::config::StateSettings;
use rules::drift::unmanaged::{Owned, is_part_of_another};
use rules::drift::{Context, Secrets};
use rules::resource_types::is_global;
use rules::{Cause, Finding, Location, Severity};
use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;

use super::scan::Scan;
use super::scanner::Scanner;
use crate::concurrent::before;
use crate::estate::scopes_around;
use crate::ports::{Plugin, Schemas, Target};
use crate::states::{Opened, candidates, open_candidate};
use crate::{Result, first_error, join_limited};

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
    owned: Owned,
    secrets: Secrets,
    /// By role and region: wherever the states have resources.
    targets: BTreeMap<(Option<String>, String), Target>,
    schemas: BTreeMap<String, Arc<dyn Schemas>>,
    pub all_readable: bool,
}

impl<'a> Search<'a> {
    pub fn new(scanner: &'a Scanner) -> Self {
        let (owned, secrets, targets, schemas) = Default::default();
        Search { scanner, owned, secrets, targets, schemas, all_readable: true }
    }

    pub async fn add(&mut self, scan: &Scan) -> Result<()> {
        self.owned.add(&scan.loaded.state);
        self.add_targets(scan.managed().filter_map(|(index, _)| self.scanner.reader.target(scan, index)).collect())
            .await?;
        scan.add_secrets(&mut self.secrets, &self.schemas);
        Ok(())
    }

    /// For a state that has no resource to say where it lives.
    pub async fn look_where_configured(&mut self, state: &Location) -> Result<()> {
        let (Scanner { env, reader, .. }, is_placed) = (self.scanner, !self.targets.is_empty());
        let StateSettings { role, region, .. } = env.config.settings(state);
        let plugin = Plugin { source: "hashicorp/aws".into(), version: None };
        let target = Target { plugin, role, region: region.unwrap_or_else(|| reader.accounts.default_region()) };
        self.add_targets((!is_placed).then_some(target).into_iter().collect()).await
    }

    /// What the other watched states own, and those in the bucket of `state`, is not unmanaged either.
    pub async fn add_other_states(&mut self, state: &Location, is_added: impl Fn(&Location) -> bool) -> Result<()> {
        let env = &self.scanner.env;
        for scope in scopes_around(env, state) {
            let others = match candidates(env, &scope).await {
                Err(error) if error.is_transient() => return Err(error),
                listed => listed.inspect_err(|_| self.all_readable = false).unwrap_or_default(),
            };
            let others: Vec<_> =
                others.iter().filter(|(other, _)| !is_added(other) && !other.is_named_as_backup()).collect();
            for some in others.chunks(16) {
                let opened = join_all(some.iter().map(|(other, version)| open_candidate(env, other, version))).await;
                for opened in first_error(opened)?.into_iter().flatten() {
                    match opened {
                        Opened::State(loaded) => self.owned.add(&loaded.state),
                        Opened::Unscannable(_) => self.all_readable = false,
                        Opened::Nothing => {}
                    }
                }
            }
        }
        Ok(())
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
    pub async fn run(mut self, scope: &Location, deadline: Option<Instant>) -> (Vec<Finding>, Listing) {
        let Scanner { env, reader, .. } = self.scanner;
        let mut listing =
            Listing { regions: self.targets.keys().map(|(_, region)| region.clone()).collect(), ..Listing::default() };
        let (mut work, mut roles) = (Vec::new(), BTreeSet::new());
        for target in self.targets.values() {
            let first_region = roles.insert(&target.role);
            let types = self.schemas.get(&target.plugin.source).into_iter().flat_map(|schemas| schemas.listable());
            let wanted = types.filter(|name| !is_part_of_another(name) && (first_region || !is_global(name)));
            work.extend(wanted.map(|name| (target, name)));
        }
        let lists = work.iter().map(|(target, type_name)| before(deadline, reader.providers.list(target, type_name)));
        let lists = join_limited(8, lists).await;
        for ((_, type_name), list) in work.iter().zip(&lists) {
            list.iter().flatten().flatten().for_each(|object| self.owned.add_listed(type_name, object));
        }
        let context = Context {
            config: &env.config,
            state: scope,
            settings: &env.config.settings(scope),
            hasher: &env.hasher,
            account: "",
        };
        let mut findings = BTreeMap::new();
        // Backwards, so that of two types which list one object, the first by name stands.
        for ((target, type_name), list) in work.iter().zip(lists).rev() {
            match list.map_or(Err(Cause::TimedOut), |list| list.map_err(|failure| failure.cause)) {
                Err(cause) => drop(listing.failed.insert(type_name.clone(), cause)),
                Ok(objects) => {
                    listing.listed.insert(type_name.clone());
                    let unowned = objects.iter().filter(|object| self.owned.is_unmanaged(type_name, object));
                    for object in unowned {
                        let Some(finding) = context.unmanaged(type_name, object, &target.region, &self.secrets) else {
                            continue;
                        };
                        listing.objects.insert(finding.id.clone(), (type_name.clone(), object.clone()));
                        findings.insert(finding.id.clone(), finding);
                    }
                }
            }
        }
        let mut findings: Vec<_> = findings.into_values().collect();
        findings.sort_by(|a, b| a.address.cmp(&b.address));
        for finding in findings.iter_mut().filter(|_| !self.all_readable) {
            finding.severity = Severity::Info;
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
