//! All the roots under a directory, with their environments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rules::Location;
use tfcode::roots::{Environment, Root, find_roots};
use tfcode::{Files, RunTime, is_within, joined, relative};

use super::environments::Lookup;
use super::repository::WorkingCopy;
use super::{git, terragrunt};
use crate::app::App;
use crate::project::Project;

const ROOTS_AT_ONCE: usize = 64;

pub struct Survey {
    pub copy: WorkingCopy,
    pub roots: Vec<(Root, Vec<Environment>)>,
    pub run_time: RunTime,
    pub lock_tables: BTreeMap<Location, String>,
    /// As the user gave it, and its name in the repository.
    given: PathBuf,
    within: String,
}

impl Survey {
    /// Whether a directory stands for all that is under it, and not for one initialised root.
    pub fn is_meant(directory: &Path, is_named: bool) -> bool {
        let is_the_top = directory.canonicalize().ok().is_some_and(|whole| Some(whole) == git::top(directory));
        let is_a_unit = terragrunt::unit_of(directory).is_some();
        let has_chosen = std::env::var_os("TF_WORKSPACE").is_some_and(|name| !name.is_empty());
        (is_the_top && is_named && !has_chosen && !terragrunt::is_running())
            || (!is_a_unit && Project::in_directory(directory).is_err())
    }

    pub async fn of(app: &App, directory: &Path) -> Result<Self> {
        let copy = WorkingCopy::holding(directory)?;
        let within = copy.name_of(directory);
        let paths = copy.files()?;
        let run_time = terragrunt::from_this_shell(app, &copy, &paths).await;
        let deployment = app.deployment().await;
        let env = app.env_of(&deployment)?;
        let lookup = Lookup::new(&copy, &env, &deployment);
        let mut roots = find_roots(&Files::new(&copy).knowing(run_time.clone()), &paths, None);
        roots.retain(|root| root.directory == within || is_within(&root.directory, &within));
        let environments_of = async |root: Root| {
            let directory = copy.path(&root.directory);
            let working = if root.is_unit { terragrunt::last_initialised(&directory) } else { Some(directory) };
            let is_unsettled = root.has_a_partial_backend() || root.backend.is_none();
            let saved = working.filter(|_| is_unsettled).and_then(|working| Project::in_directory(&working).ok());
            let saved = saved.map(|project| project.backend).filter(|backend| backend.kind != "local");
            let environments = root.environments(&lookup.states(&root, saved.as_ref()).await);
            (root, environments)
        };
        let roots = warden::join_limited(ROOTS_AT_ONCE, roots.into_iter().map(&environments_of)).await;
        let lock_tables = lookup.lock_tables();
        Ok(Survey { copy, roots, run_time, lock_tables, given: directory.into(), within })
    }

    /// Finds the units' caches, and the outputs that they depend on.
    pub async fn prepare_units(&mut self, app: &App) {
        let all = self.roots.iter_mut().flat_map(|(_, environments)| environments);
        let mut units: Vec<_> = all.filter(|environment| environment.is_unit).collect();
        self.run_time = terragrunt::prepare(app, &self.copy, self.run_time.clone(), &mut units).await;
    }

    pub fn files(&self) -> Files<'_> {
        Files::new(&self.copy).knowing(self.run_time.clone())
    }

    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        self.roots.iter().flat_map(|(_, environments)| environments)
    }

    /// A path of the repository as the user would write it.
    pub fn path_of(&self, path: &str) -> String {
        joined(&self.given.to_string_lossy(), &relative(&self.within, path))
    }

    pub fn state_of(&self, environment: &Environment) -> Option<Location> {
        let url = environment.state.as_ref()?;
        if url.contains("://") { url.parse().ok() } else { self.path_of(url).parse().ok() }
    }
}
