//! Prints the jobs' warnings and errors, so that a second failure is not lost behind the first.

use std::io::Write;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

/// One line on standard error. If that is closed, there is nobody to tell.
pub fn say(text: &str) {
    _ = writeln!(std::io::stderr(), "tfwarden: {}", render::clean(text));
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut parts = Vec::new();
        event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| parts.push(format!("{value:?}")));
        say(&parts.join(": "));
    }
}

pub fn start() {
    let ours = Targets::new().with_target("warden", Level::WARN).with_target(env!("CARGO_CRATE_NAME"), Level::WARN);
    tracing_subscriber::registry().with(Lines.with_filter(ours)).init();
}
