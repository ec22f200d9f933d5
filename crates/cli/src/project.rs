//! What `terraform init` has left in a directory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use hcl_edit::structure::{Block, Body};
use rules::{Location, Scheme};
use serde_json::Value;
use tfcode::roots::Backend;

pub struct Project {
    pub state: Location,
    pub lock_table: Option<String>,
    pub workspace: String,
    /// As `terraform init` saved it.
    pub backend: Backend,
}

pub fn data_folder() -> PathBuf {
    std::env::var_os("TF_DATA_DIR").filter(|value| !value.is_empty()).map_or(".terraform".into(), PathBuf::from)
}

pub fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| tfstate::text(&bytes).into_owned())
}

impl Project {
    pub fn here() -> Result<Self> {
        Project::in_directory(Path::new(""))
    }

    pub fn in_directory(directory: &Path) -> Result<Self> {
        let data = directory.join(data_folder());
        let chosen = std::env::var("TF_WORKSPACE")
            .ok()
            .filter(|name| !name.is_empty())
            .or_else(|| read(data.join("environment")));
        let saved: Value = match read(data.join("terraform.tfstate")) {
            Some(text) => {
                serde_json::from_str(&text).context("the backend settings that terraform init saved can't be read")?
            }
            None if data.exists() || directory.join("terraform.tfstate").exists() => Value::Null,
            None if directory.join("terragrunt.hcl").exists() => {
                bail!("the unit does not say where its state is, and terragrunt init has not been run")
            }
            None => bail!("terraform init has not been run here"),
        };
        let kind = saved["backend"]["type"].as_str().unwrap_or("local");
        let settings = &saved["backend"]["config"];
        Project::of_backend(kind, settings, chosen.as_deref().unwrap_or_default(), directory)
    }

    pub fn of_backend(kind: &str, settings: &Value, workspace: &str, directory: &Path) -> Result<Self> {
        let workspace = Some(workspace.trim()).filter(|name| !["", "default"].contains(name));
        let setting = |name: &str| settings[name].as_str();
        let state = match kind {
            "local" => {
                let in_workspace = workspace.map(|name| {
                    format!("{}/{name}/terraform.tfstate", setting("workspace_dir").unwrap_or("terraform.tfstate.d"))
                });
                let path = in_workspace.as_deref().or(setting("path")).unwrap_or("terraform.tfstate");
                directory.join(path).to_string_lossy().parse().map_err(anyhow::Error::msg)?
            }
            remote => {
                Location::of_backend(remote, settings, workspace.unwrap_or_default()).map_err(anyhow::Error::msg)?
            }
        };
        let lock_table = setting("dynamodb_table").map(String::from);
        let workspace = workspace.unwrap_or("default").into();
        Ok(Project { state, lock_table, workspace, backend: Backend { kind: kind.into(), settings: settings.clone() } })
    }

    /// A local file has many names.
    pub fn is_for(&self, state: &Location) -> bool {
        let file = |state: &Location| std::fs::canonicalize(&state.key).ok().filter(|_| state.scheme == Scheme::File);
        self.state == *state || file(state).is_some_and(|path| Some(path) == file(&self.state))
    }
}

/// Each provider's full source and version, from the dependency lock file.
pub fn locked_providers() -> Vec<(String, String)> {
    locked_providers_in(Path::new("."))
}

pub fn locked_providers_in(directory: &Path) -> Vec<(String, String)> {
    providers_in(&read(directory.join(".terraform.lock.hcl")).unwrap_or_default())
}

pub fn locked_aws_provider() -> Option<(String, String)> {
    locked_aws_provider_in(Path::new("."))
}

pub fn locked_aws_provider_in(directory: &Path) -> Option<(String, String)> {
    locked_providers_in(directory).into_iter().find(|(source, _)| source.ends_with("/hashicorp/aws"))
}

/// A file that can't be parsed locks nothing, and Terraform itself will say what is wrong with it.
fn providers_in(lock_file: &str) -> Vec<(String, String)> {
    let locked = |block: &Block| {
        let version = block.body.get_attribute("version")?.value.as_str()?;
        Some((block.labels.first()?.as_str().into(), version.into()))
    };
    lock_file.parse::<Body>().unwrap_or_default().get_blocks("provider").filter_map(locked).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_belongs_to_its_own_block() {
        let text = "/*\nprovider \"old\" {\n*/\nprovider \"a\" {\n}\nprovider \"b\" { version = \"6.1.0\" }\n";
        for text in [text.into(), text.replace('\n', "\r\n")] {
            assert_eq!(providers_in(&text), [("b".into(), "6.1.0".into())]);
        }
    }
}
