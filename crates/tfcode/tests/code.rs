#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use serde_json::json;
use tfcode::{Code, CodeError, Facts, File, Variables, files_to_load};
use tfstate::{Document, State};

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

fn resource(body: &str) -> String {
    format!("resource \"t\" \"x\" {{{body}}}\n")
}

#[test]
fn every_spelling_of_ignore_changes_is_read_and_an_override_has_the_last_word() {
    let ignoring = |list: &str| {
        resource(&format!(
            "\n n = 1\n unset = null\n lifecycle {{\n ignore_changes = {list}\n prevent_destroy = true\n }}\n"
        ))
    };
    let ignores = |files: &[(&str, &str)], path: &str| facts(files).resources["t.x"].ignores(&path.parse().unwrap());
    for list in ["all", "[\"*\"]", "[tags]", "[\"tags\"]", "[n, tags[\"Owner\"],]"] {
        assert!(ignores(&[("a.tf", &format!("\u{feff}{}", ignoring(list)))], "tags.Owner"), "{list}");
    }
    // Terraform takes this for an attribute, which a map does not have, and ignores nothing.
    for list in ["[tags.Owner]", "[\"tags.Owner\"]"] {
        assert!(!ignores(&[("a.tf", &ignoring(list))], "tags.Owner"), "{list}");
    }
    let main = ("z.tf", &*ignoring("[tags[\"Owner\"], once[0].port]"));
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
        ("a.tf", &deep, "a.tf:2: invalid nesting depth"),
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

#[test]
fn code_that_terraform_reads_is_read() {
    let chain = |link: &str, times: usize, end: &str| format!("\n  n = {}{end}\n", link.repeat(times));
    for body in [
        "\n  tags = {\n    Name = \"a\" # first\n    b = 1\n    Name = \"é\"\n  }\n".to_string(),
        "\n  tags = merge({ a = 1, \"b\" : 2, a = { c = 1, c = 2 }, \"b\" : 3 })\n".into(),
        format!("\n  user_data = <<E\n{}E\n", "echo -e '\\e[31m('\n".repeat(200)),
        "\n  sql = <<-END\n    END IF;\n    AAA x\n  END\n  n = 1\n".into(),
        "\n  n = { for k in var.a : k => k == 1 ? 2 :\n    k == 2 ? 3 : # why\n 4\n  }\n  rule {\n    for = 1\n    a = 2\n  }\n".into(),
        "\n  n = [for\n k in var.a ?\n var.b :\n var.c : var.d[\n k +\n 1]\n if k ||\n !\n k]\n".into(),
        "\n  n = { # all\n for k, v in var.a :\n k ? 1 :\n 2 => <<E\n${k ? // é\n 1 :\n 2} $${\nE\n}\n".into(),
        chain("var.a == 1 ? \"x\" : ", 70, "null"),
        chain("var.a || ", 130, "false"),
    ] {
        for line_end in ["\n", "\r\n"] {
            let text = (resource(&body) + "resource \"t\" \"last\" {}\n").replace('\n', line_end);
            let code = load(&[("a.tf", &text)]).unwrap_or_else(|error| panic!("{error} in {text}"));
            assert_eq!(
                code.facts(&Variables::default(), &State::default()).resources["t.last"].at.line,
                text.lines().count()
            );
        }
    }
}
