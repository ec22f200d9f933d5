//! The module block that watches an existing bucket, laid out as `terraform fmt` would.

use std::collections::BTreeSet;

use rules::adoption::{BucketFacts, EventSource, account_rules};
use rules::{arn, counted};
use tfstate::quote;

use crate::text::clean;

fn list<S: AsRef<str>>(items: &[S]) -> String {
    format!("[{}]", items.iter().map(|item| quote(item.as_ref())).collect::<Vec<_>>().join(", "))
}

fn aligned(indent: &str, settings: &[(&str, String)]) -> String {
    let width = settings.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    settings.iter().map(|(name, value)| format!("{indent}{name:width$} = {value}\n")).collect()
}

/// `notes` go above it, with its own.
pub fn module_block(facts: &BucketFacts, notes: &[String]) -> String {
    let comments = own_notes(facts).iter().chain(notes).map(|note| format!("# {}\n", clean(note))).collect::<String>();
    let top = [
        ("source", quote("./tfwarden/terraform")),
        ("name", quote("tfwarden")),
        ("state_bucket", "{ create = false }".into()),
    ];
    format!(
        "{comments}module \"tfwarden\" {{\n{}\n  attach = [{{\n{}  }}]\n{}}}\n",
        aligned("  ", &top),
        aligned("    ", &attachment(facts)),
        settings(facts)
    )
}

fn attachment(facts: &BucketFacts) -> Vec<(&'static str, String)> {
    let mut settings = vec![("bucket", quote(&facts.bucket.bucket))];
    settings.extend((!facts.bucket.key.is_empty()).then(|| ("prefix", quote(&facts.bucket.key))));
    settings.push(("region", quote(&facts.around.region)));
    settings.extend(facts.around.lock_tables.first().map(|table| ("lock_table", quote(table))));
    settings.extend(Some(facts.kms_keys()).filter(|keys| !keys.is_empty()).map(|keys| ("kms_key_arns", list(&keys))));
    match facts.events() {
        EventSource::Eventbridge => settings.push(("events", quote("eventbridge"))),
        EventSource::Topic(topic) => settings.extend([("events", quote("topic")), ("topic_arn", quote(&topic))]),
        EventSource::Sweep => settings.push(("events", quote("sweep"))),
    }
    settings
}

fn settings(facts: &BucketFacts) -> String {
    let rules = account_rules(facts);
    if rules.is_empty() {
        return String::new();
    }
    let pattern = format!("arn:{}:iam::{{account}}:role/tfwarden-reader", arn::partition_name(&facts.around.region));
    let rules: String = rules
        .iter()
        .map(|rule| format!("      {{ match = {}, accounts = {} }},\n", list(&rule.patterns), list(&rule.accounts)))
        .collect();
    format!(
        "\n  # These accounts are the states' own word, so check them. Each needs the role: see modules/organization.\n  \
         settings = {{\n    drift = {{ role_pattern = {} }}\n    states = [\n{rules}    ]\n  }}\n",
        quote(&pattern)
    )
}

fn own_notes(facts: &BucketFacts) -> Vec<String> {
    let BucketFacts { bucket, account, around, states } = facts;
    let mut notes = vec![
        format!(
            "{bucket} holds {}. Apply this in account {account}, in {}.",
            counted(states.len(), "state"),
            around.region
        ),
        "Point source at your copy of the module, and say where alerts go: alerts.emails, or a route in settings."
            .into(),
    ];
    if facts.events() == EventSource::Sweep {
        notes.push("A bad write will be found within 15 minutes. For seconds, turn on the bucket's notifications to EventBridge.".into());
    }
    if let [_, others @ ..] = &around.lock_tables[..]
        && !others.is_empty()
    {
        notes.push(format!(
            "These tables have rows about it too, so attach each one's prefix apart: {}.",
            others.join(", ")
        ));
    }
    let providers: BTreeSet<_> = states.values().flat_map(|state| &state.providers).map(String::as_str).collect();
    if !providers.is_empty() {
        let providers = providers.into_iter().collect::<Vec<_>>().join(", ");
        notes.push(format!(
            "Resources of these providers are scanned only if settings.providers names them: {providers}."
        ));
    }
    notes
}
