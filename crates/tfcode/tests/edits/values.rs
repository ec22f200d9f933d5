//! A value is followed to its source, in a root that has one environment.

use serde_json::{Value, json};
use tfcode::edit::{Edited, diff};
use tfcode::roots::Input;

use crate::repository::{Repository, update};

/// A module in the style of the popular ones.
pub const MODULE: &str = r#"
variable "days" { default = 7 }
variable "name" { default = "app" }
variable "tags" { default = {} }
variable "on" { default = false }
variable "port" { default = null }
variable "rules" {
  type    = list(object({ port = number, cidrs = optional(list(string), ["10.0.0.0/8"]) }))
  default = []
}
variable "actions" { default = ["a:Get"] }
data "aws_iam_policy_document" "this" {
  statement {
    actions   = var.actions
    resources = ["*"]
  }
}
resource "t" "this" {
  n      = var.days
  name   = "${var.name}-logs"
  parent = var.on ? "Enabled" : "Suspended"
  tags   = merge({ Module = "app" }, var.tags)
  policy = data.aws_iam_policy_document.this.json
  dynamic "rule" {
    for_each = var.rules
    content {
      port  = rule.value.port
      cidrs = rule.value.cidrs
    }
  }
  dynamic "once" {
    for_each = var.port == null ? [] : [true]
    content {
      port = var.port
    }
  }
}
output "id" { value = t.this.id }
"#;

fn rule(port: u16, cidr: &str) -> Value {
    json!({"port": port, "cidrs": [cidr]})
}

fn policy(statements: &[Value]) -> Value {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string().into()
}

fn allow(action: Value) -> Value {
    json!({"Effect": "Allow", "Action": action, "Resource": "*"})
}

pub fn check(cases: impl IntoIterator<Item = (String, &'static str)>) {
    let wrong: Vec<_> = cases
        .into_iter()
        .filter(|(got, wanted)| got != wanted)
        .map(|(got, wanted)| format!("   got {got}\nwanted {wanted}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_shared_module_takes_the_change_at_its_call() {
    let through = |arguments: &str, attribute: &str, before: Value, after: Value| {
        let root =
            format!("module \"a\" {{\n  source = \"./m\"\n\n{arguments}}}\nmodule \"b\" {{ source = \"./m\" }}\n");
        Repository::of(&[("main.tf", &root), ("m/main.tf", MODULE)]).outcome(vec![update(
            "module.a.t.this",
            attribute,
            before,
            after,
        )])
    };
    let office = "  rules = [\n    { port = 443, cidrs = [\"10.1.0.0/16\"] },\n    { port = 80 },\n  ]\n";
    let both = json!([rule(80, "10.0.0.0/8"), rule(443, "10.1.0.0/16")]);
    let get = policy(&[allow(json!("a:Get"))]);
    check([
        (through("  days = 30\n", "n", json!(30), json!(1)), "main.tf | -days = 30 | +days = 1"),
        (through("", "n", json!(7), json!(1)), "main.tf | +days   = 1"),
        (
            through("  name = \"web\"\n", "name", json!("web-logs"), json!("site-logs")),
            "main.tf | -name = \"web\" | +name = \"site\"",
        ),
        (
            through("  on = false\n", "parent", json!("Suspended"), json!("Enabled")),
            "main.tf | -on = false | +on = true",
        ),
        (
            through("", "tags", json!({"Module": "app"}), json!({"Module": "web"})),
            "main.tf | +tags = { | +Module = \"web\" | +}",
        ),
        (
            through(office, "rule", both.clone(), json!([both[0], both[1], rule(22, "0.0.0.0/0")])),
            "main.tf | +{ port = 22, cidrs = [\"0.0.0.0/0\"] },",
        ),
        (through(office, "rule", both.clone(), json!([both[1]])), "main.tf | -{ port = 80 },"),
        (
            through(office, "rule", both.clone(), json!([rule(80, "10.2.0.0/16"), both[1]])),
            "main.tf | -{ port = 80 }, | +{ port = 80, cidrs = [\"10.2.0.0/16\"] },",
        ),
        (
            through("", "rule", json!([]), json!([rule(22, "a")])),
            "main.tf | +rules = [{ | +cidrs = [\"a\"] | +port  = 22 | +}]",
        ),
        (through("", "once", json!([]), json!([{"port": 1, "cidrs": []}])), "main.tf | +port   = 1"),
        (through("  port = 1\n", "once", json!([{"port": 1, "cidrs": []}]), json!([])), "main.tf | -port = 1"),
        (
            through("", "policy", get.clone(), policy(&[allow(json!(["a:Put", "a:Get"]))])),
            "main.tf | -source = \"./m\" | +source  = \"./m\" | +actions = [\"a:Get\", \"a:Put\"]",
        ),
        (
            through("", "name", json!("app-logs"), json!("app-events")),
            "An edit at m/main.tf:20 would also change name of module.b.t.this. Give it a value of its own.",
        ),
        (
            through("  days = 365\n", "n", json!(7), json!(14)),
            "The code at main.tf:4 has neither the state's value nor the cloud's. Either an edit there has not been applied, or the variables are not those of the last apply.",
        ),
    ]);
}

#[test]
fn an_instance_takes_the_change_at_its_entry() {
    let root = r#"locals {
  tags = { team = "web" }
  all = {
    a = { days = 1 }
    b = { hours = 48 }
    c = {}
  }
}
resource "t" "x" {
  for_each = local.all
  n        = try(each.value.days, each.value.hours / 24, 7)
  name     = lookup(each.value, "name", "usual")
  tags     = merge(local.tags, try(each.value.tags, {}))
  names    = [for one in lookup(each.value, "names", []) : upper(one)]
}
resource "t" "y" {
  tags = local.tags
  name = uuidv5("dns", "y")
}
"#;
    let edit = |all: &[(&str, &str, Value, Value)]| {
        let requests = all.iter().cloned().map(|(address, name, before, after)| update(address, name, before, after));
        Repository::of(&[("main.tf", root)]).outcome(requests.collect())
    };
    let team = |address| (address, "tags", json!({"team": "web"}), json!({"team": "api"}));
    check([
        (edit(&[("t.x[\"a\"]", "n", json!(1), json!(2))]), "main.tf | -a = { days = 1 } | +a = { days = 2 }"),
        (
            edit(&[("t.x[\"b\"]", "n", json!(2), json!(3))]),
            "main.tf | -b = { hours = 48 } | +b = { hours = 48, days = 3 }",
        ),
        (
            edit(&[("t.x[\"a\"]", "name", json!("usual"), json!("own"))]),
            "main.tf | -a = { days = 1 } | +a = { days = 1, name = \"own\" }",
        ),
        (
            edit(&[("t.x[\"a\"]", "names", json!([]), json!(["A"]))]),
            "main.tf | -a = { days = 1 } | +a = { days = 1, names = [\"A\"] }",
        ),
        (edit(&[team("t.x[\"c\"]")]), "main.tf | -c = {} | +c = { | +tags = { | +team = \"api\" | +} | +}"),
        (
            edit(&[
                ("t.x[\"a\"]", "n", json!(1), json!(2)),
                ("t.x[\"c\"]", "n", json!(7), json!(3)),
                ("t.x[\"c\"]", "name", json!("usual"), json!("c")),
            ]),
            "main.tf | -a = { days = 1 } | +a = { days = 2 } | -c = {} | +c = { | +days = 3 | +name = \"c\" | +}",
        ),
        (edit(&[team("t.y")]), "main.tf | -tags = local.tags | +tags = merge(local.tags, { team = \"api\" })"),
        (
            edit(&["t.x[\"a\"]", "t.x[\"b\"]", "t.x[\"c\"]", "t.y"].map(team)),
            "main.tf | -tags = { team = \"web\" } | +tags = { team = \"api\" }",
        ),
        (
            edit(&[("t.y", "name", json!("a"), json!("b"))]),
            "It is worked out by an expression that can't take the new value. Edit it at main.tf:18.",
        ),
    ]);
}

#[test]
fn a_file_or_a_template_is_edited_where_it_changed() {
    let yaml =
        "# Settings.\nweb:\n  days: 7 # Agreed.\n  name: 'é'\n  rules:\n    - port: 80\n      cidrs: [a]\nother: 1\n";
    let settings = "{\n\t\"web\": {\n\t\t\"days\": 7,\n\t\t\"rules\": []\n\t}\n}\n";
    let template = "{\n  \"Statement\": [\n    {\"Effect\": \"Allow\", \"Action\": [\"a:Get\"], \"Resource\": \"${all}\"}\n  ],\n  \"Version\": \"2012-10-17\"\n}\n";
    let edit = |source: &str, attribute: &str, before: Value, after: Value| {
        let root = format!(
            "locals {{\n  web = {source}.web\n}}\nresource \"t\" \"x\" {{\n  n = local.web.days\n  name = try(local.web.name, null)\n  \
            policy = templatefile(\"${{path.module}}/p.tftpl\", {{ all = \"*\" }})\n  parent = <<-E\n    {}E\n  dynamic \"rule\" {{\n    for_each = local.web.rules\n    \
            content {{\n      port = rule.value.port\n      cidrs = rule.value.cidrs\n    }}\n  }}\n}}\n",
            template.replace("${all}", "${\"*\"}").replace('\n', "\n    ")
        );
        let files = [("main.tf", root.as_str()), ("s.yaml", yaml), ("s.json", settings), ("p.tftpl", template)];
        Repository::of(&files).outcome(vec![update("t.x", attribute, before, after)])
    };
    let [from_yaml, from_json] = ["yamldecode(file(\"s.yaml\"))", "jsondecode(file(\"s.json\"))"];
    let [get, put] = [json!("a:Get"), json!(["a:Get", "a:Put"])].map(|action| policy(&[allow(action)]));
    check([
        (edit(from_yaml, "n", json!(7), json!(1)), "s.yaml | -days: 7 # Agreed. | +days: 1 # Agreed."),
        (edit(from_yaml, "name", json!("é"), json!("no")), "s.yaml | -name: 'é' | +name: \"no\""),
        (
            edit(from_yaml, "rule", json!([rule(80, "a")]), json!([rule(80, "a"), rule(22, "b")])),
            "s.yaml | +- cidrs: [b] | +port: 22",
        ),
        (
            edit(from_yaml, "rule", json!([rule(80, "a")]), json!([])),
            "s.yaml | -rules: | -- port: 80 | -cidrs: [a] | +rules: []",
        ),
        (edit(from_json, "n", json!(7), json!(1)), "s.json | -\"days\": 7, | +\"days\": 1,"),
        (
            edit(from_json, "name", json!(null), json!("a")),
            "s.json | -\"rules\": [] | +\"rules\": [], | +\"name\": \"a\"",
        ),
        (
            edit(from_json, "policy", get.clone(), put.clone()),
            "p.tftpl | -{\"Effect\": \"Allow\", \"Action\": [\"a:Get\"], \"Resource\": \"${all}\"} | +{\"Effect\": \"Allow\", \"Action\": [\"a:Get\", \"a:Put\"], \"Resource\": \"${all}\"}",
        ),
        (
            edit(from_json, "parent", get, put),
            "main.tf | -{\"Effect\": \"Allow\", \"Action\": [\"a:Get\"], \"Resource\": \"${\"*\"}\"} | +{\"Effect\": \"Allow\", \"Action\": [\"a:Get\", \"a:Put\"], \"Resource\": \"${\"*\"}\"}",
        ),
    ]);
}

#[test]
fn what_cannot_be_edited_is_refused_with_its_chain() {
    let manifest = r#"{"Modules": [{"Key": "far", "Source": "example/far/aws", "Dir": ".terraform/modules/far"}]}"#;
    let root = "variable \"days\" {}\nmodule \"far\" {\n  source = \"example/far/aws\"\n  days   = var.days\n}\n";
    let json = r#"{"resource": {"t": {"x": {"n": 1}}}}"#;
    let files = [
        ("main.tf", root),
        ("x.tf.json", json),
        (".terraform/modules/modules.json", manifest),
        (".terraform/modules/far/main.tf", MODULE),
    ];
    let repository = Repository::of(&files).with(Input::Flag { name: "days".into(), text: "1".into() });
    let edit = |address: &str, attribute: &str, before: Value, after: Value| {
        repository.outcome(vec![update(address, attribute, before, after)])
    };
    check([
        (
            edit("module.far.t.this", "n", json!(1), json!(2)),
            "The value comes through var.days at .terraform/modules/far/main.tf:19, then var.days at main.tf:4. It is given with -var or TF_VAR_days. Change it there.",
        ),
        (edit("module.far.t.this", "name", json!("app-logs"), json!("web-logs")), "main.tf | +name   = \"web\""),
        (
            edit("module.far.t.this", "long_name", json!(false), json!(true)),
            "It is set in a module that terraform init fetched. Edit that module, which is called at main.tf:2.",
        ),
        (
            edit("t.x", "n", json!(1), json!(2)),
            "It is set in JSON code, which is usually generated. Edit x.tf.json:1, or what writes it.",
        ),
        (
            edit("t.y", "n", json!(1), json!(2)),
            "The code has no block for it, or no such instance with these variables.",
        ),
    ]);
}

#[test]
fn a_diff_shows_no_neighbouring_value_and_no_comment() {
    let before = "  password_wo = \"canary\"\n  n           = 1 # canary\n  env = { a = \"canary\", b = \"old\" }\n";
    let after = "  password_wo     = \"canary\"\n  n               = 2 # canary\n  env = { a = \"canary\", b = \"new\" }\n  a_longer_name_x = false\n";
    let shown =
        diff(&Edited { path: "a.tf".into(), before: Some(before.into()), after: after.into() }, &|_, text| text.into())
            .join("\n");
    assert!(
        !shown.contains("canary") && ["\"old\"", "\"new\"", "= 2", "= false"].iter().all(|part| shown.contains(part)),
        "{shown}"
    );
}

#[test]
fn a_variable_that_takes_json_or_a_list_is_followed() {
    let root =
        "variable \"names\" { type = any }\nresource \"t\" \"x\" { names = try(jsondecode(var.names), var.names) }\n";
    let edit = |given: &str| {
        Repository::of(&[("main.tf", root), ("terraform.tfvars", given)]).outcome(vec![update(
            "t.x",
            "names",
            json!(["a"]),
            json!(["a", "b"]),
        )])
    };
    check([
        (edit("names = [\"a\"]\n"), "terraform.tfvars | -names = [\"a\"] | +names = [\"a\", \"b\"]"),
        (
            edit("names = \"[\\\"a\\\"]\"\n"),
            "terraform.tfvars | -names = \"[\\\"a\\\"]\" | +names = \"[\\\"a\\\", \\\"b\\\"]\"",
        ),
    ]);
}

#[test]
fn a_default_tag_changes_only_if_it_has_changed_on_every_resource() {
    let root = "provider \"aws\" {\n  default_tags {\n    tags = { team = \"web\" }\n  }\n}\nresource \"t\" \"x\" {}\nresource \"t\" \"y\" {}\n";
    let edit = |addresses: &[&str], after: Value| {
        let requests = addresses.iter().map(|address| update(address, "tags", json!({"team": "web"}), after.clone()));
        Repository::of(&[("main.tf", root)])
            .with_resources(&[("", "x", "x"), ("", "y", "y")])
            .outcome(requests.collect())
    };
    check([
        (
            edit(&["t.x", "t.y"], json!({"team": "api"})),
            "main.tf | -tags = { team = \"web\" } | +tags = { team = \"api\" }",
        ),
        (
            edit(&["t.x"], json!({"team": "api"})),
            "main.tf | -resource \"t\" \"x\" {} | +resource \"t\" \"x\" { | +tags = { | +team = \"api\" | +} | +}",
        ),
        (edit(&["t.x"], json!({})), "An edit at main.tf:3 would also change tags of t.y. Give it a value of its own."),
    ]);
}

#[test]
fn a_list_in_yaml_takes_any_change_in_any_of_its_styles() {
    let root = "resource \"t\" \"x\" { rule = yamldecode(file(\"r.yaml\")).rules }\n";
    let old = [rule(1, "a"), rule(2, "b")];
    for yaml in [
        "rules:\n- {port: 1, cidrs: [a]}\n- {port: 2, cidrs: ['b']}",
        "---\nrules:\n  # First.\n  - port: 1\n    cidrs:\n      - a # é\n\n  - cidrs:\n    - \"b\"\n    port: 2\nlast: |\n  text\n",
        "{rules: [{port: 1, cidrs: [a]},\n  {port: 2, cidrs: [b]}]}\n",
    ] {
        for new in [
            json!([]),
            json!([old[0]]),
            json!([old[1]]),
            json!([old[0], old[1], rule(3, "::/0")]),
            json!([old[0], {"port": 2, "cidrs": ["b", "c"]}]),
            json!([{"port": 1, "cidrs": []}, old[1]]),
        ] {
            let outcome = Repository::of(&[("main.tf", root), ("r.yaml", yaml)]).outcome(vec![update(
                "t.x",
                "rule",
                json!(old),
                new.clone(),
            )]);
            assert!(outcome.starts_with("r.yaml | "), "{yaml} to {new}: {outcome}");
        }
    }
}
