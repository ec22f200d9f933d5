//! The targets of `plan --changed`. `tests/test_changed.py` sets them against Terraform's full plan.

use std::collections::HashMap;

use rules::plan::cache::EmptyValues;
use rules::plan::{Scope, WhyFull, scope};
use serde_json::json;
use tfcode::graph::{Graph, Surroundings};
use tfcode::{Code, File, Variables};
use tfstate::Document;

const CODE: &str = r#"
provider "aws" { region = "us-east-1" }
locals { size = 1 }
resource "aws_sqs_queue" "a" { delay_seconds = local.size }
resource "aws_sqs_queue" "b" { name = aws_sqs_queue.a.id }
resource "aws_sqs_queue" "c" { name = "c" }
output "plain" { value = "x" }
"#;

fn graph(text: &str) -> Graph {
    let code = Code::load("", |_, _| Ok(vec![File::new("main.tf".into(), text.as_bytes())])).expect("it parses");
    code.graph(&Surroundings {
        variables: &Variables::default(),
        settings: Vec::new(),
        directory: "/",
        read_file: &|_| None,
        hash: &|parts| format!("{parts:?}"),
    })
}

/// `clean` names the queues that a scan has just found as stored.
fn scope_of(text: &str, clean: &[&str]) -> Scope {
    let queue = |name| json!({"mode": "managed", "type": "aws_sqs_queue", "name": name, "provider": "provider.aws", "instances": [{"attributes": {"id": name}}]});
    let state = json!({"version": 4, "resources": [queue("a"), queue("b"), queue("c")]}).to_string();
    let Ok(Document::State(state)) = tfstate::parse(state.as_bytes()) else { panic!("it is a state") };
    let addresses: Vec<_> = clean.iter().map(|name| format!("aws_sqs_queue.{name}")).collect();
    let none = EmptyValues::new();
    let clean: HashMap<_, _> = addresses.iter().map(|address| (address.as_str(), &none)).collect();
    scope(&graph(text), &graph(CODE).hashes(), &state, &clean)
}

fn targets(names: &[&str]) -> Scope {
    Scope::Targets(names.iter().map(|name| format!("aws_sqs_queue.{name}")).collect())
}

#[test]
fn an_edit_or_a_missing_read_targets_the_resource_and_all_that_uses_it() {
    let all = ["a", "b", "c"];
    assert_eq!(scope_of(&format!("# A comment.{CODE}"), &all), Scope::Nothing);
    assert_eq!(scope_of(&CODE.replace("size = 1", "size = 2"), &all), targets(&["a", "b"]));
    assert_eq!(scope_of(CODE, &["b", "c"]), targets(&["a", "b"]));
    assert_eq!(scope_of(CODE, &["a", "b"]), targets(&["c"]));
    assert_eq!(scope_of(&CODE.replace(r#"resource "aws_sqs_queue" "c" { name = "c" }"#, ""), &all), targets(&["c"]));
}

#[test]
fn what_no_target_reaches_needs_a_full_plan() {
    let all = ["a", "b", "c"];
    assert!(matches!(scope_of(&CODE.replace("us-east-1", "eu-west-1"), &all), Scope::Full(WhyFull::Provider(_))));
    assert!(matches!(scope_of(&CODE.replace(r#""x""#, r#""y""#), &all), Scope::Full(WhyFull::Output(_))));
}
