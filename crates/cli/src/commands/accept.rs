//! `accept`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use render::clean;
use rules::repair::{edits_are_made, outcome};
use serde_json::json;
use tfcode::edit::{Edited, Editor};
use warden::repair::{self, Accepted, Selection};

use super::tasks::{self, Words};
use crate::app::App;
use crate::args::Accept;
use crate::code::Checkout;
use crate::output::Output;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub async fn accept(
    mut app: App,
    Accept { state, code, addresses, plugins, apply, arguments }: &Accept,
) -> Result<Output> {
    let checkout = Checkout::open(code, arguments)?;
    let Some(source) = &checkout.source else {
        bail!(
            "Terragrunt fetched this code; edit its source, or the inputs in {}",
            code.join("terragrunt.hcl").display()
        )
    };
    app.working = Some(checkout.working.clone());
    let project = checkout.project().ok().filter(|project| project.is_for(state));
    app.with_table(state, project.and_then(|project| project.lock_table));
    let deployment = &app.deployment().await;
    let scanner = app.scanner(plugins, deployment).await?;
    let describe = |loaded: &_| checkout.describe(loaded);
    let selection = Selection { state, addresses, deployment, code: Some(&describe) };
    let mut editor = Editor::new(&checkout.code, &checkout.inputs.variables);
    let Accepted { mut report, mut tasks, secrets } = repair::accept(&scanner, &selection, &mut editor).await?;

    let files: Vec<_> = editor.finish().into_iter().map(|edited| (place(source, &edited), edited)).collect();
    let diff: String =
        files.iter().map(|(path, edited)| diff(path, edited, |line| secrets.hide_in_error(line))).collect();
    if *apply {
        let contents = files.iter().map(|(path, edited)| contents(path, edited)).collect::<Result<Vec<_>>>()?;
        for ((path, _), bytes) in files.iter().zip(contents) {
            replace(path, &bytes).with_context(|| format!("could not write {}", path.display()))?;
        }
    }
    if *apply || files.is_empty() {
        edits_are_made(&mut tasks, &mut report);
    }
    let last = match (files.is_empty(), apply) {
        (true, _) => "",
        (_, true) => "The code was edited. Run a plan, and apply it to bring the state up to date.\n",
        (_, false) => "Nothing was changed. Add --apply to write these edits.\n",
    };
    let words = Words { planned: "To accept", done: "In the code" };
    let text = tasks::listed(&tasks, words) + &diff + &tasks::ending(&tasks, &report, words) + last;
    let paths: Vec<_> = files.iter().map(|(path, _)| path).collect();
    let extra = json!({"accepts": tasks, "applied": apply, "files": paths, "diff": diff});
    Ok(Output::new(&report, extra, text)?.exiting(outcome(&tasks, &report)))
}

fn place(source: &Path, edited: &Edited) -> PathBuf {
    source.join(&edited.path).components().collect()
}

/// It has no lines of context, since any line of code may hold a secret.
fn diff(path: &Path, Edited { before, after, .. }: &Edited, hide: impl Fn(&str) -> String) -> String {
    let lines = similar::TextDiff::from_lines(before.as_deref().unwrap_or_default(), after);
    let mut text = format!("--- {0}\n+++ {0}\n", clean(&path.to_string_lossy()));
    for hunk in lines.unified_diff().context_radius(0).iter_hunks() {
        text += &format!("{}\n", hunk.header());
        text.extend(
            hunk.iter_changes().map(|change| format!("{}{}\n", change.tag(), clean(&hide(change.value().trim_end())))),
        );
    }
    text + "\n"
}

/// What to write, if the file is still the one that was read. Under Terragrunt, that was a copy.
fn contents(path: &Path, Edited { before, after, .. }: &Edited) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let mark = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { &[] };
    if bytes[mark.len()..] != *before.as_deref().unwrap_or_default().as_bytes() {
        bail!("{} is not the code that was read, or is not UTF-8, so nothing was written", path.display());
    }
    Ok([mark, after.as_bytes()].concat())
}

/// The file is whole at every moment, and keeps its permissions and any link to it.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let Ok(real) = path.canonicalize() else { return Ok(std::fs::write(path, bytes)?) };
    let mut new = tempfile::NamedTempFile::new_in(real.parent().context("it has no directory")?)?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(real.metadata()?.permissions())?;
    Ok(new.persist(real).map(drop)?)
}
