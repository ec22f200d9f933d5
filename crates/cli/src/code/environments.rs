//! Asks backends for their workspaces, and the deployment for what `record` stored.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use rules::code::KnownCode;
use rules::{Location, Scheme};
use tfcode::roots::{Backend, Environment, FoundState, Input, Root, TERRAGRUNT_CONFIG, find_roots, for_state, others};
use tfcode::{Disk, Files, is_within, joined, relative};
use tokio::sync::OnceCell;
use warden::{Env, MaybeDeployed};

use super::checkout::Checkout;
use super::repository::WorkingCopy;
use crate::project::Project;

/// Stands for a workspace's name, to see where a backend puts it.
const ANY_NAME: &str = "any-workspace-name";
const AT_ONCE: usize = 16;

pub struct Lookup<'a> {
    copy: &'a WorkingCopy,
    env: &'a Env,
    deployment: &'a MaybeDeployed,
    all_recorded: OnceCell<Vec<(Location, KnownCode)>>,
    listings: RefCell<BTreeMap<Location, Rc<Listing>>>,
    lock_tables: RefCell<BTreeMap<Location, String>>,
}

/// `None` if it could not be listed.
type Listing = OnceCell<Option<Rc<Vec<String>>>>;

/// A state's place in its repository.
pub struct Placed {
    pub own: Environment,
    pub others: Vec<Environment>,
    /// The var-files that were not given, and are known to be its. Their paths start at its directory.
    pub implied_var_files: Vec<String>,
}

/// One way in which a root is initialised.
struct Initialised {
    backend: Option<Backend>,
    file: Option<String>,
}

impl<'a> Lookup<'a> {
    pub fn new(copy: &'a WorkingCopy, env: &'a Env, deployment: &'a MaybeDeployed) -> Self {
        Lookup {
            copy,
            env,
            deployment,
            all_recorded: OnceCell::new(),
            listings: RefCell::default(),
            lock_tables: RefCell::default(),
        }
    }

    fn location(&self, root: &Root, backend: &Backend, workspace: &str) -> Option<Location> {
        let project =
            Project::of_backend(&backend.kind, &backend.settings, workspace, &self.copy.path(&root.directory));
        let Project { state, lock_table, .. } = project.ok()?;
        self.lock_tables.borrow_mut().extend(lock_table.map(|table| (state.with_key(""), table)));
        Some(state)
    }

    /// Those that the backends seen so far name, by bucket.
    pub fn lock_tables(&self) -> BTreeMap<Location, String> {
        self.lock_tables.borrow().clone()
    }

    /// Most roots keep their workspaces under one prefix.
    async fn keys_under(&self, scope: Location) -> Option<Rc<Vec<String>>> {
        let listing = self.listings.borrow_mut().entry(scope.clone()).or_default().clone();
        let list = || async {
            let listed = self.env.backend(&scope).await.ok()?.states.list(&scope.key).await.ok()?;
            Some(Rc::new(listed.into_iter().map(|(key, _)| key).collect()))
        };
        listing.get_or_init(list).await.clone()
    }

    /// `saved` is what `terraform init` left, which may complete a backend file.
    fn ways(&self, root: &Root, saved: Option<&Backend>) -> Vec<Initialised> {
        let base = saved.or(root.backend.as_ref());
        let with_file = |(path, settings): &(String, _)| Initialised {
            backend: base.map(|base| base.with(settings)),
            file: Some(path.clone()),
        };
        let mut ways: Vec<_> = root.backend_files.iter().map(with_file).collect();
        let in_code = root.backend.as_ref().filter(|_| !root.has_a_partial_backend() && ways.is_empty());
        for backend in [saved, in_code].into_iter().flatten() {
            let state = |backend: &Backend| self.location(root, backend, "");
            if ways.iter().all(|way| way.backend.as_ref().and_then(state) != state(backend)) {
                ways.push(Initialised { backend: Some(backend.clone()), file: None });
            }
        }
        ways.extend(ways.is_empty().then(|| Initialised { backend: root.backend.clone(), file: None }));
        ways
    }

    /// The workspaces that have a state. `None` if they can't be listed.
    async fn workspaces(&self, root: &Root, backend: &Backend) -> Option<Vec<String>> {
        let default = self.location(root, backend, "")?;
        let pattern = self.location(root, backend, ANY_NAME)?;
        let (prefix, suffix) = pattern.key.split_once(ANY_NAME)?;
        let (keys, has_default): (Vec<String>, bool) = if default.scheme == Scheme::File {
            let folders = std::fs::read_dir(prefix).into_iter().flatten().flatten();
            (
                folders.map(|folder| format!("{prefix}{}{suffix}", folder.file_name().to_string_lossy())).collect(),
                Path::new(&default.key).exists(),
            )
        } else {
            let all = self.keys_under(default.with_key(prefix)).await?;
            let keys: Vec<_> =
                all.iter().filter(|key| **key != default.key && key.ends_with(suffix)).cloned().collect();
            let states = self.env.backend(&default).await.ok()?.states;
            let has_default = keys.is_empty() || states.head(&default.key).await.map_or(true, |found| found.is_some());
            (keys, has_default)
        };
        let names = keys.iter().filter_map(|key| key.strip_prefix(prefix)?.strip_suffix(suffix));
        let mut names: Vec<String> =
            names.filter(|name| !name.is_empty() && !name.contains('/')).map(String::from).collect();
        names.extend((has_default || names.is_empty()).then(|| "default".into()));
        names.sort();
        Some(names)
    }

    pub async fn recorded(&self, state: &Location) -> Option<KnownCode> {
        let deployed = self.deployment.watching(self.env, state).ok()??;
        warden::store::recorded_code(&*deployed.blobs, state).await.ok()?
    }

    /// For a root whose pipeline gives the state's key, so that only `record` can say which states it has.
    async fn all_recorded(&self) -> &[(Location, KnownCode)] {
        let gather = || async {
            let mut states = Vec::new();
            for bucket in self.env.config.buckets().filter(|_| self.deployment.reached().is_some()) {
                states.extend(warden::states::candidates(self.env, bucket).await.unwrap_or_default());
            }
            let reads =
                states.into_iter().map(|(state, _)| async { self.recorded(&state).await.map(|code| (state, code)) });
            stream::iter(reads).buffered(AT_ONCE).filter_map(std::future::ready).collect().await
        };
        self.all_recorded.get_or_init(gather).await
    }

    fn var_files(&self, root: &Root, code: &KnownCode) -> Option<Vec<String>> {
        let paths: Vec<_> =
            code.checkout.var_files.iter().map(|path| self.copy.real(&joined(&root.directory, path))).collect();
        (!root.is_unit && paths.iter().all(|path| self.copy.path(path).is_file())).then_some(paths)
    }

    pub async fn states(&self, root: &Root, saved: Option<&Backend>) -> Vec<FoundState> {
        let mut found = Vec::new();
        for Initialised { backend, file } in self.ways(root, saved) {
            let is_listable =
                backend.as_ref().is_none_or(|backend| ["local", "s3", "gcs", "azurerm"].contains(&&*backend.kind));
            let located = backend.filter(|backend| self.location(root, backend, "").is_some());
            let names = match &located {
                Some(backend) if !root.is_unit => self.workspaces(root, backend).await,
                _ if !is_listable && !root.is_unit => {
                    found.push(FoundState { backend_file: file, ..FoundState::default() });
                    continue;
                }
                _ => Some(vec!["default".into()]),
            };
            found.extend(names.is_none().then(|| FoundState { backend_file: file.clone(), ..FoundState::default() }));
            for name in names.unwrap_or(vec!["default".into()]) {
                let state = located.as_ref().and_then(|backend| self.location(root, backend, &name));
                let recorded = if let Some(state) = &state { self.recorded(state).await } else { None };
                let var_files = recorded.and_then(|code| self.var_files(root, &code));
                found.push(FoundState {
                    url: state.map(|state| self.copy.url_of(&state)),
                    workspace: Some(name),
                    backend_file: file.clone(),
                    var_files,
                });
            }
        }
        if root.has_a_partial_backend() && root.backend_files.is_empty() {
            for (state, code) in
                self.all_recorded().await.iter().filter(|(_, code)| code.checkout.directory == root.directory)
            {
                let url = Some(self.copy.url_of(state));
                found.retain(|one| (one.url.is_some() || one.workspace.is_none()) && one.url != url);
                found.push(FoundState {
                    url,
                    workspace: code.checkout.workspace.clone(),
                    backend_file: None,
                    var_files: self.var_files(root, code),
                });
            }
        }
        found
    }

    /// Another root's workspaces are not listed: whatever may depend on them counts as changed.
    fn without_asking(&self, root: &Root) -> Vec<FoundState> {
        let state = |way: Initialised| FoundState {
            url: way
                .backend
                .and_then(|backend| self.location(root, &backend, ""))
                .map(|state| self.copy.url_of(&state)),
            workspace: root.is_unit.then(|| "default".into()),
            backend_file: way.file,
            var_files: None,
        };
        self.ways(root, None).into_iter().map(state).collect()
    }

    /// The ways in which a checkout may have been applied to a state. With no var-file given, its own are looked for.
    pub async fn likely(&self, files: &Files<'_>, checkout: &Checkout, state: &Location) -> Vec<Environment> {
        let mut own = checkout.environment(self.copy);
        own.workspace = own.workspace.or(Some("default".into()));
        let mut paths = self.copy.files().unwrap_or_default();
        paths.retain(|path| {
            is_within(path, &own.directory) || !path.ends_with(".tf") && !path.ends_with(TERRAGRUNT_CONFIG)
        });
        let roots = find_roots(files, &paths, Some(&own.directory));
        let Some(root) = roots.iter().find(|root| root.directory == own.directory && !own.is_unit) else {
            return vec![own];
        };
        let saved = checkout.project().ok().map(|project| project.backend);
        let all = root.environments(&self.states(root, saved.as_ref()).await);
        let as_own = |other: Environment| {
            let implied = other.inputs.into_iter().filter(|_| own.var_files().next().is_none());
            Environment {
                workspace: other.workspace,
                inputs: implied.chain(own.inputs.clone()).collect(),
                ..own.clone()
            }
        };
        let mut likely: Vec<_> = for_state(&all, &self.copy.url_of(state)).into_iter().map(as_own).collect();
        likely.dedup();
        if likely.is_empty() { vec![own] } else { likely }
    }

    pub async fn place(&self, files: &Files<'_>, checkout: &Checkout, state: &Location) -> Result<Placed> {
        let directory = self.copy.name_of(&checkout.directory);
        let is_unit = checkout.command == Some("terragrunt");
        let mut paths = self.copy.files()?;
        // It may be in a hidden folder.
        paths.extend(self.copy.list(&directory).into_iter().flatten().map(|name| joined(&directory, &name)));
        paths.sort();
        paths.dedup();
        let project = checkout.project().ok();
        let mut all = Vec::new();
        for root in find_roots(files, &paths, Some(&directory)) {
            let states = match root.directory == directory {
                true => self.states(&root, project.as_ref().map(|project| &project.backend).filter(|_| !is_unit)).await,
                false => self.without_asking(&root),
            };
            let environments = root.environments(&states);
            all.push((root, environments));
        }
        let url = Some(self.copy.url_of(state));
        let of_this_root =
            all.iter().filter(|(root, _)| root.directory == directory).flat_map(|(_, environments)| environments);
        let found: Vec<_> = of_this_root.clone().filter(|one| one.state == url).collect();
        let workspace = match &project {
            Some(project) => Some(workspace_for(project, checkout, state, &found)?),
            None if found.is_empty()
                && of_this_root.clone().any(|one| one.state.as_ref().is_some_and(|url| url.contains("://"))) =>
            {
                bail!("{} is the code of another state than {state}", checkout.directory.display())
            }
            None => found.first().map_or(Some("default".into()), |one| one.workspace.clone()),
        };
        let mut own = checkout.environment(self.copy);
        let implied = if let ([only], []) = (&found[..], &checkout.inputs.var_files[..]) {
            only.var_files().collect()
        } else {
            Vec::new()
        };
        own.inputs.splice(..0, implied.iter().map(|path| Input::VarFile(path.to_string())));
        let implied_var_files = implied.iter().map(|path| relative(&directory, path)).collect();
        let backend_file = found.first().and_then(|one| one.backend_file.clone());
        let own = Environment { workspace, backend_file, state: url, ..own };
        Ok(Placed { others: others(&own, &all), own, implied_var_files })
    }
}

/// The workspace in which the directory, as it was initialised, has this state.
fn workspace_for(project: &Project, checkout: &Checkout, state: &Location, found: &[&Environment]) -> Result<String> {
    let Backend { kind, settings } = &project.backend;
    let has_it = |name: &&String| {
        Project::of_backend(kind, settings, name, &checkout.working).is_ok_and(|one| one.is_for(state))
    };
    match [&project.workspace].into_iter().chain(found.iter().flat_map(|one| &one.workspace)).find(has_it) {
        Some(name) => Ok(name.clone()),
        None => bail!(
            "{} is initialised for {}, and not for {state}, so nothing was changed",
            checkout.directory.display(),
            project.state
        ),
    }
}
