//! Terraform's providers, the accounts that they read, and the secrets that they need.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use rules::Cause;
use rules::compare::{Proposal, Reading};
use rules::drift::ChildQuery;
use rules::plan::instance::PlannedValues;
use rules::repair::Action;
use secrecy::SecretString;
use serde_json::Value;
use tfstate::{Object, Schema};

use crate::{Error, Result};

/// Secrets by reference: `env:NAME`, `file:PATH`, or the ARN of a secret or parameter.
#[async_trait]
pub trait SecretSource: Send + Sync {
    async fn fetch(&self, reference: &str) -> Result<SecretString>;
}

/// The cloud accounts that providers read. With no role, the reader's own.
#[async_trait]
pub trait Accounts: Send + Sync {
    fn default_region(&self) -> String;
    async fn account(&self, role: Option<&str>) -> Result<String>;
    /// Assumes the role now, whatever credentials for it are at hand.
    async fn try_role(&self, role: &str) -> Result<()> {
        self.account(Some(role)).await.map(drop)
    }
    /// The environment variables that let a provider act as that role for at least the next 15 minutes.
    async fn environment(&self, role: Option<&str>) -> Result<Vec<(String, SecretString)>>;
    /// The ids of the access keys that the caller may be signing in with.
    async fn own_keys(&self) -> Result<Vec<String>>;
    async fn bucket_exists(&self, role: Option<&str>, region: &str, name: &str) -> Result<bool>;
    /// For a secret that is waiting to be deleted.
    async fn secret_deleted_at(&self, role: Option<&str>, region: &str, arn: &str) -> Result<Option<Timestamp>>;
    /// Each has an `arn`, a `protocol` and an `endpoint`.
    async fn subscriptions(&self, role: Option<&str>, region: &str, topic_arn: &str) -> Result<Vec<Value>>;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plugin {
    pub source: String,
    /// `None` takes the newest at hand.
    pub version: Option<String>,
}

/// A provider, and where it should look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub plugin: Plugin,
    pub role: Option<String>,
    pub region: String,
}

pub trait Schemas: Send + Sync {
    fn version(&self) -> &str;
    fn resource(&self, type_name: &str) -> Option<Arc<Schema>>;
    fn listable(&self) -> Vec<String>;
}

/// The text may quote secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct ReadFailure {
    pub cause: Cause,
    pub text: String,
}

impl ReadFailure {
    /// `cause` is the cause unless the error may pass.
    pub fn of(error: &Error, cause: Cause) -> Self {
        ReadFailure { cause: if error.is_transient() { Cause::Unavailable } else { cause }, text: error.to_string() }
    }
}

/// An object as a plan finds it.
pub struct Prior<'a> {
    pub type_name: &'a str,
    pub attributes: &'a Value,
    /// The provider's own bytes.
    pub private: Vec<u8>,
}

#[derive(Clone)]
pub struct Imported {
    pub attributes: Value,
    pub private: Vec<u8>,
}

#[async_trait]
pub trait Providers: Send + Sync {
    async fn schemas(&self, plugin: &Plugin) -> Result<Arc<dyn Schemas>>;
    /// Starts a process early, so that it is ready by the first read.
    async fn warm(&self, target: &Target);
    async fn read(&self, target: &Target, object: &Object) -> Result<Reading, ReadFailure>;
    /// `None` if this version of the provider has no way to find them.
    async fn children(&self, target: &Target, query: &ChildQuery) -> Result<Option<Vec<Value>>, ReadFailure>;
    /// The attributes that differ, and for which the provider would plan no change all the same.
    async fn respelt(&self, target: &Target, object: &Object, reading: &Reading) -> Result<Vec<String>, ReadFailure>;
    async fn list(&self, target: &Target, type_name: &str) -> Result<Vec<Value>, ReadFailure>;
    /// Changes nothing.
    async fn plan(&self, target: &Target, prior: &Prior<'_>, proposal: &Proposal)
    -> Result<PlannedValues, ReadFailure>;
    /// Reads the object that `terraform import` would, and writes no state. `None` if there is none.
    async fn import(&self, target: &Target, type_name: &str, id: &str) -> Result<Option<Imported>, ReadFailure>;
}

/// Only the CLI and `drift-revert` build one, so nothing else can change infrastructure.
#[async_trait]
pub trait ProviderWriter: Send + Sync {
    /// Plans it, and changes nothing.
    async fn check(&self, target: &Target, action: &Action) -> Result<(), ReadFailure>;
    /// One attempt, which returns the object as it then is. After a failure it may or may not have taken effect.
    async fn apply(&self, target: &Target, action: &Action) -> Result<Value, ReadFailure>;
}
