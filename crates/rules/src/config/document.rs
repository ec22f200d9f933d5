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
    /// The bucket, or a prefix in it.
    pub url: Location,
    /// The bucket's region.
    pub region: Option<String>,
    /// The DynamoDB table that locks its states. An empty string says that there is none.
    pub lock_table: Option<String>,
    /// A reference to an Azure connection string or a Google service account key.
    pub credentials: Option<String>,
    /// The module created the bucket, so locks in it are released by default.
    #[serde(default)]
    pub managed: bool,
    /// Only the keys that match are watched.
    #[serde(default)]
    pub include: Globs,
    /// The keys that match are not watched.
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
    /// The version to download if none is at hand.
    pub version: Option<String>,
    /// The registry to download from, as a host or a URL.
    pub registry: Option<String>,
    /// The URL of a network mirror, to download from in place of the registry.
    pub mirror: Option<String>,
    /// The provider block, typed by the provider's own schema.
    pub settings: serde_json::Map<String, Value>,
    /// Settings whose values are fetched when needed: `env:NAME`, `file:PATH`, or the ARN of a secret or parameter.
    pub secrets: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateRule {
    /// The states that it is for.
    #[serde(rename = "match")]
    pub states: Globs,
    /// The ARN of the role that reads their resources.
    pub role: Option<String>,
    /// Their region, where a state does not say.
    pub region: Option<String>,
    /// Their account, where a state does not say.
    #[serde(default, deserialize_with = "account_id")]
    pub account: Option<String>,
    /// The accounts in which `drift.role_pattern` may be used for them: ids, patterns, or `{key}` for an id in the key.
    #[serde(default, deserialize_with = "account_patterns")]
    pub accounts: Option<Vec<String>>,
    /// By the name of a provider alias, the `role` and `region` for its resources.
    #[serde(default)]
    pub aliases: BTreeMap<String, Alias>,
    /// The exact version of the AWS provider that reads them.
    pub provider_version: Option<String>,
    /// A label on their findings, such as a team.
    pub owner: Option<String>,
    /// The routes with this `channel` get their alerts.
    pub channel: Option<String>,
    /// Where suggested commands run. `{folder}` stands for the key's folder. What `record` stored wins over this.
    pub directory: Option<String>,
    /// What suggested commands run, such as `terragrunt`. What `record` stored wins over this.
    pub command: Option<String>,
    /// The var-files of suggested commands, with `{folder}` and `{workspace}` filled in. What `record` stored wins over
    /// this.
    #[serde(default, deserialize_with = "one_or_many")]
    pub var_files: Option<Vec<String>>,
    /// The S3 backend's setting, if it is not `env:`, so that suggested commands select the workspace.
    pub workspace_key_prefix: Option<String>,
    /// If true, destroying them is only `info`, and closes their findings.
    pub short_lived: Option<bool>,
    /// If true, they are not watched.
    pub exclude: Option<bool>,
    /// Their own `warn_after`, `release_plan_after` and `release_after`.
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
    /// How long a lock may be idle before a warning. The default is `1h`.
    pub warn_after: Option<Limit>,
    /// How long a plan's lock may be idle before it is released. The default is `2h`.
    pub release_plan_after: Option<Limit>,
    /// The same for any other lock. The default is `12h`. If only this is set, plans follow it when it is shorter or
    /// `never`.
    pub release_after: Option<Limit>,
    /// How long a warning must have been out before a release. The default is `30m`.
    pub notice: Span,
    /// How many locks one run may release. The default is 10.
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
    /// A write that loses at least this many objects may be a mass removal. The default is 5.
    pub mass_removal_count: usize,
    /// It must also lose this share of all objects. The default is 50.
    pub mass_removal_percent: usize,
    /// How long an object may be in two states or in none, or an output be stale, before an alert. The default is
    /// `30s`.
    pub time_to_move: Span,
    /// Any of `owned_twice`, `stale_reference`, `secret_in_state` and `orphaned`. With all four, findings do not follow
    /// a move.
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
    /// The time between scans. The module writes this.
    pub interval: Span,
    /// A folder of providers.
    pub plugin_dir: Option<String>,
    /// How many reads are made at a time. The default is 64, and it halves when AWS throttles.
    pub concurrency: usize,
    /// How long one call to a provider may take. The default is `90s`.
    pub read_timeout: Span,
    /// By service, or under `default`, how many resources and listings are read each second in one account.
    pub reads_per_second: BTreeMap<String, u32>,
    /// How many objects one job scans. The default is 500.
    pub shard_size: usize,
    /// If true, scheduled scans also look for what no state owns.
    pub unmanaged: bool,
    /// The ARN of the reader role, with `{account}` in place of the account's id.
    pub role_pattern: Option<String>,
    /// If true, a scan ends with a summary once a week.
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
    /// The states that it is for.
    pub state: Option<Globs>,
    /// The resources that it is for. An address covers all beneath it.
    pub address: Option<Globs>,
    /// The resource types that it is for.
    #[serde(rename = "type")]
    pub type_name: Option<Globs>,
    /// The attributes that it is for. An attribute covers all beneath it.
    pub attribute: Option<Globs>,
    /// The tag keys that it is for. With neither this nor `attribute`, it also hides failures to read.
    pub tag: Option<Globs>,
    /// Why these changes do not matter. It is required.
    pub reason: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SeverityRule {
    /// The states that it is for.
    pub state: Option<Globs>,
    /// The resources that it is for. An address covers all beneath it.
    pub address: Option<Globs>,
    /// The resource types that it is for.
    #[serde(rename = "type")]
    pub type_name: Option<Globs>,
    /// The attributes that it is for. An attribute covers all beneath it.
    pub attribute: Option<Globs>,
    /// One of `info`, `warning` and `critical`.
    pub level: Severity,
}

/// What `drift-revert` may undo.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevertRule {
    /// The states that it is for. The last rule that matches wins.
    pub state: Globs,
    /// The resource types that it is for. The default is all.
    #[serde(rename = "type")]
    pub type_name: Option<Globs>,
    /// For states in another account.
    pub role: Option<String>,
    /// The names or ARNs of roles whose changes stand. It needs CloudTrail.
    #[serde(default, deserialize_with = "roles")]
    pub exempt_roles: Option<Globs>,
    /// If true, it only says what it would do.
    #[serde(default)]
    pub dry_run: bool,
    /// How many reverts one scan or one CloudTrail record may cause. The default is 10.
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
