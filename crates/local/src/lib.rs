//! Terraform's local backend: a state file, its `.backup` as the version before, and its lock file.

mod private_folder;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use rules::Location;
use rules::lock::{LockPart, Mechanism};
use tfstate::LockRecord;
use warden::ports::{Backend, Backends, Body, Locks, StateWriter, States, Survey, Version};
use warden::{Error, Result};

pub use private_folder::PrivateFolder;

const CURRENT: &str = "current";
const BACKUP: &str = "backup";
const LOCK_SUFFIX: &str = ".lock.info";

/// Keys are paths.
pub struct Files;

fn failure(path: &Path, error: &io::Error) -> Error {
    let text = format!("could not use {}: {error}", path.display());
    if error.kind() == ErrorKind::PermissionDenied { Error::Denied(text) } else { Error::Invalid(text) }
}

fn path_of(key: &str, version: Option<&str>) -> Option<PathBuf> {
    match version {
        None | Some(CURRENT) => Some(key.into()),
        Some(BACKUP) => Some(format!("{key}.backup").into()),
        Some(_) => None,
    }
}

fn lock_path(key: &str) -> PathBuf {
    let path = Path::new(key);
    path.with_file_name(format!(".{}{LOCK_SUFFIX}", path.file_name().unwrap_or_default().to_string_lossy()))
}

fn stat(path: &Path, id: &str) -> Result<Option<Version>> {
    let found = match fs::metadata(path) {
        Ok(found) if !found.is_dir() => found,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(failure(path, &error)),
        Err(_) if path.is_symlink() => return Err(failure(path, &io::Error::other("it is a link to nothing"))),
        Err(_) => return Ok(None),
        Ok(_folder) => return fs::read_dir(path).map(|_| None).map_err(|error| failure(path, &error)),
    };
    let modified = found.modified().ok().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
    Ok(Some(Version {
        id: id.into(),
        etag: format!("{}-{}", modified.as_nanosecond(), found.len()),
        modified,
        size: found.len(),
        deleted: false,
    }))
}

/// Reads one byte past the size limit, which is enough for the parser to refuse it.
pub fn read_limited(source: impl Read, expected: u64) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity(usize::try_from(expected.min(tfstate::MAX_BYTES)).unwrap_or(0) + 1);
    source.take(tfstate::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

#[derive(Default)]
struct Walked {
    files: Vec<String>,
    unreadable_folders: Vec<String>,
}

/// The files in a folder and beneath it. What `terraform init` and Terragrunt keep there is no state of the user's.
fn walk(prefix: &str) -> Result<Walked> {
    let wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !(entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b"."))
    };
    let mut walked = Walked::default();
    for entry in walkdir::WalkDir::new(prefix).sort_by_file_name().into_iter().filter_entry(wanted) {
        match entry {
            Ok(entry) => walked.files.extend(entry.path().to_str().map(String::from)),
            Err(error) if error.depth() == 0 => {
                stat(prefix.as_ref(), CURRENT)?;
                return Err(warden::states::missing(&prefix.parse().map_err(Error::Invalid)?));
            }
            Err(error) => {
                let folder = error.path().and_then(Path::to_str).ok_or_else(|| Error::Denied(error.to_string()))?;
                walked.unreadable_folders.push(folder.into());
            }
        }
    }
    Ok(walked)
}

fn lock_on(key: &str) -> Result<Option<LockPart>> {
    let path = lock_path(key);
    let Some(version) = stat(&path, CURRENT)? else { return Ok(None) };
    let token = tfstate::text(&fs::read(&path).map_err(|error| failure(&path, &error))?).into_owned();
    let record = LockRecord::parse(&token);
    Ok(Some(LockPart { written: Some(version.modified), ..LockPart::new(key, Mechanism::Lockfile, token, record) }))
}

/// Terraform's real lock is the operating system's, on the state file, and lasts exactly as long as its process.
/// `None` while a process holds it.
fn hold(key: &str) -> Result<Option<File>> {
    let file = File::options().write(true).open(key).map_err(|error| failure(key.as_ref(), &error))?;
    Ok(rustix::fs::fcntl_lock(&file, rustix::fs::FlockOperation::NonBlockingLockExclusive).is_ok().then_some(file))
}

#[async_trait]
impl Backends for Files {
    async fn open(&self, _: &Location) -> Result<Backend> {
        Ok(Backend::without_digests(Arc::new(Files)))
    }
}

#[async_trait]
impl States for Files {
    /// What can't be looked at is listed all the same. Reading it then fails, for it alone.
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        let Walked { files, unreadable_folders } = walk(prefix)?;
        let states = files.into_iter().filter(|key| key.ends_with(".tfstate") || key == prefix);
        let with_version = |key: String| {
            let version = stat(key.as_ref(), CURRENT).unwrap_or_else(|_| Some(Version::default()))?;
            Some((key, version))
        };
        Ok(states.chain(unreadable_folders).filter_map(with_version).collect())
    }

    async fn list_newest(&self, prefix: &str) -> Result<Vec<(String, Version)>> {
        self.list(prefix).await
    }

    async fn versions(&self, key: &str, _until: &[String], limit: usize) -> Result<Vec<Version>> {
        let backup = stat(format!("{key}.backup").as_ref(), BACKUP)?;
        let deleted = || backup.clone().map(|backup| Version { id: CURRENT.into(), deleted: true, size: 0, ..backup });
        Ok(self.head(key).await?.or_else(deleted).into_iter().chain(backup).take(limit).collect())
    }

    async fn head(&self, key: &str) -> Result<Option<Version>> {
        stat(key.as_ref(), CURRENT)
    }

    async fn read(&self, key: &str, id: Option<&str>) -> Result<Option<Body>> {
        let Some(path) = path_of(key, id) else { return Ok(None) };
        let Some(version) = stat(&path, id.unwrap_or(CURRENT))? else { return Ok(None) };
        let bytes = File::open(&path)
            .and_then(|file| read_limited(file, version.size))
            .map_err(|error| failure(&path, &error))?;
        Ok(Some(Body { bytes, version, ..Body::default() }))
    }

    async fn peek(&self, key: &str, id: Option<&str>) -> Result<Bytes> {
        let path = path_of(key, id).unwrap_or_default();
        File::open(&path).and_then(|file| read_limited(file.take(4096), 4096)).map_err(|error| failure(&path, &error))
    }

    async fn keeps_when_replaced(&self, _current: &Version) -> Result<bool> {
        Ok(false)
    }
}

#[async_trait]
impl Locks for Files {
    async fn survey(&self, prefix: &str) -> Result<Survey> {
        let locked = |file: String| {
            let path = PathBuf::from(file);
            let name = path.file_name()?.to_str()?.strip_prefix('.')?.strip_suffix(LOCK_SUFFIX)?;
            path.with_file_name(name).to_str().map(String::from)
        };
        let keys = if Path::new(prefix).is_file() {
            vec![prefix.into()]
        } else {
            let Walked { files, unreadable_folders } = walk(prefix)?;
            if let Some(folder) = unreadable_folders.first() {
                return Err(Error::Denied(format!("could not look into {folder}")));
            }
            files.into_iter().filter_map(locked).collect()
        };
        let mut survey = Survey::default();
        for key in keys {
            survey.parts.extend(lock_on(&key)?);
            survey.last_writes.extend(self.head(&key).await?.map(|version| (key, version.modified)));
        }
        Ok(survey)
    }

    async fn locks_on(&self, key: &str) -> Result<Vec<LockPart>> {
        Ok(lock_on(key)?.into_iter().collect())
    }

    async fn release(&self, part: &LockPart) -> Result<bool> {
        let held = self.head(&part.key).await?.map(|_| hold(&part.key)).transpose()?;
        if matches!(held, Some(None)) || lock_on(&part.key)?.is_none_or(|now| now.token != part.token) {
            return Ok(false);
        }
        let path = lock_path(&part.key);
        fs::remove_file(&path).map(|()| true).map_err(|error| failure(&path, &error))
    }
}

#[async_trait]
impl StateWriter for Files {
    /// The record file locks nothing; `write` takes the real lock.
    async fn acquire(&self, key: &str, _record: &LockRecord, _like: &Body) -> Result<Option<Vec<LockPart>>> {
        Ok((self.head(key).await?.is_none() || hold(key)?.is_some()).then(Vec::new))
    }

    async fn write(&self, key: &str, body: &Body, expected: Option<&Version>) -> Result<Option<Version>> {
        let path = Path::new(key);
        let current = self.head(key).await?;
        let held = current.as_ref().map(|_| hold(key)).transpose()?;
        if current.as_ref() != expected || matches!(held, Some(None)) {
            return Ok(None);
        }
        let replace = || {
            let mut new = tempfile::NamedTempFile::new_in(
                path.parent().filter(|dir| *dir != Path::new("")).unwrap_or(".".as_ref()),
            )?;
            new.write_all(&body.bytes)?;
            new.persist(path).map(drop).map_err(io::Error::from)
        };
        replace().map_err(|error| failure(path, &error))?;
        self.head(key).await
    }
}
