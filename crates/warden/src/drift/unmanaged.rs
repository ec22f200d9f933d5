//! Lists what exists, to name what no scanned state owns.

use std::collections::{BTreeMap, BTreeSet};

use rules::drift::unmanaged::{Owned, is_global, is_part_of_another};
use rules::drift::{Cause, Context, Secrets};
use rules::{Finding, Location, Severity};
use serde::Serialize;

use super::scan::Scan;
use super::scanner::{Scanner, whole_state};
use crate::ports::Target;
use crate::{Result, join_limited};

#[derive(Debug, Default, Serialize)]
pub struct Listing {
    pub regions: BTreeSet<String>,
    pub listed: BTreeSet<String>,
    /// Types that the provider offers to list but could not, with the cause.
    pub failed: BTreeMap<String, &'static str>,
}

impl Scanner {
    /// Looks in each account and region where the states have resources.
    pub(super) async fn unmanaged(
        &self,
        scope: &Location,
        scans: &[Scan],
        all_readable: bool,
    ) -> Result<(Vec<Finding>, Listing)> {
        let mut owned = Owned::default();
        let mut places = BTreeMap::<(Option<String>, String), Target>::new();
        for scan in scans {
            owned.add(&scan.loaded.state);
            let targets = scan
                .loaded
                .state
                .objects
                .iter()
                .enumerate()
                .filter(|(_, o)| o.is_current_managed())
                .filter_map(|(i, _)| self.target(scan, i));
            for target in targets.filter(|target| !target.region.is_empty()) {
                let place =
                    places.entry((target.role.clone(), target.region.clone())).or_insert_with(|| target.clone());
                // The default provider is newer than any that a state pins, and can list more.
                place.plugin.version =
                    self.env.config.providers.get(&target.plugin.source).and_then(|p| p.version.clone());
            }
        }
        let mut listing =
            Listing { regions: places.keys().map(|(_, region)| region.clone()).collect(), ..Listing::default() };
        let (mut work, mut roles, mut schemas) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
        for target in places.values() {
            let first_region = roles.insert(&target.role);
            let provider = self.providers.schemas(&target.plugin).await?;
            let types = provider.listable().into_iter();
            schemas.insert(target.plugin.source.clone(), provider);
            work.extend(
                types
                    .filter(|name| !is_part_of_another(name) && (first_region || !is_global(name)))
                    .map(|name| (target, name)),
            );
        }
        let lists =
            join_limited(8, work.iter().map(|(target, type_name)| self.providers.list(target, type_name))).await;
        for ((_, type_name), list) in work.iter().zip(&lists) {
            list.iter().flatten().for_each(|object| owned.add_listed(type_name, object));
        }
        let (mut findings, mut secrets) = (BTreeMap::new(), Secrets::default());
        scans.iter().for_each(|scan| scan.add_secrets(&mut secrets, &schemas));
        let (config, hasher) = (&*self.env.config, &self.env.hasher);
        let context = Context { config, state: scope, settings: &config.settings(scope), hasher };
        // Backwards, so that of two types which list one object, the first by name stands.
        for ((target, type_name), list) in work.iter().zip(lists).rev() {
            match list {
                Err(failure) => drop(listing.failed.insert(type_name.clone(), failure.cause.name())),
                Ok(objects) => {
                    listing.listed.insert(type_name.clone());
                    let strays = objects.iter().filter(|object| owned.is_unmanaged(type_name, object));
                    let strays =
                        strays.filter_map(|object| context.unmanaged(type_name, object, &target.region, &secrets));
                    findings.extend(strays.map(|stray| (stray.id.clone(), stray)));
                }
            }
        }
        let mut findings: Vec<_> = findings.into_values().collect();
        findings.sort_by(|a, b| a.address.cmp(&b.address));
        if !all_readable {
            for stray in &mut findings {
                stray.severity = Severity::Info;
                stray.message += " Some states could not be read, and one of those may own it.";
            }
        }
        if listing.listed.is_empty() && !places.is_empty() {
            findings.push(whole_state(
                scope,
                Cause::ProviderFailed,
                "No type could be listed. That needs AWS provider 6 and permission to list.",
            ));
        }
        Ok((findings, listing))
    }
}
