//! `drill`: prints each step as it ends.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use render::clean;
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

pub async fn drill(app: &App, timeout: Span, format: Format) -> Result<u8> {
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
    Output::new(&report, json!({"steps": steps}), verdict)?.print(format)
}
