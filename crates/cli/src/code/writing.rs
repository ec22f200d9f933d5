//! Writes edited files, all or none.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;
use tfcode::edit::Edited;

use super::repository::WorkingCopy;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

struct Replacement {
    path: PathBuf,
    /// `None` for a new file.
    before: Option<Vec<u8>>,
    after: Vec<u8>,
}

/// Unless it is kept, it puts every file back when it is dropped, as it is on a signal.
pub struct Written(Vec<Replacement>);

/// A file beside `path`, with its permissions, that can take its place in one step.
fn staged(path: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut new = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(old) = path.metadata() {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(bytes)?;
    Ok(new)
}

/// The file is whole at every moment, and keeps its permissions and any link to it.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let real = path.canonicalize().unwrap_or(path.into());
    if real.exists() && !real.is_file() {
        return Ok(std::fs::write(real, bytes)?);
    }
    Ok(staged(&real, bytes)?.persist(real).map(drop)?)
}

impl Replacement {
    /// It fails unless the file is still the one that was read.
    fn of(copy: &WorkingCopy, edited: &Edited) -> Result<Self> {
        let path = copy.path(&edited.path);
        let before = std::fs::read(&path).ok();
        let bytes = before.as_deref().unwrap_or_default();
        let mark = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { &[] };
        if bytes[mark.len()..] != *edited.before.as_deref().unwrap_or_default().as_bytes() {
            bail!("{} has changed since it was read, or is not UTF-8, so nothing was written", edited.path);
        }
        Ok(Replacement { after: [mark, edited.after.as_bytes()].concat(), path, before })
    }

    /// What someone has saved meanwhile stays.
    fn take_back(&self) -> Result<()> {
        if std::fs::read(&self.path)? != self.after {
            bail!("someone has changed it meanwhile");
        }
        match &self.before {
            Some(bytes) => replace_file(&self.path, bytes),
            None => Ok(std::fs::remove_file(&self.path)?),
        }
    }
}

impl Written {
    pub fn all(copy: &WorkingCopy, files: &[Edited]) -> Result<Self> {
        let failed = |path: &Path| format!("could not write {}, so nothing was written", path.display());
        let mut ready = Vec::new();
        for edited in files {
            let one = Replacement::of(copy, edited)?;
            ready.push((staged(&one.path, &one.after).with_context(|| failed(&one.path))?, one));
        }
        let mut written = Written(Vec::new());
        for (new, one) in ready {
            new.persist(&one.path).with_context(|| failed(&one.path))?;
            written.0.push(one);
        }
        Ok(written)
    }

    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for Written {
    fn drop(&mut self) {
        for one in &self.0 {
            if let Err(error) = one.take_back() {
                crate::log::say(&format!("could not take back the edit of {}: {error:#}", one.path.display()));
            }
        }
    }
}
