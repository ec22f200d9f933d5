//! Keeps a new block to one environment, where several share a root module.

use serde_json::Value;
use tfstate::quote;

use crate::eval::Scope;
use crate::roots::Environment;
use crate::writing::print;
use crate::{Code, Files};

/// Variables that may tell environments apart.
const MAX_CONDITIONS: usize = 8;

/// What may hold in this environment alone: its workspace, or a variable with a name such as `env`.
pub(super) fn conditions(
    root: &Scope,
    code: &Code,
    environment: &Environment,
    may_be_secret: &dyn Fn(&Value) -> bool,
) -> Vec<String> {
    let workspace = environment.workspace.iter().map(|name| format!("terraform.workspace == {}", quote(name)));
    let names = code.calls.get("").into_iter().flat_map(|root| root.module.of_kind("variable")).map(|(name, _)| name);
    let names_an_environment =
        |name: &&String| ["env", "stage", "account", "name", "prefix"].iter().any(|word| name.contains(word));
    let mut names: Vec<_> = names.filter(names_an_environment).collect();
    names.sort_by_key(|name| !name.contains("env") && !name.contains("stage"));
    let by_variable = names.into_iter().filter_map(|name| {
        let value =
            root.value(&name.parse().ok()?).json().filter(|value| value.is_string() && !may_be_secret(value))?;
        Some(format!("{name} == {}", quote(value.as_str()?)))
    });
    workspace.chain(by_variable).take(MAX_CONDITIONS).collect()
}

/// Where a block that is added to an environment's directory takes effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    HereAlone,
    /// Here alone, under this condition.
    Under(String),
    /// Nothing in the code tells this environment from another.
    Shared,
}

pub fn reach(
    files: &Files,
    own: &Environment,
    others: &[Environment],
    may_be_secret: &dyn Fn(&Value) -> bool,
) -> Reach {
    let sharing: Vec<_> = others.iter().filter(|other| other.directory == own.directory).collect();
    if own.is_unit || (sharing.is_empty() && own.workspace.as_deref().is_none_or(|name| name == "default")) {
        return Reach::HereAlone;
    }
    let Ok(loaded) = own.load(files) else { return Reach::Shared };
    let is_false_in = |condition: &str, other: &Environment| {
        let (Ok(loaded), Ok(condition)) = (other.load(files), condition.parse()) else { return false };
        loaded.evaluator(files, None, false).root().value(&condition).json() == Some(false.into())
    };
    let candidates = conditions(&loaded.evaluator(files, None, false).root(), &loaded.code, own, may_be_secret);
    let mut fitting = candidates.into_iter().filter(|one| sharing.iter().all(|other| is_false_in(one, other)));
    fitting.next().map_or(Reach::Shared, Reach::Under)
}

pub(super) fn import(address: &str, id: &str, condition: Option<&str>) -> String {
    let mut arguments =
        Vec::from_iter(condition.map(|condition| ("for_each".into(), format!("toset({condition} ? [\"this\"] : [])"))));
    arguments.extend([("to".into(), address.into()), ("id".into(), quote(id))]);
    format!("import {}", print::braced(&print::aligned(&arguments)))
}
