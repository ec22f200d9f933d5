//! Finds the reader role of an account from one pattern. A state is its writers' word, so it may use only the accounts
//! that the operator has given it.

use wildmatch::WildMatch;

use crate::arn::{account_of_arn, is_account};

const PLACEHOLDER: &str = "{account}";

#[derive(Clone, Debug, Default)]
pub struct AccountRoles {
    pattern: String,
    /// Ids, or patterns of ids.
    allowed: Vec<String>,
    /// The deployment's own account, which has its own reader.
    home: Option<String>,
}

impl AccountRoles {
    /// `{key}` among `accounts` stands for the ids that `key` holds.
    pub fn new(pattern: &str, accounts: &[String], key: &str, home_role: Option<&str>) -> Self {
        let mut allowed = Vec::new();
        for account in accounts {
            match account.as_str() {
                "{key}" => {
                    let numbers = key.split(|c: char| !c.is_ascii_digit());
                    allowed.extend(numbers.filter(|number| is_account(number)).map(String::from));
                }
                _ => allowed.push(account.clone()),
            }
        }
        AccountRoles { pattern: pattern.into(), allowed, home: home_role.and_then(account_of_arn).map(String::from) }
    }

    pub fn role_in(&self, account: &str) -> Option<String> {
        let is_allowed = is_account(account) && self.allowed.iter().any(|one| WildMatch::new(one).matches(account));
        (is_allowed && self.home.as_deref() != Some(account)).then(|| self.pattern.replace(PLACEHOLDER, account))
    }

    /// Where just one account is allowed, it is the state's even if nothing in the state says so.
    pub fn only_role(&self) -> Option<String> {
        if let [only] = &self.allowed[..] { self.role_in(only) } else { None }
    }

    /// Changes whenever `role_in` might.
    pub fn description(&self) -> Option<String> {
        (!self.allowed.is_empty()).then(|| format!("{} {}", self.pattern, self.allowed.join(" ")))
    }
}

pub(super) fn is_role_pattern(text: &str) -> bool {
    let example = text.replace(PLACEHOLDER, "111111111111");
    text.contains(&format!("::{PLACEHOLDER}:role/")) && account_of_arn(&example).is_some()
}

#[cfg(test)]
mod tests {
    use crate::Location;
    use crate::config::Config;

    const CONFIG: &str = "drift.role_pattern = 'arn:aws:iam::{account}:role/r'\n\
        states = [{match = 'by-key/*', accounts = '{key}'}, {match = 'web/*', accounts = ['2*', 12345678901]}]";

    #[test]
    fn a_state_gets_a_role_only_in_the_accounts_that_a_rule_gives_it() {
        let config = Config::parse(CONFIG.as_bytes()).unwrap();
        let allowed = |key, account| config.settings(&Location::s3("b", key)).accounts.role_in(account).is_some();
        assert!(allowed("web/a", "222222222222") && allowed("web/a", "012345678901"));
        assert!(!allowed("web/a", "333333333333") && !allowed("web/a", "2:role/admin"));
        assert!(!allowed("other", "222222222222") && !allowed("by-key/1333333333333/a", "333333333333"));
        let by_key = config.settings(&Location::s3("b", "by-key/333333333333/a"));
        assert_eq!(by_key.role.unwrap(), "arn:aws:iam::333333333333:role/r");
    }

    #[test]
    fn a_pattern_or_a_list_that_could_not_work_is_refused() {
        for (text, cause) in [
            ("drift.role_pattern = 'arn:aws:iam::*:role/r'", "{account}"),
            ("states = [{match = '*', accounts = '*'}]", "needs drift.role_pattern"),
            ("states = [{match = '*', accounts = 'prod'}]", "12 digits"),
        ] {
            assert!(Config::parse(text.as_bytes()).unwrap_err().contains(cause), "{text}");
        }
    }
}
