//! The configuration document, and how it is read.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::role_pattern::is_role_pattern;
use super::routes::{Destination, PagerDutyRoute, Route, SignedRoute, WebhookRoute};
use crate::arn::is_account;
use crate::{Globs, Limit, Location, Severity, Span};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub deployment: Option<Deployment>,
    pub backends: Vec<Backend>,
    /// The providers that may be launched, besides `hashicorp/aws`, by source.
    pub providers: BTreeMap<String, Provider>,
    pub states: Vec<StateRule>,
    pub ignore: Vec<IgnoreRule>,
    pub severity: Vec<SeverityRule>,
    pub slack: Vec<WebhookRoute>,
    pub teams: Vec<WebhookRoute>,
    pub pagerduty: Vec<PagerDutyRoute>,
    pub webhooks: Vec<SignedRoute>,
    pub revert: Vec<RevertRule>,
    pub locks: Locks,
    pub checks: Checks,
    pub drift: Drift,
}

/// What the module created. The module writes this; people don't.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    pub name: String,
    pub region: String,
    pub table: String,
    pub bucket: String,
    pub queue_url: String,
    /// Only where `drift-revert` is deployed, as is its role.
    pub revert_queue_url: Option<String>,
    pub revert_role: Option<String>,
    pub topic_arn: String,
    pub text_topic_arn: Option<String>,
    #[serde(default)]
    pub text_format: TextFormat,
    /// The role that the functions give to providers where no rule names another.
    pub reader_role: Option<String>,
    /// The functions' own roles, whose calls are ignored.
    #[serde(default)]
    pub roles: Vec<String>,
    /// The throwaway topic that a drill finds drift in.
    pub drill_topic_arn: Option<String>,
    /// With live drift: the accounts that should send CloudTrail's records, the deployment's own first.
    #[serde(default)]
    pub feed_accounts: Vec<String>,
    /// By function, the minutes between its scheduled runs.
    #[serde(default)]
    pub schedules: BTreeMap<String, i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextFormat {
    #[default]
    Email,
    AmazonQ,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    pub url: Location,
    pub region: Option<String>,
    /// An empty string says that there is none.
    pub lock_table: Option<String>,
    /// A reference to an Azure connection string or a Google service account key.
    pub credentials: Option<String>,
    /// The module created the bucket, so locks in it are released by default.
    #[serde(default)]
    pub managed: bool,
    #[serde(default)]
    pub include: Globs,
    #[serde(default)]
    pub exclude: Globs,
    /// Its writes are announced by events, and not only found by the sweep.
    #[serde(default)]
    pub events: bool,
    /// What a drill encrypts its objects with.
    pub kms_key: Option<String>,
    /// It came from a flag, and no deployment watches it.
    #[serde(skip)]
    pub only_names_a_table: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub version: Option<String>,
    /// The registry to download from, as a host or a URL.
    pub registry: Option<String>,
    pub mirror: Option<String>,
    /// The provider block, typed by the provider's own schema.
    pub settings: serde_json::Map<String, Value>,
    /// Settings whose values are fetched when needed: `env:NAME`, `file:PATH`, or the ARN of a secret or parameter.
    pub secrets: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateRule {
    #[serde(rename = "match")]
    pub states: Globs,
    pub role: Option<String>,
    pub region: Option<String>,
    #[serde(default, deserialize_with = "account_id")]
    pub account: Option<String>,
    /// Where `drift.role_pattern` may be used.
    #[serde(default, deserialize_with = "account_patterns")]
    pub accounts: Option<Vec<String>>,
    #[serde(default)]
    pub aliases: BTreeMap<String, Alias>,
    pub provider_version: Option<String>,
    pub owner: Option<String>,
    pub channel: Option<String>,
    pub directory: Option<String>,
    pub command: Option<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub var_files: Option<Vec<String>>,
    pub workspace_key_prefix: Option<String>,
    pub short_lived: Option<bool>,
    pub exclude: Option<bool>,
    #[serde(default)]
    pub locks: LockLimits,
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a name, or a list of names")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    Ok(Option::deserialize(deserializer)?.map(|given| match given {
        Given::One(file) => vec![file],
        Given::Many(files) => files,
    }))
}

/// Without quotes an id loses its leading zeros, and the console shows it with hyphens.
fn as_typed(account: Value) -> String {
    match account {
        Value::String(text) => text.trim().replace('-', ""),
        other => format!("{:0>12}", other.to_string()),
    }
}

fn no_account<E: serde::de::Error>(id: &str) -> E {
    E::custom(format!("{id:?} is no account id; give its 12 digits"))
}

fn account_id<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let id = as_typed(Value::deserialize(input)?);
    if is_account(&id) { Ok(Some(id)) } else { Err(no_account(&id)) }
}

fn account_patterns<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Vec<String>>, D::Error> {
    let given = match Value::deserialize(input)? {
        Value::Array(many) => many,
        one => vec![one],
    };
    let checked = given.into_iter().map(as_typed).map(|id| {
        let is_pattern = id.contains('*') && id.chars().all(|c| c == '*' || c.is_ascii_digit());
        if is_pattern || id == "{key}" || is_account(&id) { Ok(id) } else { Err(no_account(&id)) }
    });
    checked.collect::<Result<_, _>>().map(Some)
}

/// Where the resources under one provider alias are.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    pub role: Option<String>,
    pub region: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockLimits {
    pub warn_after: Option<Limit>,
    pub release_plan_after: Option<Limit>,
    pub release_after: Option<Limit>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Locks {
    pub warn_after: Option<Limit>,
    pub release_plan_after: Option<Limit>,
    pub release_after: Option<Limit>,
    /// How long a warning must have been out before a release.
    pub notice: Span,
    pub max_releases: usize,
}

impl Default for Locks {
    fn default() -> Self {
        Locks {
            warn_after: None,
            release_plan_after: None,
            release_after: None,
            notice: Span::minutes(30),
            max_releases: 10,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    pub mass_removal_count: usize,
    pub mass_removal_percent: usize,
    /// How long an object may be in two states, or in none, before that is alerted.
    pub time_to_move: Span,
    /// The checks across states that are not made.
    pub skip: Vec<AuditCheck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditCheck {
    OwnedTwice,
    StaleReference,
    SecretInState,
    Orphaned,
}

impl Checks {
    pub fn makes(&self, check: AuditCheck) -> bool {
        !self.skip.contains(&check)
    }

    pub fn makes_any(&self) -> bool {
        use AuditCheck::*;
        [OwnedTwice, StaleReference, SecretInState, Orphaned].into_iter().any(|check| self.makes(check))
    }
}

impl Default for Checks {
    fn default() -> Self {
        Checks { mass_removal_count: 5, mass_removal_percent: 50, time_to_move: Span::seconds(30), skip: Vec::new() }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Drift {
    pub interval: Span,
    pub plugin_dir: Option<String>,
    pub concurrency: usize,
    pub read_timeout: Span,
    /// Caps by service, or under `default`, in each account.
    pub reads_per_second: BTreeMap<String, u32>,
    pub shard_size: usize,
    pub unmanaged: bool,
    /// The ARN of the reader role, with `{account}` in place of the account's id.
    pub role_pattern: Option<String>,
    pub weekly_summary: bool,
}

impl Default for Drift {
    fn default() -> Self {
        Drift {
            interval: Span::hours(6),
            plugin_dir: None,
            concurrency: 64,
            // A deleted queue takes the provider 36 s to report.
            read_timeout: Span::seconds(90),
            reads_per_second: BTreeMap::new(),
            shard_size: 500,
            unmanaged: false,
            role_pattern: None,
            weekly_summary: false,
        }
    }
}

/// Every pattern that a rule gives must match.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IgnoreRule {
    pub state: Option<Globs>,
    pub address: Option<Globs>,
    #[serde(rename = "type")]
    pub type_name: Option<Globs>,
    pub attribute: Option<Globs>,
    pub tag: Option<Globs>,
    pub reason: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SeverityRule {
    pub state: Option<Globs>,
    pub address: Option<Globs>,
    #[serde(rename = "type")]
    pub type_name: Option<Globs>,
    pub attribute: Option<Globs>,
    pub level: Severity,
}

/// What `drift-revert` may undo.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevertRule {
    pub state: Globs,
    #[serde(rename = "type")]
    pub type_name: Option<Globs>,
    /// For states in another account.
    pub role: Option<String>,
    #[serde(default, deserialize_with = "roles")]
    pub exempt_roles: Option<Globs>,
    #[serde(default)]
    pub dry_run: bool,
    pub max_per_run: Option<u32>,
}

/// A role's session does not show its path, so a pattern loses its path too.
fn roles<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Globs>, D::Error> {
    let without_path = |role: String| match role.split_once(":role/").zip(role.rsplit_once('/')) {
        Some(((account, _), (_, name))) => format!("{account}:role/{name}"),
        None => role,
    };
    let roles: Vec<_> = one_or_many(input)?.into_iter().flatten().map(without_path).collect();
    let globs = Globs::new(roles.iter().map(String::as_str)).map_err(serde::de::Error::custom)?;
    Ok(Some(globs).filter(|globs| !globs.is_empty()))
}

const MAX_BYTES: usize = 1 << 20;

impl Config {
    /// Reads TOML, or JSON if the text starts as JSON or its comments do. The error is one line.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_BYTES {
            return Err("it is larger than the limit of 1 MB".into());
        }
        let text = tfstate::text(bytes);
        let config: Config = if text.trim_start().starts_with(['{', '/']) {
            let mut value = serde_json::from_str(&text).map_err(|error| not_json(&text, &error))?;
            drop_nulls(&mut value);
            serde_path_to_error::deserialize(value).map_err(|error| error.to_string())?
        } else {
            toml::from_str(&text).map_err(|error| {
                let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
                format!("line {}: {}", before.matches('\n').count() + 1, error.message())
            })?
        };
        config.problem().map_or(Ok(config), Err)
    }

    /// Routes that share a destination share its messages.
    pub fn routes(&self) -> Vec<Route<'_>> {
        let slack = self.slack.iter().map(|route| route.to(Destination::Slack));
        let teams = self.teams.iter().map(|route| route.to(Destination::Teams));
        let pagerduty = self.pagerduty.iter().map(Route::from);
        slack.chain(teams).chain(pagerduty).chain(self.webhooks.iter().map(Route::from)).collect()
    }

    pub fn destinations(&self) -> BTreeSet<Destination<'_>> {
        self.routes().into_iter().map(|route| route.destination).collect()
    }

    fn problem(&self) -> Option<String> {
        let hides_everything = |rule: &IgnoreRule| {
            [&rule.state, &rule.address, &rule.type_name, &rule.attribute, &rule.tag]
                .iter()
                .all(|globs| globs.is_none())
        };
        let has_route = |name: &&String| self.routes().iter().any(|route| route.channel == Some(name));
        if self.ignore.iter().any(hides_everything) {
            Some("an ignore rule needs a state, address, type, attribute or tag".into())
        } else if self.ignore.iter().any(|rule| rule.reason.trim().is_empty()) {
            Some("an ignore rule needs a reason".into())
        } else if self.drift.concurrency == 0 || self.drift.shard_size == 0 {
            Some("drift.concurrency and drift.shard_size must be at least 1".into())
        } else if self.drift.reads_per_second.values().any(|cap| *cap == 0) {
            Some("drift.reads_per_second must be at least 1".into())
        } else if self.drift.role_pattern.as_ref().is_some_and(|pattern| !is_role_pattern(pattern)) {
            Some("drift.role_pattern must be like arn:aws:iam::{account}:role/tfwarden-reader".into())
        } else if self.drift.role_pattern.is_none() && self.states.iter().any(|rule| rule.accounts.is_some()) {
            Some("states.accounts needs drift.role_pattern".into())
        } else if self.checks.mass_removal_percent > 100 {
            Some("checks.mass_removal_percent must be from 0 to 100".into())
        } else {
            let unrouted = self.states.iter().filter_map(|rule| rule.channel.as_ref()).find(|name| !has_route(name));
            unrouted.map(|name| format!("no route has the channel {name:?}"))
        }
    }
}

fn not_json(text: &str, error: &serde_json::Error) -> String {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let at_comment = line.get(error.column().saturating_sub(1)..).is_some_and(|rest| rest.starts_with(['/', '#']));
    format!("it is not valid JSON: {error}{}", if at_comment { "; JSON has no comments" } else { "" })
}

/// Terraform writes null for each optional attribute that is left out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(entries) => {
            entries.retain(|_, value| !value.is_null());
            entries.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
