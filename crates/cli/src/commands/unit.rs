//! In a Terragrunt unit's directory, the commands that run Terraform have Terragrunt start them again.

use std::path::Path;

use anyhow::Result;

use crate::app::App;
use crate::args::{Cli, Command};
use crate::code::terragrunt;
use crate::output;

/// The exit code, if the command was such a one.
pub async fn run_by_terragrunt(app: &App, cli: &Cli) -> Result<Option<u8>> {
    let here = Path::new(".");
    let (arguments, has_one_answer) = match &cli.command {
        _ if !terragrunt::must_start_us() => return Ok(None),
        Command::Plan(plan) => (&plan.arguments, false),
        Command::Record { arguments, .. } => (arguments, true),
        Command::Targets(targets) if targets.changed => (&targets.arguments, true),
        _ => return Ok(None),
    };
    let mut ours = Vec::new();
    let mut given = std::env::args().skip(1).take_while(|word| word != "--");
    while let Some(word) = given.next() {
        // These are passed on in a form that holds in any directory.
        match ["--config", "--profile", "--region"].into_iter().find(|flag| word.starts_with(flag)) {
            Some(flag) if word == flag => _ = given.next(),
            Some(_) => {}
            None => ours.push(word),
        }
    }
    if !has_one_answer {
        return terragrunt::run_within(app, here, &ours, arguments, None).await.map(Some);
    }
    let (answer, code) = terragrunt::answer_within(app, here, &ours, arguments).await?;
    output::write(&answer).map(|()| Some(code))
}
