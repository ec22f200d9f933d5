//! Plans edited code with the user's own Terraform, OpenTofu or Terragrunt. It takes no lock.

use std::path::Path;
use std::process::{Output, Stdio};

use anyhow::{Context, Result};
use async_trait::async_trait;
use rules::repair::proof::{PlanError, PlanResult, Planned, errors_in};
use rustix::process::{Pid, Signal, kill_process_group};
use tfcode::edit::Edited;
use tokio::process::Command;
use warden::repair::Planner;

use super::checkout::Checkout;
use super::repository::WorkingCopy;
use super::writing::Written;
use crate::app::App;

pub struct TerraformPlanner<'a> {
    pub copy: &'a WorkingCopy,
    pub program: &'a str,
    pub directory: &'a Path,
    /// Every `-var` and `-var-file`.
    pub arguments: &'a [String],
    /// Added to the environment.
    pub settings: Vec<(String, String)>,
}

/// Unless the program has ended, dropping this ends it, and its providers with it.
struct Running(Option<Pid>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.into_iter().for_each(|group| _ = kill_process_group(group, Signal::KILL));
    }
}

impl<'a> TerraformPlanner<'a> {
    pub fn new(app: &App, copy: &'a WorkingCopy, checkout: &'a Checkout, workspace: Option<&str>, tofu: bool) -> Self {
        let workspace = workspace.map(|name| ("TF_WORKSPACE", name.to_string()));
        let settings = app.settings_for_terraform().into_iter().chain(workspace);
        TerraformPlanner {
            copy,
            program: checkout.command.unwrap_or(if tofu { "tofu" } else { "terraform" }),
            directory: &checkout.directory,
            arguments: &checkout.inputs.arguments,
            settings: settings.map(|(name, value)| (name.into(), value)).collect(),
        }
    }

    async fn run(&self, arguments: &[&str]) -> Result<Output> {
        let mut command = Command::new(self.program);
        command.args(arguments).current_dir(self.directory).stdin(Stdio::null()).process_group(0);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        // They could hold a target. Their variables are among the arguments.
        command.env_remove("TF_CLI_ARGS").env_remove("TF_CLI_ARGS_plan").env_remove("TF_CLI_ARGS_show");
        command
            .envs(self.settings.iter().cloned())
            .env("TG_NON_INTERACTIVE", "true")
            .env("TG_TF_FORWARD_STDOUT", "true");
        let missing = || format!("could not run {}, which proves the edits; is it on the PATH?", self.program);
        let child = command.spawn().with_context(missing)?;
        let mut running = Running(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let output = child.wait_with_output().await?;
        running.0.take();
        Ok(output)
    }

    async fn planned(&self, files: &[Edited]) -> Result<PlanResult> {
        // A plan holds secrets, and only this user may open the folder.
        let folder =
            tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()?;
        let saved = folder.path().join("plan").to_string_lossy().to_string();
        let out = format!("-out={saved}");
        let flags = ["plan", "-lock=false", "-input=false", "-json", &out];
        let _written = Written::all(self.copy, files)?;
        let planned =
            self.run(&flags.into_iter().chain(self.arguments.iter().map(String::as_str)).collect::<Vec<_>>()).await?;
        if !planned.status.success() {
            return Ok(Err(errors_in(&String::from_utf8_lossy(&planned.stdout))));
        }
        let shown = self.run(&["show", "-json", &saved]).await?;
        let unreadable = |_| vec![PlanError { address: None, summary: format!("{} show gave no plan.", self.program) }];
        Ok(Planned::from_json(&shown.stdout).map_err(unreadable))
    }
}

#[async_trait(?Send)]
impl Planner for TerraformPlanner<'_> {
    async fn plan(&self, files: &[Edited]) -> warden::Result<PlanResult> {
        self.planned(files).await.map_err(|error| warden::Error::Invalid(format!("{error:#}")))
    }
}
