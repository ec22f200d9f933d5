//! Hashes a checkout, with what this machine and its credentials add to it.

use anyhow::{Result, ensure};
use rules::KeyedHasher;
use tfcode::graph::{Graph, Surroundings};
use warden::ports::Accounts;

use super::checkout::Checkout;
use crate::app::App;
use crate::project::locked_providers_in;

pub async fn caller_account(app: &App) -> Result<String> {
    Ok(app.accounts().await.account(None).await?)
}

impl Checkout {
    /// Terragrunt gives a module its inputs, and copies its code, only as it runs.
    pub fn insist_on_known_inputs(&self) -> Result<()> {
        let is_in_a_hook = std::env::var_os("TG_CTX_COMMAND").is_some();
        ensure!(
            self.command != Some("terragrunt") || is_in_a_hook,
            "Terragrunt's inputs are known only within one of its hooks"
        );
        Ok(())
    }

    /// `account` is that of the credentials at hand.
    pub fn graph(&self, account: &str, hasher: &KeyedHasher) -> Graph {
        let mut settings: Vec<_> =
            locked_providers_in(&self.working).into_iter().flat_map(<[String; 2]>::from).collect();
        if !self.code.every_provider_sets("aws", "assume_role") {
            settings.push(account.into());
        }
        if !self.code.every_provider_sets("aws", "region") {
            let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
            settings.extend(["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE"].into_iter().find_map(variable));
        }
        self.code.graph(&Surroundings {
            variables: &self.inputs.variables,
            settings,
            directory: &self.working.canonicalize().unwrap_or_default().to_string_lossy(),
            read_file: &|path| std::fs::read(self.working.join(path)).ok(),
            hash: &|parts| hasher.hash(parts),
        })
    }
}
