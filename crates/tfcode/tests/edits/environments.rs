//! An edit for one environment changes no other.

use serde_json::json;
use tfcode::edit::{Edit, NewResource, Request};
use tfcode::roots::Input;

use crate::repository::{Repository, schema, update};
use crate::values::{MODULE, check};

const SHARED_ROOT: &str = "variable \"days\" { default = 7 }\nvariable \"env\" {}\nresource \"t\" \"x\" {\n  n    = var.days\n  name = \"fixed\"\n}\n";

fn days(address: &str) -> Vec<Request> {
    vec![update(address, "n", json!(7), json!(1))]
}

fn var_file(path: &str) -> Input {
    Input::VarFile(path.into())
}

fn child(parent: &str) -> Vec<Request> {
    let references = [("parent".into(), "id".into())].into();
    let arguments = json!({"parent": "p-0123abcd", "name": "Admin"});
    let new = NewResource {
        type_name: "c".into(),
        import_id: "p/Admin".into(),
        hint: "Admin".into(),
        arguments,
        references,
        ignore_changes: Vec::new(),
    };
    vec![Request { address: parent.parse().unwrap(), schema: schema(), edit: Edit::Add(new) }]
}

#[test]
fn workspaces_and_var_files_share_a_root() {
    let with = |more: &[(&str, &str)]| Repository::of(&[&[("main.tf", SHARED_ROOT)], more].concat());
    let named = [("dev.tfvars", "env = \"dev\"\n"), ("prod.tfvars", "env = \"prod\"\n")];
    let dev = |more: &[(&str, &str)]| with(&[&named, more].concat()).with(var_file("dev.tfvars"));
    let keyed = "locals {\n  days = {\n    dev  = 7\n    prod = 7\n  }\n}\nresource \"t\" \"x\" { n = local.days[terraform.workspace] }\n";
    let by_variable = keyed.replace("terraform.workspace", "var.env") + "variable \"env\" { default = \"prod\" }\n";
    let flag = Input::Exported { name: "env".into(), text: "dev".into() };
    let name = || vec![update("t.x", "name", json!("fixed"), json!("other"))];
    check([
        (
            dev(&[]).with_workspaces(&["dev", "prod"]).outcome(days("t.x")),
            "dev.tfvars | -env = \"dev\" | +env  = \"dev\" | +days = 1",
        ),
        (
            dev(&[("terraform.tfvars", "days = 7\n")]).outcome(days("t.x")),
            "dev.tfvars | -env = \"dev\" | +env  = \"dev\" | +days = 1",
        ),
        (
            with(&[("common.tfvars", "days = 7\n"), ("dev.tfvars.json", "{\"env\": \"dev\"}"), named[1]])
                .with(var_file("common.tfvars"))
                .with(var_file("dev.tfvars.json"))
                .outcome(days("t.x")),
            "dev.tfvars.json | -{\"env\": \"dev\"} | +{\"env\": \"dev\", \"days\": 1}",
        ),
        (
            dev(&[]).with_workspaces(&["dev", "prod"]).outcome(name()),
            "An edit at main.tf:5 would also change the environment with workspace prod and prod.tfvars. Give it a value of its own.",
        ),
        (
            with(&[]).with_workspaces(&["dev", "prod"]).outcome(days("t.x")),
            "The value comes through var.days at main.tf:4. An edit at main.tf:1 would also change the environment with workspace prod. Give it a value of its own.",
        ),
        (
            with(&[("eu.tfvars", "days = 7\n")])
                .with(var_file("eu.tfvars"))
                .with_workspaces(&["blue", "green"])
                .outcome(days("t.x")),
            "The value comes through var.days at main.tf:4. An edit at eu.tfvars:1 would also change the environment with workspace green and eu.tfvars. Give it a value of its own.",
        ),
        (
            with(&[]).outcome(days("t.x")),
            "main.tf | -variable \"days\" { default = 7 } | +variable \"days\" { default = 1 }",
        ),
        (
            Repository::of(&[("main.tf", keyed)]).with_workspaces(&["dev", "prod"]).outcome(days("t.x")),
            "main.tf | -dev  = 7 | +dev  = 1",
        ),
        (
            Repository::of(&[("main.tf", &by_variable)]).with(flag).with_workspaces(&["a", "b"]).outcome(days("t.x")),
            "The value comes through local.days at main.tf:7. An edit at main.tf:3 would also change the environment with workspace b. Give it a value of its own.",
        ),
    ]);
}

#[test]
fn a_value_with_a_secret_is_not_copied_into_another_file() {
    let root = "variable \"all\" {}\nresource \"t\" \"x\" { n = var.all.days }\n";
    let files = [
        ("main.tf", root),
        ("terraform.tfvars", "all = { days = 7, word = \"canary\" }\n"),
        ("dev.tfvars", ""),
        ("prod.tfvars", ""),
    ];
    let outcome = Repository::of(&files).with(var_file("dev.tfvars")).outcome(days("t.x"));
    assert!(outcome.contains("would also change") && !outcome.contains("canary"), "{outcome}");
}

#[test]
fn roots_and_units_share_a_module() {
    let call = "module \"app\" {\n  source = \"../../modules/app\"\n}\n";
    let roots = |prod: &str| {
        Repository::of(&[("envs/dev/main.tf", call), ("envs/prod/main.tf", prod), ("modules/app/main.tf", MODULE)])
            .at("envs/dev")
    };
    let unset = || vec![update("module.app.t.this", "long_name", json!(false), json!(true))];
    let unit = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n  source = \"${get_repo_root()}/modules//app\"\n}\n";
    let common = "locals {\n  env = read_terragrunt_config(find_in_parent_folders(\"env.hcl\"))\n}\ninputs = {\n  days = 7\n  name = local.env.locals.name\n}\n";
    let units = |own: &str| {
        let own = format!("{unit}{own}");
        let files = [
            ("root.hcl", common),
            ("dev/env.hcl", "locals { name = \"dev\" }\n"),
            ("prod/env.hcl", "locals { name = \"prod\" }\n"),
            ("dev/app/terragrunt.hcl", &own),
            ("prod/app/terragrunt.hcl", unit),
            ("modules/app/main.tf", MODULE),
        ];
        Repository::of(&files).at("dev/app")
    };
    check([
        (roots(call).outcome(days("module.app.t.this")), "envs/dev/main.tf | +days   = 1"),
        (
            roots(call).outcome(unset()),
            "An edit at modules/app/main.tf:24 would also change the root envs/prod. Give it a value of its own.",
        ),
        (
            roots(&format!("{call}broken {{")).outcome(unset()),
            "An edit at modules/app/main.tf:24 would also change the root envs/prod. Give it a value of its own.",
        ),
        (units("").outcome(days("t.this")), "dev/app/terragrunt.hcl | +inputs = { | +days = 1 | +}"),
        (
            units("inputs = { days = 7 }\n").outcome(days("t.this")),
            "dev/app/terragrunt.hcl | -inputs = { days = 7 } | +inputs = { days = 1 }",
        ),
        (
            units("").outcome(vec![update("t.this", "name", json!("dev-logs"), json!("test-logs"))]),
            "dev/env.hcl | -locals { name = \"dev\" } | +locals { name = \"test\" }",
        ),
        (
            units("").outcome(vec![update("t.this", "long_name", json!(false), json!(true))]),
            "An edit at modules/app/main.tf:24 would also change the unit prod/app. Give it a value of its own.",
        ),
    ]);
}

#[test]
fn a_new_resource_goes_where_only_this_environment_gets_it() {
    let parent = [("", "x", "p-0123abcd")];
    let siblings = "variable \"all\" { default = [] }\nresource \"t\" \"x\" {}\nresource \"c\" \"each\" {\n  for_each = toset(var.all)\n  parent   = t.x.id\n  name     = each.value\n}\n";
    let in_module = [("main.tf", "module \"app\" { source = \"./m\" }\n"), ("m/main.tf", MODULE)];
    check([
        (
            Repository::of(&[("main.tf", SHARED_ROOT)])
                .with_resources(&parent)
                .with_workspaces(&["dev", "prod"])
                .outcome(child("t.x")),
            "main.tf | +resource \"c\" \"x_admin\" { | +count  = terraform.workspace == \"dev\" ? 1 : 0 | +parent = t.x.id | +name   = \"Admin\" | +} | +import { \
            | +for_each = toset(terraform.workspace == \"dev\" ? [\"this\"] : []) | +to       = c.x_admin[0] | +id       = \"p/Admin\" | +}",
        ),
        (
            Repository::of(&[("main.tf", siblings), ("terraform.tfvars", "all = [\"Read\"]\n")])
                .with_resources(&parent)
                .outcome(child("t.x")),
            "main.tf | +import { | +to = c.each[\"Admin\"] | +id = \"p/Admin\" | +} | terraform.tfvars | -all = [\"Read\"] | +all = [\"Read\", \"Admin\"]",
        ),
        (
            Repository::of(&in_module)
                .with_resources(&[("module.app", "this", "p-0123abcd")])
                .outcome(child("module.app.t.this")),
            "accepted.tf | +resource \"c\" \"app_admin\" { | +parent = module.app.id | +name   = \"Admin\" | +} | +import { | +to = c.app_admin | +id = \"p/Admin\" | +}",
        ),
    ]);
}

#[test]
fn an_environment_whose_values_are_not_all_known_may_use_any_line_that_it_reads() {
    let root = "variable \"env\" { default = \"\" }\nlocals {\n  all = { dev = {}, prod = {} }\n  shared = { days = 7 }\n}\n\
        resource \"t\" \"x\" { n = merge(local.shared, local.all[var.env]).days }\n";
    let repository =
        Repository::of(&[("main.tf", root), ("dev.tfvars", "env = \"dev\"\n")]).with(var_file("dev.tfvars"));
    let outcome = repository.with_workspaces(&["dev", "prod"]).outcome(days("t.x"));
    assert!(outcome.contains("would also change the environment with workspace prod."), "{outcome}");
}

#[test]
fn a_var_file_that_a_states_name_fits_as_well_is_still_another_environments() {
    let mut repository =
        Repository::of(&[("main.tf", SHARED_ROOT), ("eu.tfvars", "env = 1\n"), ("us.tfvars", "env = 2\n")]);
    repository = repository.with(var_file("eu.tfvars")).with_workspaces(&["eu-us"]);
    let outcome = repository.outcome(vec![update("t.x", "name", json!("fixed"), json!("other"))]);
    assert!(outcome.contains("us.tfvars. Give it"), "{outcome}");
}

#[test]
fn an_import_counts_only_for_its_own_type() {
    let added = |target: &str| {
        let root = format!("resource \"t\" \"x\" {{}}\nimport {{\n  to = {target}\n  id = \"p/Admin\"\n}}\n");
        Repository::of(&[("main.tf", &root)]).with_resources(&[("", "x", "p-0123abcd")]).outcome(child("t.x"))
    };
    assert!(added("module.m[\"a.b\"].c.y[\"k.l\"]").is_empty() && added("other.y").contains("to = c.x_admin"));
}
