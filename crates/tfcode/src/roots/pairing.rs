//! Pairs a root's states with its var-files. Where the pairing is not known, every likely one counts.

use std::collections::BTreeSet;

use super::environment::{Environment, Input};
use super::find::Root;
use crate::disk::{folder_of, name_of};

/// Words in a path that name no environment.
const GENERIC: &str = "terraform tfvars tfbackend tfstate state backend backends vars var variables inputs values main env envs \
    environment environments config configs conf cfg hcl json s3 auto workspace workspaces stages";
/// A var-file with such a name is for every environment.
const COMMON: [&str; 9] = ["common", "shared", "global", "globals", "base", "defaults", "all", "secret", "secrets"];

/// A state that a root has, or may have.
#[derive(Clone, Debug, Default)]
pub struct FoundState {
    pub url: Option<String>,
    /// `None` stands for workspaces that could not be listed.
    pub workspace: Option<String>,
    pub backend_file: Option<String>,
    /// As `record` stored them.
    pub var_files: Option<Vec<String>>,
}

fn words(text: &str) -> BTreeSet<String> {
    let all = text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    all.filter(|word| !word.is_empty() && !GENERIC.split(' ').any(|generic| generic == word)).collect()
}

fn is_common(path: &str) -> bool {
    words(name_of(path)).iter().any(|word| COMMON.contains(&word.as_str()))
}

impl Root {
    fn words_of(&self, path: &str) -> BTreeSet<String> {
        let folder = Some(folder_of(path)).filter(|folder| *folder != self.directory);
        &words(name_of(path)) | &words(folder.map_or("", name_of))
    }

    /// Those of these var-files that are named most like the state's workspace, its backend file or else its key.
    fn named_after<'a>(&self, state: &FoundState, var_files: &[&'a str]) -> Vec<&'a str> {
        let workspace = state.workspace.as_deref().filter(|name| *name != "default" || state.backend_file.is_none());
        let mut names = words(workspace.unwrap_or_default());
        names.extend(state.backend_file.iter().flat_map(|path| self.words_of(path)));
        if workspace == Some("default") {
            // A bucket may be named after one environment, and hold the states of all.
            let key = state.url.as_deref().and_then(|url| Some(url.split_once("://")?.1.split_once('/')?.1));
            names.extend(words(key.unwrap_or_default()));
        }
        let score = |path: &str| {
            let own = self.words_of(path);
            let shared = own.intersection(&names).count();
            (shared, shared == own.len())
        };
        let best = var_files.iter().map(|path| score(path)).max().filter(|(shared, _)| *shared > 0);
        var_files.iter().copied().filter(|path| Some(score(path)) == best).collect()
    }

    fn environment(&self, state: &FoundState, var_files: impl IntoIterator<Item = String>) -> Environment {
        Environment {
            directory: self.directory.clone(),
            is_unit: self.is_unit,
            cache: None,
            workspace: state.workspace.clone(),
            backend_file: state.backend_file.clone(),
            inputs: var_files.into_iter().map(Input::VarFile).collect(),
            state: state.url.clone(),
        }
    }

    /// One for each state, and one for each var-file that no state is known to use.
    pub fn environments(&self, states: &[FoundState]) -> Vec<Environment> {
        let (common, mut spare): (Vec<_>, Vec<_>) =
            self.var_files.iter().map(String::as_str).partition(|path| is_common(path));
        let specific = spare.clone();
        let with_common = |own: &str| common.iter().copied().chain([own]).map(String::from).collect::<Vec<_>>();
        let mut all = Vec::new();
        for state in states {
            let mut choices: Vec<_> = match &state.var_files {
                Some(recorded) => vec![recorded.clone()],
                None => self.named_after(state, &specific).into_iter().map(with_common).collect(),
            };
            spare.retain(|path| !choices.iter().flatten().any(|used| used == path));
            choices.extend(choices.is_empty().then(Vec::new));
            all.extend(choices.into_iter().map(|var_files| self.environment(state, var_files)));
        }
        let has_workspaces = states.iter().any(|state| state.workspace.as_deref() != Some("default"));
        let unknown = FoundState { workspace: (!has_workspaces).then(|| "default".into()), ..FoundState::default() };
        all.extend(spare.into_iter().map(|path| self.environment(&unknown, with_common(path))));
        all
    }

    /// The var-files of `own` that are named after it or, failing that, the last that is not for everyone.
    fn own_var_files<'a>(&self, own: &'a Environment) -> (Vec<&'a str>, bool) {
        let given: Vec<_> = own.var_files().filter(|path| !is_common(path)).collect();
        let state = FoundState {
            url: own.state.clone(),
            workspace: own.workspace.clone(),
            backend_file: own.backend_file.clone(),
            var_files: None,
        };
        match self.named_after(&state, &given) {
            named if named.is_empty() => (given.last().copied().into_iter().collect(), false),
            named => (named, true),
        }
    }
}

/// The ways in which one root's `environments` may be applied to a state. One with no var-file of its own may use any spare one.
pub fn for_state(environments: &[Environment], url: &str) -> Vec<Environment> {
    let mut found: Vec<_> = environments.iter().filter(|one| one.state.as_deref() == Some(url)).cloned().collect();
    if let [only] = &found.clone()[..]
        && only.inputs.is_empty()
    {
        let spare = environments.iter().filter(|one| one.state.is_none() && !one.inputs.is_empty());
        found.extend(spare.map(|one| Environment { inputs: one.inputs.clone(), ..only.clone() }));
    }
    found
}

/// All that an edit for `own` must not change. `all` has each root's environments.
pub fn others(own: &Environment, all: &[(Root, Vec<Environment>)]) -> Vec<Environment> {
    let mut others = Vec::new();
    for (root, environments) in all {
        match root.directory == own.directory {
            true => others.extend(siblings(own, root, environments)),
            false => others.extend(environments.iter().cloned()),
        }
    }
    others
}

/// They are taken to be run as `own` is, with their own var-file in place of its, and other values for `-var` and `TF_VAR_`.
fn siblings(own: &Environment, root: &Root, environments: &[Environment]) -> Vec<Environment> {
    let (specific, is_named_after_it) = root.own_var_files(own);
    let unknown: Vec<_> = own
        .inputs
        .iter()
        .filter_map(|input| match input {
            Input::Exported { name, .. } | Input::Flag { name, .. } => Some(name.clone()),
            _ => None,
        })
        .collect();
    let shared = own.var_files().filter(|path| !specific.contains(path));
    let base: Vec<_> =
        unknown.iter().cloned().map(Input::Unknown).chain(shared.map(|path| Input::VarFile(path.into()))).collect();
    let is_own = |one: &&Environment| {
        let may_have_its_state =
            if one.state.is_some() { one.state == own.state } else { one.var_files().next().is_some() };
        may_have_its_state && one.var_files().all(|path| is_common(path) || own.var_files().any(|used| used == path))
    };
    let mut siblings = Vec::new();
    for sibling in environments.iter().filter(|one| !own.is_unit && !is_own(one)) {
        siblings.push(Environment { inputs: [&base[..], &sibling.inputs].concat(), ..sibling.clone() });
        if sibling.inputs.is_empty() && !is_named_after_it && !specific.is_empty() {
            let borrowed = specific.iter().map(|path| Input::VarFile(path.to_string()));
            siblings.push(Environment { inputs: base.iter().cloned().chain(borrowed).collect(), ..sibling.clone() });
        }
    }
    // A pipeline that gives both the state's key and the variables may give others too.
    if root.has_a_partial_backend()
        && root.backend_files.is_empty()
        && unknown.iter().any(|name| root.variables.contains(name))
    {
        siblings.push(Environment { directory: own.directory.clone(), inputs: base, ..Environment::default() });
    }
    siblings
}
