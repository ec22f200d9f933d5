//! Finds a provider's binary: in the folders that Terraform uses, in our cache, or by downloading it.

use std::io::Cursor;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use bytes::Bytes;
use rules::config::Config;
use semver::Version;
use warden::ports::{Blobs, Plugin};
use warden::{Error, Result};

use crate::quick_copy::QuickCopy;
use crate::registry::{self, Package};

const PUBLIC_HOSTS: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];
const PARTIAL: &str = ".partial";
/// No unpacking takes this long, so an older leftover belongs to a process that died.
const ABANDONED: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Installed {
    pub binary: PathBuf,
    pub version: String,
    /// In a function, for a provider that was downloaded.
    pub(crate) copy: Option<QuickCopy>,
}

pub struct Installer {
    pub config: Arc<Config>,
    /// Searched in order. Each is laid out as for `terraform init -plugin-dir`.
    pub folders: Vec<PathBuf>,
    pub cache: PathBuf,
    /// With none, nothing is downloaded.
    pub http: Option<reqwest::Client>,
    /// Where a function keeps the zips that it has verified. Its disk is small and private, so it also tidies that.
    pub blobs: Option<Arc<dyn Blobs>>,
    pub busy: tokio::sync::Mutex<()>,
}

pub fn platform() -> (&'static str, &'static str) {
    let os = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    (os, if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    found.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

fn binary_in(folder: &Path, name: &str) -> Option<PathBuf> {
    let stem = format!("terraform-provider-{name}");
    let is_it =
        |file: &str| file.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']));
    entries(folder)
        .find(|(file, path)| is_it(file) && path.is_file())
        .and_then(|(_, path)| std::path::absolute(path).ok())
}

/// `None` for a version that is not semantic.
pub fn major_version(version: &str) -> Option<u64> {
    Version::parse(version).ok().map(|version| version.major)
}

impl Installer {
    pub fn in_function(config: Arc<Config>, http: reqwest::Client, blobs: Arc<dyn Blobs>) -> Self {
        Installer {
            folders: config.drift.plugin_dir.iter().map(Into::into).collect(),
            config,
            cache: std::env::temp_dir().join("tfwarden"),
            http: Some(http),
            blobs: Some(blobs),
            busy: Default::default(),
        }
    }

    pub async fn find(&self, plugin: &Plugin) -> Result<Installed> {
        let _one_at_a_time = self.busy.lock().await;
        let (hosts, namespace, name) = match plugin.source.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => (PUBLIC_HOSTS.to_vec(), namespace, name),
            [host, namespace, name] => (vec![host], namespace, name),
            _ => {
                return Err(Error::Invalid(format!("{:?} is no provider source; write NAMESPACE/NAME", plugin.source)));
            }
        };
        let wanted = plugin.version.as_deref().map(|version| version.trim_start_matches(['v', 'V', '=', ' ']).trim());
        if wanted.is_some_and(|version| {
            version.is_empty() || !version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
        }) {
            return Err(Error::Invalid(format!("the version of {} must be exact, such as 6.46.0", plugin.source)));
        }
        let (os, arch) = platform();
        let target = format!("{os}_{arch}");
        let unpacked = self.cache.join("providers");
        let home = |version: &str| unpacked.join(hosts[0]).join(namespace).join(name).join(version).join(&target);
        let zip_name = |file: &str| {
            Some(
                file.strip_prefix(&format!("terraform-provider-{name}_"))?
                    .strip_suffix(&format!("_{target}.zip"))?
                    .to_string(),
            )
        };
        // The cache holds whatever was once asked for, so it answers only for an exact version.
        for folder in self.folders.iter().chain(wanted.map(|_| &unpacked)) {
            let listed = hosts.iter().flat_map(|host| entries(&folder.join(host).join(namespace).join(name)));
            let found = listed.filter_map(|(file, path)| match zip_name(&file) {
                Some(version) => Some((version, path, true)),
                None => Some((file, binary_in(&path.join(&target), name)?, false)),
            });
            match found
                .filter(|(version, ..)| wanted.is_none_or(|wanted| wanted == version))
                .max_by_key(|(version, ..)| Version::parse(version).ok())
            {
                Some((version, binary, false)) => {
                    let is_downloaded = *folder == unpacked;
                    let copy = self.quick_copy(plugin, hosts[0], &version).filter(|_| is_downloaded);
                    return Ok(Installed { binary, version, copy });
                }
                Some((version, zip, true)) => {
                    let read = || {
                        fs::read(&zip)
                            .map(Bytes::from)
                            .map_err(|error| Error::Invalid(format!("{}: {error}", zip.display())))
                    };
                    let binary = match binary_in(&home(&version), name) {
                        Some(binary) => binary,
                        None => self.unpack(read()?, home(&version), name).await?,
                    };
                    return Ok(Installed { binary, version, copy: None });
                }
                None => {}
            }
        }
        let (Some(version), Some(http)) = (wanted, &self.http) else { return Err(self.not_found(plugin)) };
        let package = Package { host: hosts[0], namespace, name, version, os, arch };
        let copy = self.quick_copy(plugin, hosts[0], version);
        if let Some(binary) = self.fetch_copy(copy.as_ref(), &home(version), name).await? {
            return Ok(Installed { binary, version: version.into(), copy });
        }
        let zip = self.download(http, plugin, &package).await?;
        let binary = self.unpack(zip, home(version), name).await?;
        if let Some(copy) = &copy {
            // Only the scanner may write there. Without the copy, the next start is slower and no less right.
            _ = copy.store(&binary).await;
        }
        Ok(Installed { binary, version: version.into(), copy })
    }

    /// What the names of one version's objects in our bucket start with.
    fn stored_name(&self, plugin: &Plugin, host: &str, version: &str) -> String {
        let configured = self.config.providers.get(&plugin.source);
        // The two public registries have different builds of one version.
        let origin = configured.and_then(|one| one.mirror.as_deref().or(one.registry.as_deref())).unwrap_or(host);
        let (os, arch) = platform();
        format!("providers/{}/{}/{version}_{os}_{arch}", rules::short_hash([origin]), plugin.source)
    }

    fn quick_copy(&self, plugin: &Plugin, host: &str, version: &str) -> Option<QuickCopy> {
        Some(QuickCopy { blobs: self.blobs.clone()?, prefix: self.stored_name(plugin, host, version) })
    }

    async fn fetch_copy(&self, copy: Option<&QuickCopy>, home: &Path, name: &str) -> Result<Option<PathBuf>> {
        let Some(copy) = copy else { return Ok(None) };
        let partial = partial_folder(&self.cache, home, true).map_err(|error| self.not_unpacked(&error))?;
        if !copy.fetch(&partial.path().join(format!("terraform-provider-{name}"))).await? {
            return Ok(None);
        }
        move_into_place(partial.path(), home, name).map(Some).map_err(|error| self.not_unpacked(&error))
    }

    fn not_unpacked(&self, error: &io::Error) -> Error {
        Error::Unavailable(format!("could not unpack the provider into {}: {error}", self.cache.display()))
    }

    fn not_found(&self, plugin: &Plugin) -> Error {
        let name = format!(
            "{}{}",
            plugin.source,
            plugin.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default()
        );
        Error::NotFound(match (&self.http, &self.folders[..]) {
            (None, [folder]) => format!(
                "the provider {name} is not in {}; it must be laid out as for terraform init -plugin-dir",
                folder.display()
            ),
            _ => format!(
                "the provider {name} was not found; run terraform init here, pass --plugin-dir, or pin its version in the configuration"
            ),
        })
    }

    async fn download(&self, http: &reqwest::Client, plugin: &Plugin, package: &Package<'_>) -> Result<Bytes> {
        let configured = self.config.providers.get(&plugin.source).cloned().unwrap_or_default();
        let name = self.stored_name(plugin, package.host, package.version) + ".zip";
        if let Some(blobs) = &self.blobs
            && let Some(zip) = blobs.get(&name).await?
        {
            return Ok(zip.bytes);
        }
        let zip = match &configured.mirror {
            Some(mirror) => registry::from_mirror(http, mirror, package).await?,
            None => {
                registry::from_registry(http, configured.registry.as_deref().unwrap_or(package.host), package).await?
            }
        };
        if let Some(blobs) = &self.blobs {
            blobs.put(&name, zip.clone()).await?;
        }
        Ok(zip)
    }

    async fn unpack(&self, zip: Bytes, home: PathBuf, name: &str) -> Result<PathBuf> {
        let cache = self.cache.clone();
        let name = name.to_string();
        let private = self.blobs.is_some();
        let work = move || -> io::Result<PathBuf> {
            let partial = partial_folder(&cache, &home, private)?;
            zip::ZipArchive::new(Cursor::new(zip))?.extract(partial.path())?;
            move_into_place(partial.path(), &home, &name)
        };
        let unpacked = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(io::Error::other(error)));
        unpacked.map_err(|error| self.not_unpacked(&error))
    }
}

/// A provider is unpacked beside its final place and renamed, so that a binary which exists is whole.
fn partial_folder(cache: &Path, home: &Path, private: bool) -> io::Result<tempfile::TempDir> {
    tidy(cache, home, private);
    fs::create_dir_all(home.parent().unwrap_or(cache))?;
    tempfile::Builder::new().prefix(PARTIAL).tempdir_in(cache)
}

fn move_into_place(partial: &Path, home: &Path, name: &str) -> io::Result<PathBuf> {
    let missing = || io::Error::other("the zip holds no provider");
    fs::set_permissions(binary_in(partial, name).ok_or_else(missing)?, fs::Permissions::from_mode(0o755))?;
    // Another process may have won the race, which is as good.
    let renamed = fs::rename(partial, home);
    binary_in(home, name).ok_or_else(|| renamed.err().unwrap_or_else(missing))
}

/// Removes what an interrupted unpacking left and, on a private disk, all other versions but the latest unpacked.
fn tidy(cache: &Path, home: &Path, private: bool) {
    let age =
        |path: &Path| fs::metadata(path).and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
    let leftovers =
        entries(cache).filter(|(name, path)| name.starts_with(PARTIAL) && (private || age(path) > Some(ABANDONED)));
    let mut versions: Vec<_> = home.ancestors().nth(2).filter(|_| private).into_iter().flat_map(entries).collect();
    versions.sort_by_key(|(_, path)| age(path));
    for (_, path) in leftovers.chain(versions.into_iter().skip(1)) {
        _ = fs::remove_dir_all(path);
    }
}
