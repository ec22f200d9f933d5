//! Hashes a checkout, with what this machine and its credentials add to it.

use std::collections::BTreeSet;

use anyhow::Result;
use rules::KeyedHasher;
use tfcode::graph::{Graph, Surroundings};

use super::checkout::Checkout;
use crate::project::locked_providers_in;

impl Checkout {
    /// `account` is that of the credentials at hand.
    pub fn graph(&self, account: &str, hasher: &KeyedHasher) -> Result<Graph> {
        let code = self.code()?;
        let mut settings: Vec<_> =
            locked_providers_in(&self.working).into_iter().flat_map(<[String; 2]>::from).collect();
        if !code.every_provider_sets("aws", "assume_role") {
            settings.push(account.into());
        }
        if !code.every_provider_sets("aws", "region") {
            let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
            settings.extend(["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE"].into_iter().find_map(variable));
        }
        // The provider reads its tags and some other settings from these.
        let of_the_provider =
            std::env::vars_os().map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let of_the_provider: BTreeSet<_> = of_the_provider.filter(|variable| variable.starts_with("TF_AWS_")).collect();
        settings.extend(of_the_provider);
        Ok(code.graph(&Surroundings {
            variables: &self.inputs.variables,
            settings,
            directory: &self.working.canonicalize().unwrap_or_default().to_string_lossy(),
            read_file: &|path| std::fs::read(self.working.join(path)).ok(),
            hash: &|parts| hasher.hash(parts),
        }))
    }
}
