//! `plan`: the user's own Terraform, with fewer reads and, with `--changed`, fewer resources.

mod changed;
mod flags;
mod reads;
mod wording;

use std::process::Stdio;
use std::sync::Arc;

use anyhow::Result;
use rules::plan::Scope;
use serde_json::Value;
use tfplugin::proxy::GO_SETTING;

use changed::Changes;
pub use changed::targets;
use reads::{Index, REATTACH, connect, shared, start_proxy};

use crate::app::App;
use crate::args::Plan;
use crate::code::with_environment;
use crate::{log, output, process, terraform};

/// Exits as Terraform does. Whatever goes wrong on our side only means that more is read and planned.
pub async fn run(app: App, plan: &Plan) -> Result<u8> {
    let index = Arc::new(Index::new(&plan.freshness));
    let deployment = shared(connect(app.clone()));
    let planning = async {
        let find = plan.changed.then(|| Changes::find(&app, &plan.arguments, &index, deployment.clone()));
        let mut starting =
            std::pin::pin!(futures::future::maybe_done(start_proxy(&app, &plan.arguments, index.clone())));
        // The provider starts meanwhile, and is waited for only if Terraform is to run.
        let changes = tokio::select! {
            changes = futures::future::OptionFuture::from(find) => changes,
            never = async { starting.as_mut().await; std::future::pending().await } => never,
        };
        changes.iter().for_each(|changes| log::say(&changes.in_words()));
        if let Some(unchanged) = changes.as_ref().filter(|changes| changes.scope == Scope::Nothing)
            && !flags::need_terraform(&with_environment("plan", &plan.arguments))
        {
            let line =
                format!("No changes. The code is as it was applied, and nothing has drifted{}.\n", unchanged.as_of());
            return output::write(line.as_bytes()).map(|()| (0, None));
        }
        starting.as_mut().await;
        let proxy = starting.take_output().unwrap_or_else(|| Err(anyhow::anyhow!("the proxy did not start")));
        let run_with = async |targets: Vec<String>| {
            let mut command = tokio::process::Command::new(terraform::program(plan.tofu));
            if let Ok((source, proxy)) = &proxy {
                command.env(REATTACH, Value::from_iter([(source.clone(), proxy.reattach.clone())]).to_string());
            }
            command.envs(std::env::var_os(GO_SETTING.0).is_none().then_some(GO_SETTING)).stdout(Stdio::piped());
            let scanned = changes.as_ref().filter(|_| !targets.is_empty()).and_then(|changes| changes.scanned);
            let as_of = || {
                let oldest = scanned.into_iter().chain(index.oldest_read()).min();
                oldest.map(|at| format!(", as of the scan at {at:.0}")).unwrap_or_default()
            };
            let mut child = process::start(command.arg("plan").args(targets).args(&plan.arguments))?;
            let printed = child.stdout.take().map(|printed| wording::pass_on(printed, as_of));
            tokio::join!(process::wait_for(child), futures::future::OptionFuture::from(printed)).0
        };
        let mut code = run_with(changes.iter().flat_map(Changes::arguments).collect()).await?;
        if let Some(changes) = changes.as_ref().filter(|_| [0, 2].contains(&code))
            && changes.are_outdated().await
        {
            log::say("the state may have been written meanwhile, so a full plan follows.");
            code = run_with(Vec::new()).await?;
        }
        Ok((code, Some(proxy.err())))
    };
    let gathering =
        async { tokio::join!(index.fetch(deployment.clone()), index.read_code(&plan.arguments), index.expect(&app)) };
    let (_, planned) = tokio::join!(gathering, planning);
    let (code, no_proxy) = planned?;
    no_proxy.iter().for_each(|no_proxy| log::say(&index.outcome(no_proxy.as_ref())));
    Ok(code)
}
