"""`drift --code` and `roots --since` at the top of a repository. The tests run in order."""

import json
import shutil
import subprocess

import pytest

from harness import environment, tools
from harness.deployment import tfwarden
from harness.stack import PROVIDER, Stack
from support import Bucket, drift, report, with_terraform

MODULE = """variable "name" {}
variable "days" { default = 7 }
variable "after" { default = "" }

resource "aws_cloudwatch_log_group" "this" {
  name              = "/whole/${var.name}"
  retention_in_days = var.days
  tags              = { note = trimspace(file("${path.module}/note.txt")), after = "x${var.after}" }
}

output "name" { value = aws_cloudwatch_log_group.this.name }
"""
NETWORK = """
module "logs" {
  source = "../../modules/logs"
  name   = "network"
}
output "name" { value = module.logs.name }
"""
APP = """
variable "days" {}
data "terraform_remote_state" "network" {
  backend = "s3"
  config  = { bucket = "whole", key = "network", region = "us-east-1", use_path_style = true }
}
module "logs" {
  source = "../../modules/logs"
  name   = "app-${terraform.workspace}"
  days   = var.days
  after  = data.terraform_remote_state.network.outputs.name
}
"""
ROOT_HCL = """remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket = get_env("STATES", "none"), key = path_relative_to_include(), region = "us-east-1", use_path_style = true
  }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite"
  contents  = "provider \\"aws\\" {\\n default_tags { tags = { team = \\"one\\" } }\\n}"
}
"""
UNIT = """include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "../../modules//logs" }
"""
FILES = {
    ".gitignore": ".terraform*\n.terragrunt-cache\n",
    "README.md": "",
    "modules/logs/main.tf": MODULE,
    "modules/logs/note.txt": "first",
    "live/network/main.tf": PROVIDER + NETWORK,
    "live/app/main.tf": PROVIDER + APP,
    "live/app/dev.tfvars": "days = 1",
    "live/app/prod.tfvars": "days = 30",
    "units/root.hcl": ROOT_HCL,
    "units/zone/terragrunt.hcl": UNIT + 'inputs = { name = "zone" }',
    "units/api/terragrunt.hcl": UNIT
    + 'dependency "zone" { config_path = "../zone" }\ninputs = { name = "api", after = dependency.zone.outputs.name }',
}


def git(top, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=top, check=True, capture_output=True)


@pytest.fixture(scope="module")
def env(cloud):
    return with_terraform(cloud.env) | {"STATES": "whole"}


@pytest.fixture(scope="module")
def applied(cloud, env, tmp_path_factory):
    """A fresh clone of an applied repository, in which nothing has been initialised."""
    top, states = tmp_path_factory.mktemp("applied"), Bucket(cloud, "whole")
    for path, text in FILES.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text)
    Stack(cloud, top / "live/network").init(**states.backend("network", table=False)).apply()
    app = Stack(cloud, top / "live/app").init(**states.backend("app", table=False))
    for name in ("dev", "prod"):
        app.run("workspace", "new", name)
        app.apply(f"-var-file={name}.tfvars")
    for unit in ("zone", "api"):
        for arguments in (["init", f"-plugin-dir={tools.launcher_dir()}"], ["apply", "-auto-approve"]):
            command = [tools.program("terragrunt"), "run", "--non-interactive", "--", *arguments]
            subprocess.run(command, cwd=top / "units" / unit, env=environment.guarded(env), check=True)
    git(top, "init", "--initial-branch=main")
    git(top, "add", ".")
    git(top, "commit", "--message=applied")
    return top


@pytest.fixture
def top(applied, tmp_path):
    git(tmp_path, "clone", str(applied), "clone")
    return tmp_path / "clone"


def edit(top, path, old, new):
    assert old in (top / path).read_text()
    (top / path).write_text((top / path).read_text().replace(old, new))


def found(env, top, code):
    findings = drift(env, "--code", ".", cwd=top, code=code)["findings"]
    return sorted((one["state"].removeprefix("s3://whole/"), one["kind"], one["address"]) for one in findings)


def test_every_environment_is_checked_with_no_init_and_no_record(cloud, env, top):
    clean = drift(env, "--code", top, code=0)
    assert (clean["states"], clean["findings"]) == (5, [])

    edit(top, "live/app/prod.tfvars", "30", "60")
    edit(top, "units/zone/terragrunt.hcl", '"zone" }', '"zone", days = 3 }')
    shutil.copytree(top / "units/zone", top / "units/new")
    logs = cloud.client("logs")
    logs.put_retention_policy(logGroupName="/whole/network", retentionInDays=1)
    try:
        assert found(env, top, 2) == [
            ("env:/prod/app", "code_unapplied", "module.logs.aws_cloudwatch_log_group.this"),
            ("network", "drift_changed", "module.logs.aws_cloudwatch_log_group.this"),
            ("new", "code_unapplied", None),
            ("zone", "code_unapplied", "aws_cloudwatch_log_group.this"),
        ]
    finally:
        logs.put_retention_policy(logGroupName="/whole/network", retentionInDays=7)


def test_a_stale_cache_hides_no_edit_to_a_module_or_a_generated_file(env, applied):
    unit = applied / "units/api"
    for path, old, new in [("modules/logs/note.txt", "first", "second"), ("units/root.hcl", "one", "two")]:
        edit(applied, path, old, new)
        parsed = drift(env, cwd=unit, code=2)
        git(applied, "checkout", ".")
        assert [(one["kind"], one["code"]["file"]) for one in parsed["findings"]] == [
            ("code_unapplied", "../../modules/logs/main.tf")
        ]


def test_what_cannot_be_evaluated_is_counted_and_no_secret_is_shown(env, top):
    edit(top, "live/network/main.tf", 'name   = "network"', 'name = "network"\nafter = uuid()')
    edit(top, "live/app/main.tf", "data.terraform_remote_state.network.outputs.name", 'sensitive("canary-new")')
    (top / "live/network/more.tf").write_text('module "far" {\nsource = "acme/far/aws"\n}')
    parsed = drift(env, "--code", top, code=2)
    [unchecked] = [one for one in parsed["findings"] if one["kind"] == "unchecked"]
    assert unchecked["addresses"] == ["module.far", "module.logs.aws_cloudwatch_log_group.this"]
    assert parsed["summary"]["unchecked"] == 2 and "canary" not in json.dumps(parsed)


def test_a_call_that_no_plan_would_take_is_not_clean(env, top):
    edit(top, "live/network/main.tf", 'name   = "network"', 'name = "network"\ndayz = 1')
    [unchecked] = drift(env, "--code", top, code=3)["findings"]
    assert "module.logs" in unchecked["addresses"] and "a plan would fail" in unchecked["message"]


def test_a_root_with_a_syntax_error_is_unchecked_for_that_reason(env, top):
    (top / "live/network/more.tf").write_text("locals {\n  a =\n}\n")
    parsed = drift(env, "--code", top, code=3)
    [unchecked] = parsed["findings"]
    assert "live/network/more.tf:2" in unchecked["message"] and parsed["states"] == 4


def test_an_output_that_has_changed_is_unapplied_in_its_readers(cloud, env, top):
    s3 = cloud.client("s3")
    before = s3.get_object(Bucket="whole", Key="network")["Body"].read()
    after = json.loads(before)
    after["outputs"]["name"]["value"] = "renamed"
    edit(top, "live/network/main.tf", "value = module.logs.name", 'value = "renamed"')
    s3.put_object(Bucket="whole", Key="network", Body=json.dumps(after))
    try:
        assert found(env, top, 2) == [
            (f"env:/{name}/app", "code_unapplied", "module.logs.aws_cloudwatch_log_group.this")
            for name in ("dev", "prod")
        ]
    finally:
        s3.put_object(Bucket="whole", Key="network", Body=before)


def since(env, top):
    environments = report(env, "roots", "--since", "origin/main", cwd=top, code=0)["environments"]
    return [f"{one['directory']} {' '.join(one['arguments'])}".strip() for one in environments]


def test_a_branch_bears_on_what_reads_its_files_and_readers_come_last(env, top):
    apps = ["live/app -var-file=dev.tfvars", "live/app -var-file=prod.tfvars"]
    everything = ["live/network", "units/zone", *apps, "units/api"]
    for path, expected in {
        "README.md": [],
        "live/app/prod.tfvars": apps[1:],
        "live/app/new.auto.tfvars": apps,
        "units/root.hcl": ["units/zone", "units/api"],
        "modules/logs/note.txt": everything,
        "modules/logs/new.tf": everything,
    }.items():
        with (top / path).open("a") as file:
            file.write("\n")
        assert since(env, top) == expected, path
        git(top, "stash", "--include-untracked")
    git(top, "rm", "live/app/dev.tfvars")
    git(top, "commit", "--message=on a branch")
    assert since(env, top) == ["live/app", apps[1]]
    unknown = tfwarden(env, "roots", "--since=--output=x", cwd=top)
    assert unknown.returncode == 1 and "shallow" in unknown.stderr
