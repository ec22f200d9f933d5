#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use serde_json::{Value, json};
use tfcode::edit::{Editor, Refusal, Update};
use tfcode::{Code, CodeError, Facts, File, Variables, files_to_load};
use tfstate::{Document, State, Type};

fn load(files: &[(&str, &str)]) -> Result<Code, CodeError> {
    let manifest = r#"{"Modules": [{"Key": "far", "Source": "example/far/aws", "Dir": ".terraform/modules/far"}]}"#;
    Code::load(manifest, |_, directory| {
        let here =
            files.iter().filter(|(path, _)| path.rsplit_once('/').map_or(".", |(folder, _)| folder) == directory);
        Ok(here.map(|(path, text)| File::new((*path).into(), text.as_bytes())).collect())
    })
}

fn facts_with(files: &[(&str, &str)], state: &State) -> Facts {
    load(files).unwrap().facts(&Variables::default(), state)
}

fn facts(files: &[(&str, &str)]) -> Facts {
    facts_with(files, &State::default())
}

fn schema() -> Type {
    let rule = json!(["object", {"port": "number", "cidrs": ["set", "string"]}]);
    let fields = json!({"n": "number", "long_name": "bool", "policy": "string", "tags": ["map", "string"],
        "names": ["set", "string"], "order": ["list", "string"], "rule": ["set", rule], "once": ["list", rule]});
    Type::from_expression(&json!(["object", fields])).unwrap()
}

fn edit(files: &[(&str, &str)], address: &str, before: Value, after: Value) -> Result<Option<String>, Refusal> {
    let (code, variables) = (load(files).unwrap(), Variables::default());
    let mut editor = Editor::new(&code, &variables);
    editor.update(&address.parse().unwrap(), 1, &Update { before, after, changes_a_default_tag: false }, &schema())?;
    Ok(editor.finish().pop().map(|edited| edited.after))
}

fn resource(body: &str) -> String {
    format!("resource \"t\" \"x\" {{{body}}}\n")
}

#[test]
fn an_edit_touches_only_what_changed_and_a_second_one_nothing() {
    let rule = |port: u16, cidrs: &[&str]| json!({"port": port, "cidrs": cidrs});
    let policy = |action: Value| json!({"Action": action, "Resource": "arn:b"}).to_string();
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
            "\n  policy = jsonencode({ Action = [\"a\"], Resource = t.b.arn })\n",
            "\n  policy = jsonencode({ Action = [\"b\"], Resource = t.b.arn })\n",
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
            "\n  once {\n    port  = 1\n    cidrs = var.v\n  }\n",
            "\n  once {\n    port  = 2\n    cidrs = var.v\n  }\n",
        ),
    ];
    let mut wrong = Vec::new();
    for (name, before, after, code, expected) in cases {
        for line_end in ["\n", "\r\n"] {
            let [code, expected] = [code, expected].map(|body| resource(body).replace('\n', line_end));
            let edited = |code: &str| edit(&[("main.tf", code)], "t.x", json!({name: before}), json!({name: after}));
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
        let edited = edit(&[("main.tf", &code)], "t.x", value(&old), value(&new));
        let edited = edited.unwrap_or_else(|refusal| panic!("{refusal} {code} {new:?}")).unwrap_or(code.clone());
        let other = json!({"names": ["other"], "tags": {"other": "other"}});
        assert_eq!(edit(&[("main.tf", &edited)], "t.x", other, value(&new)), Ok(None), "{code} {new:?} {edited}");
    }
}

#[test]
fn a_refusal_names_the_place_to_edit() {
    let root = "locals {\n  n = 1\n}\nmodule \"one\" {\n  source = \"./one\"\n  n = local.n\n}\n\
        module \"a\" { source = \"./two\" }\nmodule \"b\" { source = \"./two/\" }\nmodule \"far\" { source = \"example/far/aws\" }\n";
    let (passed_on, literal) = (resource("\n  n = var.n + 1\n"), resource(" n = 1 "));
    let json = r#"{"resource": {"t": {
        "x": {"n": 1}}}}"#;
    let files = [
        ("main.tf", root),
        ("x.tf.json", json),
        ("one/a.tf", &passed_on),
        ("two/a.tf", &literal),
        (".terraform/modules/far/a.tf", &literal),
    ];
    for (address, said) in [
        ("module.one.t.x", "The value at one/a.tf:2 comes from var.n. Edit it at main.tf:2."),
        ("module.b.t.x", "Edit the call at main.tf:9."),
        ("module.far.t.x", "fetched. Edit the call at main.tf:10."),
        ("t.x", "Edit x.tf.json:2,"),
        ("t.y", "no block"),
    ] {
        let refusal = edit(&files, address, json!({"n": 1}), json!({"n": 2})).unwrap_err().to_string();
        assert!(refusal.contains(said), "{refusal}");
    }
}

#[test]
fn every_spelling_of_ignore_changes_is_read_and_an_override_has_the_last_word() {
    let ignoring = |list: &str| {
        resource(&format!(
            "\n n = 1\n unset = null\n lifecycle {{\n ignore_changes = {list}\n prevent_destroy = true\n }}\n"
        ))
    };
    let ignores = |files: &[(&str, &str)], path: &str| facts(files).resources["t.x"].ignores(&path.parse().unwrap());
    for list in ["all", "[\"*\"]", "[tags]", "[\"tags\"]", "[tags.Owner]", "[n, tags[\"Owner\"],]", "[\"tags.Owner\"]"]
    {
        assert!(ignores(&[("a.tf", &format!("\u{feff}{}", ignoring(list)))], "tags.Owner"), "{list}");
    }
    let main = ("z.tf", &*ignoring("[tags.Owner, once[0].port]"));
    assert!(ignores(&[main], "once[0].port") && !ignores(&[main], "tags.Owners") && !ignores(&[main], "once[1].port"));
    let json =
        r#"{"//": "", "resource": [{"t": {"x": {"dynamic": {"rule": {}}, "lifecycle": {"ignore_changes": ["n"]}}}}]}"#;
    let files = [("a_override.tf.json", json), main];
    assert!(ignores(&files, "n") && !ignores(&files, "tags.Owner"));
    let merged = &facts(&files).resources["t.x"];
    assert!(merged.prevent_destroy && merged.sets.iter().eq(["n", "rule"]) && merged.at.to_string() == "z.tf:1");
}

#[test]
fn ignored_tags_go_by_provider_and_code_accounts_only_for_what_the_state_agrees_with() {
    let code = "variable \"keys\" { default = [\"a\"] }\nlocals { keys = concat(var.keys, [\"b\"]) }\n\
        provider \"aws\" {\n alias = \"eu\"\n ignore_tags { keys = local.keys }\n}\n";
    let instance = |name: &str, alias: &str| {
        json!({"mode": "managed", "type": "t", "name": name, "provider": format!("provider[\"hashicorp/aws\"]{alias}"),
            "instances": [{"attributes": {"n": 2, "long_name": true, "rule": [{}, {}], "once": [{}]}}]})
    };
    let state = json!({"version": 4, "resources": [instance("x", ".eu"), instance("y", "")]}).to_string();
    let Ok(Document::State(state)) = tfstate::parse(state.as_bytes()) else { panic!() };
    let facts =
        facts_with(&[("a.tf", code), ("b.tf", &resource("\n n = 1\n long_name = true\n rule {}\n once {}\n"))], &state);
    assert_eq!(state.objects.iter().map(|object| facts.ignores_tag(object, "b")).collect::<Vec<_>>(), [true, false]);
    let accounted = ["n", "long_name", "rule", "once", "tags"].map(|name| facts.resources["t.x"].accounts_for(name));
    assert_eq!(accounted, [false, true, false, true, false]);
}

#[test]
fn a_hash_changes_with_the_code_and_not_with_its_layout() {
    let around = tfcode::graph::Surroundings {
        variables: &Variables::default(),
        settings: Vec::new(),
        directory: "/",
        read_file: &|_| None,
        hash: &|parts| format!("{parts:?}"),
    };
    let hash = |body: &str| load(&[("a.tf", &resource(body))]).unwrap().graph(&around).0["t.x"].hash.clone();
    assert_eq!(hash("\na = 1\nb = 2\n"), hash("\nb = 2\na = 1\n"));
    assert_ne!(hash("\nn = <<E\nx\nE\n"), hash("\nn = <<E\r\nx\r\nE\r\n"));
    assert_eq!(hash(" n = [1, f(a.b)] "), hash("\r\n  # Why.\r\n  n   = [\r\n 1, /* one */\r\n f( a.b ),\r\n]\r\n"));
    let all = [
        "1",
        "\"1\"",
        "[1]",
        "-1",
        "a.b",
        "a[\"b\"]",
        "a[*].b",
        "f(a)",
        "f(a...)",
        "a + b",
        "a - b",
        "\"${a} \"",
        "\"${a~} \"",
    ];
    let hashes: std::collections::HashSet<_> = all.iter().map(|value| hash(&format!(" n = {value} "))).collect();
    assert_eq!(hashes.len(), all.len());
}

#[test]
fn code_that_cannot_be_read_is_named_by_file_and_line() {
    let deep = format!("\nlocals {{ a = {}1{} }}", "[".repeat(5000), "]".repeat(5000));
    for (name, text, said) in [
        ("a.tf", "\n\nresource \"t\" \"x\" {\n  n = = 1\n}", "a.tf:4: "),
        ("a.tf.json", "{\n\"resource\": {,}}", "a.tf.json:2: it is not valid JSON"),
        ("a.tf.json", "{\"resource\":\n 1}", "a.tf.json:2: an object"),
        ("a.tf", &deep, "a.tf:2: it is nested past"),
        ("a.tf", "module \"m\" { source = \"a/b/c\" }", "a.tf:1: module.m is not installed"),
        ("a.tf", "module \"m\" { source = \"./\" }", "a.tf:1: modules go past the limit"),
    ] {
        let error = load(&[(name, text)]).err().unwrap().to_string();
        assert!(error.starts_with(said), "{error}");
    }
}

#[test]
fn only_opentofu_reads_its_own_files() {
    let names = ["a.tf", "a.tofu", "b.tf.json", ".c.tf", "a.tf~", "v.tfvars"].map(String::from);
    assert_eq!(files_to_load(&names, true), ["a.tf", "b.tf.json"]);
    assert_eq!(files_to_load(&names, false), ["a.tofu", "b.tf.json"]);
}
