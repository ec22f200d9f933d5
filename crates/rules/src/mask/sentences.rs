//! Says in a few words what a policy, a rule or a route now does. It is given only values that may be shown.

use serde_json::Value;
use tfstate::Path;
use tfstate::value::strings;

use crate::compare::policy::{beyond, is_policy};
use crate::compare::siblings::protocol;

const NAMED: usize = 5;

pub fn sentence(path: &Path, before: &Value, after: &Value) -> Option<String> {
    let item = match (before, after) {
        _ if is_policy(before) || is_policy(after) => return policy(before, after),
        (Value::Null, item) | (item, Value::Null) => item,
        _ => return None,
    };
    let named_policy =
        || Some(format!("{}, which {}", item["name"].as_str()?, policy(&before["policy"], &after["policy"])?));
    named_policy().or_else(|| rule(path, item)).or_else(|| route(path, item))
}

fn some_of(names: Vec<&str>) -> String {
    let named = names[..names.len().min(NAMED)].join(", ");
    if names.len() > NAMED { format!("{named} and {} more", names.len() - NAMED) } else { named }
}

fn policy(before: &Value, after: &Value) -> Option<String> {
    let changes = [
        ("now allows", beyond(after, before, "Allow")),
        ("no longer denies", beyond(before, after, "Deny")),
        ("now denies", beyond(after, before, "Deny")),
        ("no longer allows", beyond(before, after, "Allow")),
    ];
    let phrases =
        changes.iter().flat_map(|(verb, all)| all.iter().map(move |one| format!("{verb} {}", statement(one))));
    let phrases: Vec<_> = phrases.collect();
    let more = if phrases.len() > NAMED { format!("; and {} more", phrases.len() - NAMED) } else { String::new() };
    (!phrases.is_empty()).then(|| phrases[..phrases.len().min(NAMED)].join("; ") + &more)
}

fn statement(statement: &Value) -> String {
    let part = |word: &str, name: &str| match (strings(&statement[name]), strings(&statement[format!("Not{name}")])) {
        (listed, _) if !listed.is_empty() => Some(format!("{word}{}", some_of(listed))),
        (_, excepted) if !excepted.is_empty() => Some(format!("{word}all but {}", some_of(excepted))),
        _ => None,
    };
    let operators = statement["Condition"].as_object().into_iter().flatten();
    let tests = operators.flat_map(|(operator, tests)| {
        let tests = tests.as_object().into_iter().flatten();
        tests.map(move |(key, values)| format!("{key} {operator} {}", some_of(strings(values))))
    });
    let condition = tests.reduce(|all, one| format!("{all} and {one}")).map(|tests| format!("if {tests}"));
    let parts = [part("", "Action"), part("to ", "Principal"), part("on ", "Resource"), condition];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Such as `tcp 22 from 0.0.0.0/0`.
fn rule(path: &Path, rule: &Value) -> Option<String> {
    let direction = [("ingress", "from"), ("egress", "to")].iter().find(|(name, _)| *name == path.attribute())?.1;
    let from = rule["from_port"].as_i64().unwrap_or(0);
    let to = rule["to_port"].as_i64().unwrap_or(0);
    let traffic = match protocol(rule.get("protocol")?).as_str() {
        "-1" => "all traffic".into(),
        name @ ("tcp" | "udp") if from == to => format!("{name} {from}"),
        name @ ("tcp" | "udp") => format!("{name} {from}-{to}"),
        name @ ("icmp" | "icmpv6") => name.into(),
        number => format!("protocol {number}"),
    };
    let fields =
        ["cidr_blocks", "ipv6_cidr_blocks", "cidr_block", "ipv6_cidr_block", "prefix_list_ids", "security_groups"];
    let mut peers: Vec<_> = fields.iter().flat_map(|field| strings(&rule[field])).collect();
    peers.extend((rule["self"] == true).then_some("the group itself"));
    let of_acl = rule["action"].as_str().map(|action| format!("rule {}: {action} ", rule["rule_no"]));
    let description = rule["description"].as_str().map(|text| format!(" ({})", text.trim_matches(['(', ')'])));
    let of_acl = of_acl.unwrap_or_default();
    let description = description.unwrap_or_default();
    Some(format!("{of_acl}{traffic} {direction} {}{description}", some_of(peers)))
}

fn route(path: &Path, route: &Value) -> Option<String> {
    let is_destination = |name: &str| name.contains("cidr_block") || name.starts_with("destination");
    let fields = route.as_object().filter(|_| path.attribute() == "route")?;
    let texts =
        |wanted| fields.iter().filter(move |(name, _)| is_destination(name) == wanted).flat_map(|(_, v)| strings(v));
    Some(format!("{} via {}", texts(true).next()?, texts(false).next()?))
}
