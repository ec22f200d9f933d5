//! Shows how far a long job has got.

use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use warden::MaybeDeployed;
use warden::drift::{Progress, Scanner};

use crate::app::App;
use crate::args::Plugins;

/// It draws only on a terminal.
pub struct Bar(pub ProgressBar);

impl Bar {
    pub fn new(noun: &str) -> Result<Self> {
        let style = ProgressStyle::with_template(&format!("{{bar:40}} {{pos}}/{{len}} {noun} {{elapsed}}"))?;
        Ok(Bar(ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear)))
    }
}

impl Progress for Bar {
    fn expect(&self, reads: usize) {
        self.0.inc_length(reads as u64);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}

/// One that shows its reads.
pub async fn scanner(app: &App, deployment: &MaybeDeployed, plugins: &Plugins) -> Result<Scanner> {
    let mut scanner = app.scanner(plugins, deployment).await?;
    scanner.progress = Some(Arc::new(Bar::new("reads")?));
    Ok(scanner)
}
