//! The `tfwarden` command: the same jobs as the functions, for people and CI.

mod app;
mod args;
mod backends;
mod code;
mod commands;
mod help;
mod log;
mod output;
mod period;
mod process;
mod progress;
mod project;
mod terraform;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use tokio::signal::unix::{SignalKind, signal};
use warden::repair::StopRequest;

use app::App;
use args::{Cli, Command, Format};
use commands::{
    accept, adopt, buckets, drift, drill, estate, init, inventory, plan, record, report, restore, revert, review,
    roots, scan, silences, states, status, unit,
};
use output::Output;

fn main() -> ExitCode {
    log::start();
    let code = match help::command().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => execute(cli).unwrap_or_else(|error| {
            log::say(&format!("{error:#}"));
            1
        }),
        // Clap's own code for a usage error is 2, which here means findings.
        Err(error) => {
            _ = error.print();
            u8::from(error.use_stderr())
        }
    };
    // `terraform apply $(tfwarden targets)` runs however this ends, and must not become a full apply.
    let lenient = Cli::command().ignore_errors(true).disable_help_flag(true).try_get_matches();
    if ![0, 2, 3].contains(&code) && lenient.is_ok_and(|matches| matches.subcommand_name() == Some("targets")) {
        _ = output::write(format!("{}\n", drift::NO_TARGET).as_bytes());
    }
    ExitCode::from(code)
}

fn execute(cli: Cli) -> anyhow::Result<u8> {
    let runtime = tokio::runtime::Runtime::new()?;
    let code = runtime.block_on(until_interrupted(cli));
    // Dropping the tasks kills their providers. A blocked read of standard input is not waited for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    code
}

async fn until_interrupted(cli: Cli) -> anyhow::Result<u8> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let holds_a_lock = match &cli.command {
        Command::Restore(restore) => restore.apply,
        Command::Doctor(doctor) => doctor.apply,
        Command::Revert(revert) => revert.apply,
        _ => false,
    };
    // These run a Terraform that holds a lock, or have staged something, and so must clean up too.
    let finishes_anyway = holds_a_lock || matches!(cli.command, Command::Plan(_) | Command::Drill { .. });
    let stops_early = matches!(cli.command, Command::Revert(_));
    // Any other command leaves this signal as it finds it, so that nohup works.
    let has_edits_to_take_back = match &cli.command {
        Command::Accept(accept) => accept.apply,
        Command::Adopt(adopt) => adopt.apply,
        _ => false,
    };
    let mut hang_up = (holds_a_lock || has_edits_to_take_back).then(|| signal(SignalKind::hangup())).transpose()?;
    let stop = StopRequest::default();
    let mut running = std::pin::pin!(run(cli, stop.clone()));
    let signalled = tokio::select! {
        code = &mut running => return code,
        _ = interrupt.recv() => 130,
        _ = terminate.recv() => 143,
        Some(()) = async { hang_up.as_mut()?.recv().await } => 129,
    };
    if !finishes_anyway {
        return Ok(signalled);
    }
    stop.make();
    match running.await {
        Ok(code) if code != 0 && stops_early => Ok(signalled),
        Err(error) if stops_early => {
            log::say(&format!("{error:#}"));
            Ok(signalled)
        }
        result => result,
    }
}

async fn run(cli: Cli, stop: StopRequest) -> anyhow::Result<u8> {
    if cli.format == Format::Markdown && !matches!(cli.command, Command::Review(_) | Command::Accept(_)) {
        anyhow::bail!("--format markdown is for review and accept only");
    }
    if cli.format == Format::Csv && !matches!(cli.command, Command::Inventory(_)) {
        anyhow::bail!("--format csv is for inventory only");
    }
    aws::check_ca_bundle()?;
    let mut app = App::new(&cli, stop);
    if let Some(code) = unit::run_by_terragrunt(&app, &cli).await? {
        return Ok(code);
    }
    let output = match cli.command {
        Command::Plan(arguments) => return plan::run(app, &arguments).await,
        Command::Drill { timeout, wide } => {
            app.load_config().await?;
            return drill::drill(&app, timeout, wide, cli.format).await;
        }
        Command::Init { bucket, table } => init::init(&app, &bucket, table.lock_table).await?,
        Command::Targets(targets) if targets.changed => {
            plan::targets(app, &targets.freshness, &targets.arguments).await?
        }
        Command::Help { topic } => return output::write(help::about(topic.as_deref())?.as_bytes()).map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tfwarden", &mut script);
            return output::write(&script).map(|()| 0);
        }
        command => {
            app.load_config().await?;
            dispatch(app, command, cli.format).await?
        }
    };
    output.print(cli.format)
}

async fn dispatch(mut app: App, command: Command, format: Format) -> anyhow::Result<Output> {
    match command {
        Command::Inspect { state } => states::inspect(&app, &state).await,
        Command::Check { state, new, table, plugins } => {
            states::check(app.with_table(&state, table.lock_table), &state, new.as_ref(), &plugins).await
        }
        Command::History { state, limit, plugins } => states::history(&app, &state, limit, &plugins).await,
        Command::Diff { a, b, plugins } => states::diff(&app, [&a, &b], &plugins).await,
        Command::Restore(restore) => {
            let table = restore.table.lock_table.clone().or(restore.no_lock_table.then(String::new));
            restore::restore(app.with_table(&restore.state, table), &restore).await
        }
        Command::Doctor(doctor) => {
            buckets::doctor(app.with_table(&doctor.bucket, doctor.table.lock_table.clone()), &doctor).await
        }
        Command::Locks { bucket, table } => buckets::locks(app.with_table(&bucket, table.lock_table), &bucket).await,
        Command::Reap { bucket, table, older_than, apply } => {
            buckets::reap(app.with_table(&bucket, table.lock_table), &bucket, older_than, apply).await
        }
        Command::Drift(drift) => drift::drift(app, &drift).await,
        Command::Record { tofu, arguments } => record::record(&app, tofu, &arguments).await,
        Command::Review(review) => review::review(&app, &review, format).await,
        Command::Revert(revert) => revert::revert(app, &revert).await,
        Command::Accept(accept) => accept::accept(app, &accept, format).await,
        Command::Adopt(adopt) => adopt::adopt(app, &adopt).await,
        Command::Roots { directory, since } => roots::roots(&app, &directory, since.as_deref()).await,
        Command::Audit(audit) => estate::audit(app, &audit).await,
        Command::Owner { text, buckets } => estate::owner(&app, &text, &buckets).await,
        Command::Blame { state, address, limit } => estate::blame(&app, &state, &address, limit.into()).await,
        Command::Inventory(arguments) => inventory::inventory(&app, &arguments, format).await,
        Command::Targets(targets) => drift::targets(app, targets.state, &targets.plugins).await,
        Command::Scan { state, wait, timeout } => scan::scan(&app, state, wait.then_some(timeout)).await,
        Command::Status(given) => status::status(&app, &given).await,
        Command::Report { output } => report::report(&app, &output).await,
        Command::Ack(ack) => silences::ack(&app, &ack).await,
        Command::Defer(defer) => silences::defer(&app, &defer).await,
        Command::Mute { glob, length, reason } => silences::mute(&app, glob, length, reason).await,
        Command::Plan(_)
        | Command::Drill { .. }
        | Command::Init { .. }
        | Command::Completions { .. }
        | Command::Help { .. } => {
            anyhow::bail!("this command starts by itself")
        }
    }
}
