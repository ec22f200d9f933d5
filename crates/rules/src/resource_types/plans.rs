//! The table that `plan --changed` uses. `plans.toml` describes the fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::names::Names;
use super::tables::table;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlansTable {
    pub pure_data: Names,
    pub only_in_the_state: Names,
    pub pure_attributes: BTreeMap<String, Names>,
    pub timed_by: BTreeMap<String, String>,
}

pub static PLANS: LazyLock<PlansTable> = LazyLock::new(|| table(include_str!("plans.toml")));

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_loads() {
        assert!(super::PLANS.only_in_the_state.has("random_id") && !super::PLANS.only_in_the_state.has("local_file"));
    }
}
