//! The commands about one state: `inspect`, `check`, `history` and `diff`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use bytes::Bytes;
use render::{clean, table};
use rules::version::Content;
use rules::{Cause, Finding, Kind, Location, Outcome, Report, Scheme, counted};
use serde_json::json;
use tfstate::{Document, State};
use warden::drift::plugin_for;
use warden::states::{missing, no_state};
use warden::versions::{self, MoveSearch, Named};
use warden::{Env, MaybeDeployed};

use crate::app::{App, is_stdin, stdin};
use crate::args::Plugins;
use crate::output::{Output, findings_and_summary, or_dash, style};

/// Splits off a version, which is written as S3's own URLs write it.
fn versioned(named: &Location) -> (Location, Option<&str>) {
    named.key.rsplit_once("?versionId=").map_or((named.clone(), None), |(key, id)| (named.with_key(key), Some(id)))
}

async fn fetch(env: &Env, named: &Location) -> Result<Bytes> {
    if is_stdin(named) {
        return stdin().await;
    }
    let (state, version) = versioned(named);
    if state.scheme == Scheme::File && Path::new(&state.key).is_dir() {
        bail!("{state} is a folder; name a state file in it");
    }
    Ok(env.backend(&state).await?.states.read(&state.key, version).await?.ok_or_else(|| missing(named))?.bytes)
}

pub async fn inspect(app: &App, named: &Location) -> Result<Output> {
    let bytes = fetch(&app.env()?, named).await?;
    let (mut facts, mut text) = match tfstate::parse(&bytes) {
        Err(error) if error.is_our_limit() => {
            let report =
                Report::on(1, vec![Finding::unchecked(named, "", Cause::Limit, no_state(named, &error).to_string())]);
            return Output::new(&report, json!({"type": "unsupported"}), findings_and_summary(&report));
        }
        Err(error) => return Err(no_state(named, &error).into()),
        Ok(Document::Empty) => {
            let message = "Zero bytes, which Terraform takes for no state yet.";
            let report = Report::on(1, vec![Finding::unchecked(named, "", Cause::NotAState, message.into())]);
            let facts = json!({"type": "empty", "addresses": [], "state": named});
            return Output::new(&report, facts, format!("{}\n{message}\n", clean(&named.to_string())));
        }
        Ok(Document::Encrypted(envelope)) => (
            json!({"type": "encrypted", "serial": envelope.serial, "lineage": envelope.lineage}),
            format!(
                "A state encrypted by OpenTofu: serial {}, lineage {}.\nIts versions can be checked, but it can't be scanned for drift.\n",
                envelope.serial,
                clean(&envelope.lineage)
            ),
        ),
        Ok(Document::State(state)) => describe(&state),
    };
    facts["state"] = named.to_string().into();
    text.insert_str(0, &format!("{}\n", clean(&named.to_string())));
    Output::new(&Report::on(1, Vec::new()), facts, text)
}

fn describe(state: &State) -> (serde_json::Value, String) {
    let addresses = state.addresses();
    let managed = state.managed().count();
    let providers: BTreeSet<_> = state.objects.iter().map(|object| object.provider.source()).collect();
    let data = state.objects.iter().filter(|object| object.address.resource.mode == tfstate::Mode::Data).count();
    let deposed = state.objects.iter().filter(|o| o.deposed.is_some()).count();
    let tainted = state.objects.iter().filter(|o| o.tainted).count();
    let lines = [
        format!(
            "A state of format {}, written by version {}.",
            state.format_version,
            or_dash(state.terraform_version.as_ref())
        ),
        format!(
            "Serial {}, lineage {}.",
            state.serial,
            or_dash(Some(&state.lineage).filter(|lineage| !lineage.is_empty()))
        ),
        format!(
            "{managed} managed ({tainted} tainted, {deposed} deposed), {data} data, {}.",
            counted(state.outputs.len(), "output")
        ),
        format!("Providers: {}", or_dash(providers.iter().cloned().reduce(|all, one| format!("{all}, {one}")))),
    ];
    let refusal = state.refusal.as_ref().map(ToString::to_string);
    let forgotten = (state.without_provider.iter())
        .map(|address| format!("Terraform would forget {address}, whose provider address is not valid."));
    let text = lines
        .into_iter()
        .chain(refusal.iter().map(|refusal| format!("{refusal}.")))
        .chain(forgotten)
        .chain(addresses.iter().map(|address| format!("  {address}")))
        .map(|line| clean(&line) + "\n")
        .collect();
    let facts = json!({
        "type": "state", "format_version": state.format_version, "terraform_version": state.terraform_version,
        "serial": state.serial, "lineage": state.lineage, "managed": managed, "data": data, "tainted": tainted, "deposed": deposed,
        "outputs": state.outputs.keys().collect::<Vec<_>>(), "providers": providers, "addresses": addresses,
        "refusal": refusal, "without_provider": state.without_provider,
    });
    (facts, text)
}

pub async fn check(app: &App, state: &Location, new: Option<&Location>, plugins: &Plugins) -> Result<Output> {
    let env = app.env()?;
    // One file is in memory at a time, unless it is a pipe, which can't be read again.
    let piped = RefCell::new(BTreeMap::<Location, Bytes>::new());
    let bytes = async |named: &Location| {
        if let Some(bytes) = piped.borrow().get(named) {
            return Ok(bytes.clone());
        }
        let bytes = fetch(&env, named).await?;
        if named.scheme == Scheme::File && (is_stdin(named) || !Path::new(&versioned(named).0.key).is_file()) {
            piped.borrow_mut().insert(named.clone(), bytes.clone());
        }
        anyhow::Ok(bytes)
    };
    let again = async |named: &Location| bytes(named).await.map_err(|error| warden::Error::Invalid(error.to_string()));
    let with_content =
        async |location| anyhow::Ok(Named { location, content: Content::of(&bytes(location).await?, &env.hasher) });
    let report = match new {
        Some(new) if is_stdin(state) && is_stdin(new) => bail!("only one of OLD and NEW can be standard input"),
        Some(new) => {
            let before = Content::of_earlier(&bytes(state).await?, &env.hasher);
            versions::check_pair(&env, Named { location: state, content: before }, with_content(new).await?, again)
                .await?
        }
        None if is_stdin(state) => {
            versions::check_pair(
                &env,
                Named { location: state, content: Content::Empty },
                with_content(state).await?,
                again,
            )
            .await?
        }
        None => {
            let scanner = app.scanner(plugins, &MaybeDeployed::None).await?;
            versions::check_latest(&scanner.env, MoveSearch::Command(&scanner), state).await?
        }
    };
    Output::new(&report, json!({}), findings_and_summary(&report))
}

pub async fn history(app: &App, state: &Location, limit: usize, plugins: &Plugins) -> Result<Output> {
    let scanner = app.scanner(plugins, &MaybeDeployed::None).await?;
    let rows = versions::history(&scanner.env, MoveSearch::Command(&scanner), state, limit).await?;
    let cells = rows.iter().map(|row| {
        let serial = or_dash(row.serial);
        let writer = or_dash(row.terraform_version.as_ref());
        [
            row.version.clone(),
            format!("{:.0}", row.modified),
            serial,
            writer,
            or_dash(row.managed),
            or_dash(row.data),
            row.verdict.clone(),
        ]
    });
    let table = table(["VERSION", "WRITTEN", "SERIAL", "WRITER", "MANAGED", "DATA", "VERDICT"], cells);
    let beneath = std::iter::once(String::new()).chain(rows.iter().map(what_changed));
    let text = table.lines().zip(beneath).map(|(line, beneath)| format!("{line}\n{beneath}")).collect();
    let report = Report::on(rows.len(), rows.iter().flat_map(|row| row.findings.clone()).collect());
    Output::new(&report, json!({"versions": rows}), text)
}

/// The lines under a version: what left it or was replaced, and why it was not checked.
fn what_changed(row: &versions::Row) -> String {
    const SHOWN: usize = 20;
    let listed = [("-", &row.removed), ("-/+", &row.replaced)].into_iter().flat_map(|(sign, addresses)| {
        let more = addresses.len().checked_sub(SHOWN).filter(|more| *more > 0);
        let more = more.map(|more| format!("and {more} more; --format json lists all"));
        addresses.iter().take(SHOWN).cloned().chain(more).map(move |text| format!("{sign} {text}"))
    });
    let unread = row.findings.iter().filter(|finding| matches!(finding.kind, Kind::Unchecked | Kind::StateCorrupt));
    unread.map(|finding| finding.message.clone()).chain(listed).map(|line| format!("    {}\n", clean(&line))).collect()
}

pub async fn diff(app: &App, named: [&Location; 2], plugins: &Plugins) -> Result<Output> {
    let scanner = app.scanner(plugins, &MaybeDeployed::None).await?;
    let load = async |named: &Location| match tfstate::parse(&fetch(&scanner.env, named).await?) {
        Ok(Document::State(state)) => Ok(state),
        Ok(Document::Empty) => bail!("{named} is empty, so there is nothing to compare"),
        Ok(Document::Encrypted(_)) => bail!("{named} is encrypted, so it can't be compared"),
        Err(error) => Err(no_state(named, &error).into()),
    };
    let old = load(named[0]).await?;
    let new = load(named[1]).await?;
    let settings = app.config.settings(&versioned(named[1]).0);
    let mut schemas = BTreeMap::new();
    for plugin in
        new.objects.iter().filter_map(|object| plugin_for(&app.config, &settings, object)).collect::<BTreeSet<_>>()
    {
        schemas.extend(scanner.reader.providers.schemas(&plugin).await.ok().map(|found| (plugin.source, found)));
    }
    let environments = old.lineage != new.lineage && versioned(named[0]).0 != versioned(named[1]).0;
    let diff = rules::diff::diff(&old, &new, environments, |object| {
        schemas.get(&object.provider.source())?.resource(object.type_name())
    });
    let lists = [("+", &diff.added), ("-", &diff.removed), ("moved to", &diff.moved)];
    let mut text: String = lists
        .iter()
        .flat_map(|(sign, list)| list.iter().map(move |address| format!("{sign} {}\n", clean(address))))
        .collect();
    for changed in &diff.changed {
        text += &format!("~ {}\n", clean(&changed.address));
        text.extend(changed.changes.iter().map(|change| format!("    {}\n", style().change(change))));
    }
    let outcome = if text.is_empty() { Outcome::Clean } else { Outcome::Findings };
    text += &format!("{} added, {} removed, {} changed.\n", diff.added.len(), diff.removed.len(), diff.changed.len());
    text += if environments { "These are two environments, so ids and computed values are left out.\n" } else { "" };
    text += if schemas.is_empty() && !diff.changed.is_empty() {
        "Values are hidden: no provider was found to say which are secret. Pass --plugin-dir.\n"
    } else {
        ""
    };
    Ok(Output::new(&Report::on(new.managed().count(), Vec::new()), diff, text)?.exiting(outcome))
}
