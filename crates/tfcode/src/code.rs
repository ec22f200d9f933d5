//! A root module, and every module that it calls.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use semver::Version;
use serde::Deserialize;
use tfstate::Object;

use crate::file::{CodeError, File, Line, joined};
use crate::module::{Layers, Module};

const MAX_DEPTH: usize = 40;
const MAX_CALLS: usize = 50_000;

pub struct Code {
    /// By the names of the calls that lead to each, with dots between. The root's is empty.
    pub(crate) calls: BTreeMap<String, Call>,
}

pub(crate) struct Call {
    pub module: Arc<Module>,
    pub directory: String,
    /// For a module that `terraform init` fetched: the call, in the user's own code, that led to it.
    pub fetched_for: Option<Line>,
}

/// What becomes of a call whose module has not been fetched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    IsAnError,
    IsLeftOut,
}

/// An entry of `.terraform/modules/modules.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Installed {
    key: String,
    #[serde(default)]
    source: String,
    #[serde(default)]
    version: String,
    dir: String,
}

impl Installed {
    /// Whether `terraform init` would leave it as it is for this call.
    fn serves(&self, source: &str, constraints: Option<&str>) -> bool {
        // Terraform stores a source spelt out in full.
        let words = |source: &str| -> Vec<String> {
            let spelt_out = ["", "git", "https", "ssh", "registry.terraform.io", "registry.opentofu.org"];
            let all = source.split(['/', ':', '@', '?']).map(|word| word.trim_end_matches(".git").to_lowercase());
            all.filter(|word| !spelt_out.contains(&word.as_str())).collect()
        };
        let fits = |constraints| Version::parse(&self.version).is_ok_and(|version| allows(constraints, &version));
        words(source) == words(&self.source) && constraints.is_none_or(fits)
    }
}

fn allows(constraints: &str, version: &Version) -> bool {
    constraints.split(',').map(str::trim).filter(|one| !one.is_empty()).all(|one| {
        let (operator, number) = one.split_at(one.find(|c: char| c.is_ascii_alphanumeric()).unwrap_or(0));
        let number = number.trim_start_matches('v');
        let given = number.split('.').count();
        let Ok(named) = Version::parse(&(number.to_string() + &".0".repeat(3usize.saturating_sub(given)))) else {
            return false;
        };
        match operator.trim() {
            "" | "=" => *version == named,
            "!=" => *version != named,
            ">" => *version > named,
            ">=" => *version >= named,
            "<" => *version < named,
            "<=" => *version <= named,
            "~>" => *version >= named && version.major == named.major && (given < 3 || version.minor == named.minor),
            _ => false,
        }
    })
}

/// A saved plan has the bare list.
#[derive(Deserialize)]
#[serde(untagged)]
enum Manifest {
    Bare(Vec<Installed>),
    Wrapped {
        #[serde(rename = "Modules")]
        modules: Vec<Installed>,
    },
}

pub(crate) fn is_local(source: &str) -> bool {
    source.starts_with("./") || source.starts_with("../")
}

/// What goes before an address within a call: `module.a.module.b.`
pub(crate) fn prefix(key: &str) -> String {
    key.split('.').filter(|name| !name.is_empty()).map(|name| format!("module.{name}.")).collect()
}

/// The address of an object's provider block, such as `provider.aws.eu`, with OpenTofu's instance key if it has one.
pub(crate) fn provider_block(object: &Object) -> String {
    let provider = &object.provider;
    let module = provider.address.split_once("provider").map_or("", |(module, _)| module);
    provider.alias.iter().fold(format!("{module}provider.{}", provider.name), |block, alias| block + "." + alias)
}

impl Code {
    /// `manifest` is the text of `modules.json`, or empty. `read` gives the files for a call's key and directory.
    pub fn load(
        manifest: &str,
        mut read: impl FnMut(&str, &str) -> Result<Vec<File>, CodeError>,
    ) -> Result<Self, CodeError> {
        Code::of_modules(manifest, Missing::IsAnError, |key, directory| {
            Module::parse(read(key, directory)?).map(Arc::new)
        })
    }

    pub(crate) fn of_one(module: Arc<Module>) -> Self {
        Code { calls: [(String::new(), Call { module, directory: ".".into(), fetched_for: None })].into() }
    }

    pub(crate) fn of_modules(
        manifest: &str,
        missing: Missing,
        mut read: impl FnMut(&str, &str) -> Result<Arc<Module>, CodeError>,
    ) -> Result<Self, CodeError> {
        let (Manifest::Bare(installed) | Manifest::Wrapped { modules: installed }) =
            serde_json::from_str(manifest).unwrap_or(Manifest::Bare(Vec::new()));
        let installed: HashMap<_, _> = installed.iter().map(|one| (&one.key, one)).collect();
        let mut calls = BTreeMap::new();
        let mut parsed = HashMap::<String, Arc<Module>>::new();
        let mut pending = vec![(String::new(), ".".to_string(), None::<Line>)];
        while let Some((key, directory, fetched_for)) = pending.pop() {
            let module = match parsed.get(&directory) {
                Some(module) => module.clone(),
                None => read(&key, &directory)?,
            };
            for (name, call) in module.of_kind("module") {
                let inner = format!("{key}.{}", name.trim_start_matches("module.")).trim_start_matches('.').to_string();
                let refused = |why: String| Err(CodeError::At(call.first().line(), why));
                if inner.split('.').count() > MAX_DEPTH || calls.len() > MAX_CALLS {
                    return refused(format!("modules go past the limit of {MAX_DEPTH} deep or {MAX_CALLS} calls"));
                }
                let source = call.attribute("source").and_then(|(_, source)| source.value.as_str());
                let constraints = call.attribute("version").and_then(|(_, version)| version.value.as_str());
                let is_current = |one: &&&Installed| {
                    missing == Missing::IsAnError || source.is_none_or(|source| one.serves(source, constraints))
                };
                let installed = installed.get(&inner).filter(is_current);
                let (place, fetched) = match (source.filter(|source| is_local(source)), installed) {
                    (Some(source), _) => (joined(&directory, source), false),
                    (_, Some(installed)) => (joined(".", &installed.dir), !is_local(&installed.source)),
                    _ if missing == Missing::IsLeftOut => continue,
                    _ => return refused(format!("{name} is not installed; run terraform init")),
                };
                pending.push((inner, place, fetched_for.clone().or(fetched.then(|| call.first().line()))));
            }
            parsed.insert(directory.clone(), module.clone());
            calls.insert(key, Call { module, directory, fetched_for });
        }
        Ok(Code { calls })
    }

    /// Every word of the code that starts so, such as the names of a provider's types.
    pub fn words_starting(&self, start: &str) -> BTreeSet<String> {
        let modules: BTreeMap<_, _> = self.calls.values().map(|call| (&call.directory, &call.module)).collect();
        let blocks = modules.values().flat_map(|module| module.blocks.values()).flat_map(|layers| &layers.0);
        let files: BTreeMap<_, _> = blocks.map(|one| (&one.file.path, &one.file.text)).collect();
        let words = files.values().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        words.filter(|word| word.starts_with(start)).map(String::from).collect()
    }

    pub fn provider_blocks(&self, provider: &str) -> impl Iterator<Item = &Layers> {
        let blocks = self.calls.values().flat_map(|call| call.module.of_kind("provider"));
        blocks.filter(move |(name, _)| name.split('.').nth(1) == Some(provider)).map(|(_, layers)| layers)
    }

    pub fn any_provider_sets(&self, provider: &str, setting: &str) -> bool {
        self.provider_blocks(provider).any(|layers| layers.setting(setting).is_some())
    }

    pub fn declares_variable(&self, name: &str) -> bool {
        self.find(&format!("var.{name}")).is_some()
    }

    /// Whether there are blocks for this provider, and each has that setting.
    pub fn every_provider_sets(&self, provider: &str, setting: &str) -> bool {
        let mut blocks = self.provider_blocks(provider).peekable();
        blocks.peek().is_some() && blocks.all(|layers| layers.setting(setting).is_some())
    }

    /// The key of the call that holds a block, and the block. The address has no instance keys.
    pub(crate) fn find(&self, address: &str) -> Option<(&String, &Call, &Layers)> {
        let mut names = Vec::new();
        let mut rest = address;
        while let Some((name, after)) = rest.strip_prefix("module.").and_then(|rest| rest.split_once('.')) {
            names.push(name);
            rest = after;
        }
        let (key, call) = self.calls.get_key_value(&names.join("."))?;
        Some((key, call, call.module.blocks.get(rest)?))
    }

    /// The caller's key, and its `module` block.
    pub(crate) fn caller<'a>(&self, key: &'a str) -> Option<(&'a str, &Layers)> {
        let (parent, name) = key.rsplit_once('.').unwrap_or(("", key));
        Some((parent, self.calls.get(parent)?.module.blocks.get(&format!("module.{name}"))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetched_module_serves_only_the_source_and_versions_that_it_was_fetched_for() {
        let installed = |source: &str| Installed {
            key: String::new(),
            source: source.into(),
            version: "5.2.1".into(),
            dir: String::new(),
        };
        let registry = installed("registry.terraform.io/acme/vpc/aws");
        let fits =
            ["5.2.1", "~> 5.0", "~> 5.1.0", ">= 4, < 5", "5.3.0"].map(|one| registry.serves("acme/vpc/aws", Some(one)));
        assert_eq!(fits, [true, true, false, false, false]);
        let git = installed("git::https://github.com/acme/m.git//vpc?ref=v1");
        assert!(
            git.serves("github.com/acme/m//vpc?ref=v1", None) && !git.serves("github.com/acme/m//vpc?ref=v2", None)
        );
    }
}
