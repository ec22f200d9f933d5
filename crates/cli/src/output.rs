//! What a command has to say, as text or as the one JSON object of the contract.

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::Result;
use render::Style;
use rules::{Outcome, Report};
use serde::Serialize;
use serde_json::Value;

use crate::args::Format;

pub struct Output {
    json: Value,
    text: String,
    outcome: Outcome,
}

pub fn style() -> Style {
    let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var("TERM").is_ok_and(|term| term == "dumb");
    Style { colour: std::io::stdout().is_terminal() && !refused }
}

/// A table cell.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The findings, and a line that sums them up.
pub fn findings_and_summary(report: &Report) -> String {
    style().findings(&report.findings) + &style().summary(report.summary, &report.findings)
}

impl Output {
    /// `extra` is an object whose fields are added to the report's.
    pub fn new(report: &Report, extra: impl Serialize, text: String) -> Result<Self> {
        let mut json = serde_json::to_value(report)?;
        if let (Value::Object(fields), Value::Object(extra)) = (&mut json, serde_json::to_value(extra)?) {
            fields.extend(extra);
            fields.insert("schema".into(), 1.into());
        }
        Ok(Output { json, text, outcome: report.outcome() })
    }

    /// For a command that shows or does something, and passes no judgement.
    pub fn plain(extra: impl Serialize, text: String) -> Result<Self> {
        Output::new(&Report::default(), extra, text)
    }

    pub fn into_json(self) -> Value {
        self.json
    }

    pub fn exiting(self, outcome: Outcome) -> Self {
        Output { outcome, ..self }
    }

    pub fn print(self, format: Format) -> Result<u8> {
        let text =
            if format == Format::Json { escaped(&serde_json::to_string_pretty(&self.json)?) + "\n" } else { self.text };
        write(text.as_bytes()).map(|()| self.outcome as u8)
    }
}

/// JSON allows some control characters unescaped, and it is read in terminals too.
fn escaped(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && rules::steps::is_control(c) { out += &format!("\\u{:04x}", u32::from(c)) } else { out.push(c) }
    }
    out
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn write(bytes: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
