//! What the configuration says about one state.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfstate::Object;

use super::{AccountRoles, Alias, Backend, Config, IgnoreRule, LockLimits, RevertRule, SeverityRule, StateRule};
use crate::arn::account_of_arn;
use crate::code::KnownCode;
use crate::finding::CodePlace;
use crate::{Globs, Location, Scheme, keys};

#[derive(Clone, Debug, Default)]
pub struct StateSettings {
    pub role: Option<String>,
    pub region: Option<String>,
    pub account: Option<String>,
    pub accounts: AccountRoles,
    pub aliases: BTreeMap<String, Alias>,
    pub provider_version: Option<String>,
    pub owner: Option<String>,
    pub channel: Option<String>,
    pub directory: Option<String>,
    pub command: Option<String>,
    pub var_files: Vec<String>,
    pub short_lived: bool,
    pub excluded: bool,
    pub locks: LockLimits,
    pub managed_bucket: bool,
    pub lock_table: Option<String>,
    pub workspace: Option<String>,
    /// The key could be a workspace's, under a prefix that no rule gives.
    pub may_be_workspace: bool,
    pub code: Option<Arc<KnownCode>>,
    /// The state has been written since, so the code hides nothing.
    pub code_is_outdated: bool,
}

impl StateSettings {
    /// What was recorded of a real run takes the place of what the configuration says. `etag` is the state's.
    pub fn learn(&mut self, code: KnownCode, etag: &str) {
        let checkout = code.checkout.clone();
        self.directory = Some(checkout.directory).filter(|directory| directory != ".");
        self.command = checkout.command.or(self.command.take());
        self.var_files = checkout.var_files;
        if let Some(workspace) = checkout.workspace {
            (self.workspace, self.may_be_workspace) = (Some(workspace).filter(|name| name != "default"), false);
        }
        (self.code_is_outdated, self.code) = (code.etag != etag, Some(Arc::new(code)));
    }

    /// `None` unless the code is known, and is that of the state's current version.
    pub(crate) fn current_code(&self) -> Option<&KnownCode> {
        self.code.as_deref().filter(|_| !self.code_is_outdated)
    }

    /// Changes whenever the role that reads the state might.
    pub fn reader(&self) -> Option<String> {
        self.role.clone().or_else(|| self.accounts.description())
    }

    pub fn place_of(&self, object: &Object) -> Option<CodePlace> {
        self.code.as_ref()?.place_of(object, self.code_is_outdated)
    }
}

/// Which resources a rule is about. What it leaves out matches everything.
pub struct Selector<'a> {
    pub state: Option<&'a Globs>,
    pub address: Option<&'a Globs>,
    pub type_name: Option<&'a Globs>,
}

impl IgnoreRule {
    pub fn selector(&self) -> Selector<'_> {
        Selector { state: self.state.as_ref(), address: self.address.as_ref(), type_name: self.type_name.as_ref() }
    }
}

impl SeverityRule {
    pub fn selector(&self) -> Selector<'_> {
        Selector { state: self.state.as_ref(), address: self.address.as_ref(), type_name: self.type_name.as_ref() }
    }
}

impl RevertRule {
    pub fn cap(&self) -> u32 {
        self.max_per_run.unwrap_or(10)
    }

    /// CloudTrail names a role by its session, without its path. A pattern may give the role's name or its ARN.
    pub fn exempts(&self, caller: &str) -> bool {
        let mut names = vec![caller.to_string()];
        if let Some((name, _)) = caller.split_once(":assumed-role/").and_then(|(_, session)| session.split_once('/')) {
            let partition = caller.split(':').nth(1);
            let account = account_of_arn(caller);
            let arn = format!("arn:{}:iam::{}:role/{name}", partition.unwrap_or("aws"), account.unwrap_or_default());
            names.extend([name.into(), arn]);
        }
        self.exempt_roles.as_ref().is_some_and(|globs| names.iter().any(|name| globs.matches(name)))
    }
}

impl Config {
    /// The most specific backend that holds `location`, or else one in its bucket.
    pub fn backend(&self, location: &Location) -> Option<&Backend> {
        let in_bucket = || self.backends.iter().filter(|backend| backend.url.with_key("").covers(location));
        let holding = in_bucket().filter(|backend| backend.url.covers(location));
        holding.max_by_key(|backend| backend.url.key.len()).or_else(|| in_bucket().next())
    }

    /// A flag overrides what the configuration says about a bucket's lock table. An empty name means that it has none.
    pub fn set_lock_table(&mut self, location: &Location, table: &str) {
        let bucket = location.with_key("");
        if self.backend(location).is_none() {
            self.backends.push(Backend {
                url: bucket.clone(),
                region: None,
                lock_table: None,
                credentials: None,
                managed: false,
                include: Globs::default(),
                exclude: Globs::default(),
                events: false,
                kms_key: None,
                only_names_a_table: true,
            });
        }
        for backend in self.backends.iter_mut().filter(|backend| bucket.covers(&backend.url)) {
            backend.lock_table = Some(table.into());
        }
    }

    /// For each setting, the last matching rule that gives it wins.
    pub fn settings(&self, state: &Location) -> StateSettings {
        // No rule is about a drill's objects, and no job but the drill looks at them.
        if keys::is_drill(&state.key) {
            return StateSettings { excluded: true, ..StateSettings::default() };
        }
        let rules: Vec<_> = self.states.iter().filter(|rule| rule.states.matches_state(state)).collect();
        fn last<T>(rules: &[&StateRule], get: impl Fn(&StateRule) -> Option<T>) -> Option<T> {
            rules.iter().rev().find_map(|rule| get(rule))
        }
        let backend = self.backend(state);
        let left_out = backend.is_some_and(|backend| {
            backend.exclude.matches_state(state)
                || !(backend.include.is_empty() || backend.include.matches_state(state))
        });
        let is_s3 = state.scheme == Scheme::S3;
        let prefix = last(&rules, |rule| rule.workspace_key_prefix.clone()).filter(|_| is_s3);
        let workspace = prefix.as_ref().map_or(state.workspace(), |prefix| keys::workspace_in(&state.key, prefix));
        let key = workspace.map_or(state.key.as_str(), |(_, key)| key);
        let folder = key.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let directory = last(&rules, |rule| rule.directory.clone());
        // Where the key's folder is a directory of code, it is no workspace's name.
        let is_placed = prefix.is_some() || directory.as_ref().is_some_and(|text| text.contains("{folder}"));
        let var_files = last(&rules, |rule| rule.var_files.clone()).unwrap_or_default();
        let workspace_name = workspace.map_or("default", |(name, _)| name);
        let var_file = |file: &String| file.replace("{folder}", folder).replace("{workspace}", workspace_name);
        let account = last(&rules, |rule| rule.account.clone());
        let accounts = self.account_roles(&last(&rules, |rule| rule.accounts.clone()).unwrap_or_default(), &state.key);
        let by_pattern = || account.as_ref().map_or_else(|| accounts.only_role(), |account| accounts.role_in(account));
        StateSettings {
            role: last(&rules, |rule| rule.role.clone()).or_else(by_pattern),
            region: last(&rules, |rule| rule.region.clone()),
            account,
            accounts,
            aliases: rules.iter().flat_map(|rule| rule.aliases.clone()).collect(),
            provider_version: last(&rules, |rule| rule.provider_version.clone()),
            owner: last(&rules, |rule| rule.owner.clone()),
            channel: last(&rules, |rule| rule.channel.clone()),
            directory: directory.map(|text| text.replace("{folder}", folder)),
            command: last(&rules, |rule| rule.command.clone()),
            var_files: var_files.iter().map(var_file).collect(),
            short_lived: last(&rules, |rule| rule.short_lived).unwrap_or(false),
            excluded: left_out || last(&rules, |rule| rule.exclude).unwrap_or(false),
            locks: LockLimits {
                warn_after: last(&rules, |rule| rule.locks.warn_after).or(self.locks.warn_after),
                release_plan_after: last(&rules, |rule| rule.locks.release_plan_after)
                    .or(self.locks.release_plan_after),
                release_after: last(&rules, |rule| rule.locks.release_after).or(self.locks.release_after),
            },
            managed_bucket: backend.is_some_and(|backend| backend.managed),
            lock_table: backend.and_then(|backend| backend.lock_table.clone()).filter(|table| !table.is_empty()),
            workspace: workspace.map(|(name, _)| name.into()),
            may_be_workspace: is_s3 && !is_placed && workspace.is_none() && state.key.contains('/'),
            code: None,
            code_is_outdated: false,
        }
    }

    /// The account that a role is in. With no role it is the deployment's own, and empty if there is no deployment.
    pub fn account_of_role(&self, role: Option<&str>) -> String {
        role.or(self.home_role()).and_then(account_of_arn).unwrap_or_default().into()
    }

    fn home_role(&self) -> Option<&str> {
        self.deployment.as_ref()?.reader_role.as_deref()
    }

    pub fn account_roles(&self, allowed: &[String], key: &str) -> AccountRoles {
        let home = self.home_role();
        let roles = |pattern: &String| AccountRoles::new(pattern, allowed, key, home);
        self.drift.role_pattern.as_ref().map(roles).unwrap_or_default()
    }

    /// The last that matches, with its position.
    pub fn revert_rule(&self, state: &Location, type_name: &str) -> Option<(usize, &RevertRule)> {
        self.revert.iter().enumerate().rfind(|(_, rule)| {
            rule.state.matches_state(state) && rule.type_name.as_ref().is_none_or(|globs| globs.matches(type_name))
        })
    }

    /// Whether an object could be a state that we watch. Only its content can settle that.
    pub fn may_be_state(&self, object: &Location) -> bool {
        let key = &object.key;
        !(key.ends_with(".tflock") || key.ends_with('/') || keys::is_copy(key) || self.settings(object).excluded)
    }

    /// The buckets and prefixes that a deployment watches.
    pub fn buckets(&self) -> impl Iterator<Item = &Location> {
        self.backends.iter().filter(|backend| !backend.only_names_a_table).map(|backend| &backend.url)
    }

    pub fn watches(&self, state: &Location) -> bool {
        self.buckets().any(|bucket| bucket.covers(state)) && self.may_be_state(state)
    }

    pub fn owner_of(&self, state: &str) -> Option<String> {
        self.settings(&state.parse().ok()?).owner
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Limit, Span};

    const TOML: &str = "[[backends]]\nurl = 's3://b/'\nexclude = '*.zip'\n[locks]\nwarn_after = '90m'\n\
        [[states]]\nmatch = '*'\nowner = 'all'\ndirectory = 'live/{folder}'\n\
        [[states]]\nmatch = ['*prod/*']\nowner = 'sre'\nlocks.release_after = 'Never'\n";

    #[test]
    fn later_rules_override_earlier_ones_setting_by_setting() {
        let config = Config::parse(format!("\u{feff}{}", TOML.replace('\n', "\r\n")).as_bytes()).unwrap();
        let settings = config.settings(&Location::s3("b", "env:/blue/prod/db/terraform.tfstate"));
        assert_eq!((settings.owner.unwrap(), settings.directory.unwrap()), ("sre".into(), "live/prod/db".into()));
        assert_eq!(settings.workspace.as_deref(), Some("blue"));
        assert_eq!(settings.locks.release_after, Some(Limit::Never));
        assert_eq!(settings.locks.warn_after, Some(Limit::After(Span::minutes(90))));
        assert!(config.may_be_state(&Location::s3("b", "plain")) && !config.may_be_state(&Location::s3("b", "a.zip")));
    }

    #[test]
    fn an_account_id_and_a_zero_need_no_quotes() {
        for text in [
            "[[states]]\nmatch = '*'\naccount = 12345678901\nlocks.warn_after = 0",
            r#"{"states": [{"match": "*", "account": 12345678901, "locks": {"warn_after": 0}}]}"#,
            r#"{"states": [{"match": "*", "account": "0123-4567-8901", "locks": {"warn_after": "0"}}]}"#,
        ] {
            let settings = Config::parse(text.as_bytes()).unwrap().settings(&Location::s3("b", "k"));
            assert_eq!(settings.account.as_deref(), Some("012345678901"));
            assert_eq!(settings.locks.warn_after, Some(Limit::After(Span::seconds(0))));
        }
        assert!(Config::parse(b"locks.notice = 30").unwrap_err().contains("no unit"));
        assert!(Config::parse(b"[[states]]\nmatch = '*'\naccount = 'prod'").unwrap_err().contains("12 digits"));
    }

    #[test]
    fn a_value_of_the_wrong_type_is_named_by_its_key() {
        for (text, key) in [
            (r#"{"drift": {"concurrency": "2"}}"#, "drift.concurrency"),
            (r#"{"drift": {"shard_size": 1.5}}"#, "drift.shard_size"),
            (r#"{"slack": [{"webhook": "a"}, {"webhook": true}]}"#, "slack[1].webhook"),
        ] {
            let error = Config::parse(text.as_bytes()).unwrap_err();
            assert!(error.starts_with(key), "{error}");
        }
    }

    #[test]
    fn a_misspelt_key_is_named_in_one_line() {
        for text in ["[locks]\nwarn_afer = '1h'", r#"{"locks": {"warn_afer": "1h"}}"#] {
            let error = Config::parse(text.as_bytes()).unwrap_err();
            assert!(error.contains("warn_afer") && error.contains("warn_after") && !error.contains('\n'), "{error}");
        }
    }
}
