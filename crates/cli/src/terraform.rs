//! Runs the user's own Terraform or OpenTofu.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::code::Checkout;
use crate::project::{locked_providers, read};

pub fn program(tofu: bool) -> &'static str {
    let is_locked_by_tofu = locked_providers().iter().any(|(source, _)| source.starts_with("registry.opentofu.org/"));
    let by_tofu = read(".terraform.lock.hcl").is_some_and(|text| text.contains("\"tofu init\""));
    if tofu || is_locked_by_tofu || by_tofu { "tofu" } else { "terraform" }
}

fn not_found(command: &Command) -> String {
    format!("could not run {}; is it on the PATH?", command.as_std().get_program().display())
}

/// Returns its exit code. Ctrl-C reaches it by itself. A request to terminate reaches only us, and is passed on so that it unlocks.
pub async fn run(command: &mut Command) -> Result<u8> {
    let mut child = command.spawn().with_context(|| not_found(command))?;
    let mut terminate = signal(SignalKind::terminate())?;
    let pid = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            _ = terminate.recv() => pid.into_iter().for_each(|pid| _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM)),
        }
    };
    Ok(u8::try_from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)).unwrap_or(1))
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
