//! Edits within one block.

use serde_json::{Value, json};
use tfcode::edit::Refusal;

use crate::repository::{Repository, update};

fn resource(body: &str) -> String {
    format!("resource \"t\" \"x\" {{{body}}}\n")
}

fn edit(code: &str, before: Value, after: Value) -> Result<Option<String>, Refusal> {
    let code = format!("{code}variable \"v\" {{ default = \"v\" }}\nvariable \"a\" {{ default = \"1\" }}\n");
    let others =
        "variable \"tags\" { default = { v = 1 } }\nvariable \"vs\" { default = [\"v\"] }\nlocals { a = \"a\" }\n";
    let (code, variables) = code.split_at(code.find("variable").unwrap());
    let repository = Repository::of(&[("main.tf", code), ("variables.tf", &format!("{variables}{others}"))]);
    let names = before.as_object().unwrap().keys();
    let mut edits =
        repository.edit(names.map(|name| update("t.x", name, before[name].clone(), after[name].clone())).collect());
    edits.outcomes.into_iter().collect::<Result<(), _>>()?;
    Ok(edits.files.pop().map(|edited| edited.after))
}

#[test]
fn an_edit_touches_only_what_changed_and_a_second_one_nothing() {
    let rule = |port: u16, cidrs: &[&str]| json!({"port": port, "cidrs": cidrs});
    let policy = |action: Value| json!({"Action": action, "Resource": "arn:v"}).to_string();
    let cases = [
        ("n", json!(1), json!(2), "\n  n = 1 # é\n", "\n  n = 2 # é\n"),
        ("n", json!(1), json!(2), "", "\n  n = 2\n"),
        ("n", json!(1), json!(null), "\n  long_name = true\n  n         = 1\n", "\n  long_name = true\n"),
        ("long_name", json!(false), json!(true), " n = 1 ", "\n  n         = 1\n  long_name = true\n"),
        ("n", json!(1), json!(2), "\n  rule {\n  }\n", "\n  rule {\n  }\n  n = 2\n"),
        (
            "tags",
            json!({"a": "1"}),
            json!({"a": "1", "b c": "${x}"}),
            "\n  tags = { a = var.a }\n",
            "\n  tags = { a = var.a, \"b c\" = \"$${x}\" }\n",
        ),
        (
            "tags",
            json!({"a": "1", "b": "2"}),
            json!({"b": "2"}),
            "\n  tags = { a = 1, b = 2 }\n",
            "\n  tags = { b = 2 }\n",
        ),
        (
            "tags",
            json!({"a": "1", "b": "2"}),
            json!({"a": "1"}),
            "\n  tags = { a = 1, b = 2 }\n",
            "\n  tags = { a = 1 }\n",
        ),
        (
            "tags",
            json!({"v": "1"}),
            json!({"v": "1", "e": ""}),
            "\n  tags = merge(var.tags, {})\n",
            "\n  tags = merge(var.tags, {\n    e = \"\"\n  })\n",
        ),
        (
            "tags",
            json!({"a": "1"}),
            json!({"a": "2", "abc": "3"}),
            "\n  tags = {\n    a = \"1\", # one\n  }\n",
            "\n  tags = {\n    a   = \"2\", # one\n    abc = \"3\"\n  }\n",
        ),
        (
            "tags",
            json!({"default": "1"}),
            json!({"default": "1", "a": "2"}),
            "\n  n = 1\n",
            "\n  n = 1\n  tags = {\n    a = \"2\"\n  }\n",
        ),
        (
            "names",
            json!(["a", "v"]),
            json!(["b", "c", "v"]),
            "\n  names = [\n    var.v,\n    \"a\" # gone\n  ]\n",
            "\n  names = [\n    var.v,\n    \"b\",\n    \"c\",\n  ]\n",
        ),
        (
            "names",
            json!(["a"]),
            json!(["a", "b"]),
            "\n  names = toset([local.a])\n",
            "\n  names = toset([local.a, \"b\"])\n",
        ),
        ("names", json!(["a", "b", "c"]), json!(["a"]), "\n  names = [\"a\", \"b\", \"c\"]\n", "\n  names = [\"a\"]\n"),
        ("order", json!(["a", "b"]), json!(["b", "a"]), "\n  order = [\"a\", \"b\"]\n", "\n  order = [\"b\", \"a\"]\n"),
        (
            "policy",
            json!(policy(json!(["a"]))),
            json!(policy(json!("b"))),
            "\n  policy = jsonencode({ Action = [\"a\"], Resource = \"arn:${var.v}\" })\n",
            "\n  policy = jsonencode({ Action = [\"b\"], Resource = \"arn:${var.v}\" })\n",
        ),
        (
            "policy",
            json!("a\n"),
            json!("b"),
            "\n  policy = <<-E\n    a\n  E\n  n = 1\n",
            "\n  policy = \"b\"\n  n      = 1\n",
        ),
        (
            "rule",
            json!([]),
            json!([rule(22, &["a"])]),
            "\n  n = 1\n",
            "\n  n = 1\n\n  rule {\n    cidrs = [\"a\"]\n    port  = 22\n  }\n",
        ),
        (
            "rule",
            json!([rule(1, &[]), rule(2, &[])]),
            json!([rule(1, &[])]),
            "\n  rule { port = 1 }\n\n  rule {\n    port = 2\n  }\n",
            "\n  rule { port = 1 }\n",
        ),
        (
            "once",
            json!([rule(1, &["v"])]),
            json!([rule(2, &["v"])]),
            "\n  once {\n    port  = 1\n    cidrs = var.vs\n  }\n",
            "\n  once {\n    port  = 2\n    cidrs = var.vs\n  }\n",
        ),
    ];
    let mut wrong = Vec::new();
    for (name, before, after, code, expected) in cases {
        for line_end in ["\n", "\r\n"] {
            let [code, expected] = [code, expected].map(|body| resource(body).replace('\n', line_end));
            let edited = |code: &str| edit(code, json!({name: before}), json!({name: after}));
            let (first, second) = (edited(&code), edited(&expected));
            if first != Ok(Some(expected.clone())) || second.as_ref().is_ok_and(Option::is_some) {
                wrong.push(format!("{code:?} gave\n{first:?}, then\n{second:?}, not\n{expected:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn any_edit_of_a_map_and_a_set_gives_code_with_the_wanted_values() {
    let mut dice = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let mut some = || ["a", "b", "c d", "e"].into_iter().filter(|_| dice.bool()).collect::<Vec<_>>();
        let (old, new) = (some(), some());
        let value =
            |keys: &[&str]| json!({"names": keys, "tags": Value::from_iter(keys.iter().map(|key| (*key, *key)))});
        let (between, end) = [(", ", ""), (",\n", ",\n"), (", # c\n", "\n"), (",\n", "")][dice.usize(..4)];
        let list = |each: &dyn Fn(&&str) -> String| {
            old.iter().map(each).collect::<Vec<_>>().join(between) + if old.is_empty() { "" } else { end }
        };
        let (names, tags) = (list(&|key| format!("{key:?}")), list(&|key| format!("{key:?} = {key:?}")));
        let code = resource(&format!("\n  names = [{names}]\n  tags = {{{tags}}}\n"));
        let edited = edit(&code, value(&old), value(&new));
        let edited = edited.unwrap_or_else(|refusal| panic!("{refusal} {code} {new:?}")).unwrap_or(code.clone());
        let other = json!({"names": ["other"], "tags": {"other": "other"}});
        assert_eq!(edit(&edited, other, value(&new)), Ok(None), "{code} {new:?} {edited}");
    }
}
