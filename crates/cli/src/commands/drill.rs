//! `drill`: prints each step as it ends.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use render::clean;
use rules::drill::{TypeRead, without_accounts};
use rules::{Span, counted};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use warden::drill::{self, Drill, DrillStep, StepOutcome};

use crate::app::{App, who};
use crate::args::Format;
use crate::output::{self, Output};

fn lines(DrillStep { name, outcome, seconds, detail, cure }: &DrillStep) -> String {
    let mark = if *outcome == StepOutcome::Passed { "ok" } else { "BROKEN" };
    let cure = cure.as_ref().map(|cure| format!("{:16}{}\n", "", clean(cure))).unwrap_or_default();
    format!("{mark:6} {seconds:5.1} s  {}: {}\n{cure}", clean(name), clean(detail))
}

pub async fn drill(app: &App, timeout: Span, wide: bool, format: Format) -> Result<u8> {
    ensure!((1..=3600).contains(&timeout.as_seconds()), "--timeout must be from 1s to 1h");
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let deployed = app.deployed().await?;
    let config = &deployed.env.config;
    let stopped_with = Cell::new(None);
    let deployment = aws::deployment(config)?;
    let calls = aws::Drilling::new(app.aws().await, config.clone())?;
    let tell = |step: &DrillStep| {
        if format == Format::Text {
            _ = output::write(lines(step).as_bytes());
        }
    };
    let stop = async {
        stopped_with.set(Some(tokio::select! { _ = interrupt.recv() => 130, _ = terminate.recv() => 143 }));
    };
    let run =
        Drill { deployed: &deployed, deployment, calls: &calls, who: who(), patience: timeout.as_std(), tell: &tell };
    let steps = drill::drill(&run, stop).await?.context("another drill is running; try again in a minute")?;
    if let Some(code) = stopped_with.get() {
        return Ok(code);
    }
    let report = drill::report(&deployment.name, &steps);
    let verdict = match report.findings.len() {
        0 => format!("\nThe drill passed: {}.\n", counted(steps.len(), "step")),
        broken => format!("\nThe drill failed: {broken} of {} broken.\n", counted(steps.len(), "step")),
    };
    if !wide {
        return Output::new(&report, json!({"steps": steps}), verdict)?.print(format);
    }
    let types = drill::read_every_type(&run).await?;
    let steps: Vec<_> = steps.iter().map(DrillStep::without_names).collect();
    let mut report = drill::report("", &steps);
    report.summary.unchecked = types.iter().filter(|read| read.cause.is_some()).count();
    let details = json!({"steps": steps, "types": without_accounts(&types), "version": env!("CARGO_PKG_VERSION")});
    Output::new(&report, details, verdict + &unchecked_types(&types))?.print(format)
}

fn unchecked_types(types: &[TypeRead]) -> String {
    let line = |TypeRead { account, type_name, cause, cure }: &TypeRead| {
        Some(format!("  {} in {}: {}\n    {}\n", clean(type_name), clean(account), (*cause)?, clean(cure.as_ref()?)))
    };
    let lines: Vec<_> = types.iter().filter_map(line).collect();
    let read = types.len() - lines.len();
    let rest = if lines.is_empty() { "" } else { " A scan would leave these unchecked:" };
    format!(
        "The scanner read {read} of {}, counting each in each account.{rest}\n{}",
        counted(types.len(), "type"),
        lines.concat()
    )
}
