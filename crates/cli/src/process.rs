//! Runs another program in the foreground.

use std::os::unix::process::ExitStatusExt;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

pub fn not_found(command: &Command) -> String {
    format!("could not run {}; is it on the PATH?", command.as_std().get_program().display())
}

pub fn start(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| not_found(command))
}

pub async fn run(command: &mut Command) -> Result<u8> {
    wait_for(start(command)?).await
}

/// Returns its exit code. Ctrl-C reaches it by itself. A request to terminate reaches only us, and is passed on so that it unlocks.
pub async fn wait_for(mut child: Child) -> Result<u8> {
    let mut terminate = signal(SignalKind::terminate())?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            _ = terminate.recv() => pid.into_iter().for_each(|pid| _ = kill_process(pid, Signal::TERM)),
        }
    };
    Ok(u8::try_from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)).unwrap_or(1))
}
