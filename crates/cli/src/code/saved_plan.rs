//! A saved plan is a zip of its changes, two states and the code.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail};
use tfcode::{Code, CodeError, Facts, File, Variables, files_to_load, joined};
use tfstate::plan::{Plan, from_saved};
use tfstate::{Document, State};
use zip::ZipArchive;

pub struct SavedPlan {
    pub plan: Plan,
    pub facts: Facts,
}

pub fn is_saved_plan(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
}

struct Archive<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl Archive<'_> {
    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        let entry = self.0.by_name(name).with_context(|| format!("it has no {name}"))?;
        let mut bytes = Vec::new();
        if entry.take(tfstate::MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > tfstate::MAX_BYTES {
            bail!("its {name} is larger than the limit of {} MB", tfstate::MAX_BYTES >> 20);
        }
        Ok(bytes)
    }

    fn state(&mut self, name: &str) -> Result<State> {
        match tfstate::parse(&self.read(name)?)? {
            Document::State(state) => Ok(state),
            Document::Empty => Ok(State::default()),
            Document::Encrypted(_) => bail!("it is encrypted; give tofu show -json PLAN"),
        }
    }

    /// It holds just the files that were loaded.
    fn module(&mut self, key: &str, directory: &str) -> Result<Vec<File>> {
        let folder = format!("tfconfig/m-{key}/");
        let names: Vec<_> = self.0.file_names().filter_map(|name| Some(name.strip_prefix(&folder)?.into())).collect();
        let file = |name: &String| Ok(File::new(joined(directory, name), &self.read(&format!("{folder}{name}"))?));
        files_to_load(&names, false).into_iter().map(file).collect()
    }
}

impl SavedPlan {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut archive = Archive(ZipArchive::new(Cursor::new(bytes))?);
        let changes = archive.read("tfplan")?;
        let before = archive.state("tfstate-prev")?;
        let refreshed = archive.state("tfstate")?;
        let manifest = String::from_utf8(archive.read("tfconfig/modules.json")?)?;
        let unreadable = |error: anyhow::Error| CodeError::Unreadable(format!("{error:#}"));
        let code = Code::load(&manifest, |key, directory| archive.module(key, directory).map_err(unreadable))?;
        let facts = code.facts(&Variables::default(), &State::default());
        let chooses_its_account = ["assume_role", "profile"].iter().any(|name| code.any_provider_sets("aws", name));
        Ok(SavedPlan { plan: Plan { chooses_its_account, ..from_saved(&changes, before, refreshed)? }, facts })
    }
}
