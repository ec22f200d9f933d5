//! Runs the user's own Terraform or OpenTofu.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::code::{Checkout, terragrunt};
use crate::process::not_found;
use crate::project::{locked_providers, read};

pub fn program(tofu: bool) -> String {
    let is_locked_by_tofu = locked_providers().iter().any(|(source, _)| source.starts_with("registry.opentofu.org/"));
    let by_tofu = read(".terraform.lock.hcl").is_some_and(|text| text.contains("\"tofu init\""));
    let usual = if tofu || is_locked_by_tofu || by_tofu { "tofu" } else { "terraform" };
    std::env::var(terragrunt::REAL_PROGRAM).unwrap_or(usual.into())
}

/// The log and exit code of a plan that compares the code with the state alone. It takes no lock, and saves nothing.
pub async fn plan_against_state(checkout: &Checkout, tofu: bool) -> Result<(String, Option<i32>)> {
    let mut command = Command::new(program(tofu));
    command.args(["plan", "-refresh=false", "-lock=false", "-input=false", "-json", "-detailed-exitcode"]);
    // They could hold a target. Their variables are among the arguments.
    command.args(&checkout.inputs.arguments).env_remove("TF_CLI_ARGS").env_remove("TF_CLI_ARGS_plan");
    let output = command.current_dir(&checkout.working).stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.with_context(|| not_found(&command))?;
    Ok((String::from_utf8_lossy(&output.stdout).into(), output.status.code()))
}
