"""`plan --changed` beside a full plan. `make bench` tries 200 mixes."""

import json
import re
import subprocess

import pytest

from harness import build, environment, references, tools
from harness.deployment import tfwarden
from harness.mixes import VARIABLES, Mixes, mix
from harness.stack import REQUIRED, Stack
from support import with_terraform

ALWAYS = {"terraform_data.looked_up", "data.aws_ssm_parameter.outside", "data.aws_ssm_parameter.guard"}
HOOKS = """
terraform {
  source = "../modules//m"
  after_hook "record" {
    commands = ["apply"]
    execute  = ["tfwarden", "record"]
  }
  before_hook "targets" {
    commands = ["plan"]
    execute  = ["sh", "-c", "tfwarden targets --changed || true"]
  }
}
"""


@pytest.fixture(scope="module")
def mixes(deployment, tmp_path_factory):
    return Mixes(deployment, tmp_path_factory.mktemp("edited"), "edited")


def targets(mixes, *edits, flags=()):
    mixes.edit(*edits)
    answer = json.loads(mixes.run("targets", "--changed", *flags, "--format", "json", "--", VARIABLES).stdout)
    mixes.put_back()
    return answer["reason"] or set(answer["targets"]) - ALWAYS


def test_only_what_an_edit_bears_on_is_a_target(deployment, mixes):
    assert targets(mixes) == targets(mixes, "a comment") == set()
    assert json.loads(mixes.run("targets", "--changed", "--format", "json", "--", VARIABLES).stdout)["scanned"]
    assert targets(mixes, "one call") == {"module.first", "module.second.terraform_data.given"}
    assert targets(mixes, "a var-file") == {"terraform_data.greeting", "terraform_data.triggered"}
    assert targets(mixes, "a literal") == {"terraform_data.lone", "module.apart.terraform_data.given"}
    assert targets(mixes, "a directive's collection") == {"terraform_data.looped"}
    assert "check.days" in targets(mixes, "a check") and "local.second" in targets(mixes, "an unused local that fails")
    assert "module.checked.output.size" in targets(mixes, "a precondition")
    assert targets(mixes, "moved") == {"terraform_data.renamed", "terraform_data.named"}
    assert targets(mixes, "a call's keys") == {"module.many"}
    assert targets(mixes, flags=["--max-age", "0"]) == {"aws_cloudwatch_log_group.each", "terraform_data.follower"}
    assert "output.plain" in targets(mixes, "a plain output") and "provider.aws" in targets(mixes, "the provider")

    mixes.edit("a local", "a deleted block")
    found = mixes.run("drift", "--plugin-dir", str(tools.plugin_dir()), "--format", "json", "--", VARIABLES)
    mixes.put_back()
    assert [(one["kind"], one["address"]) for one in json.loads(found.stdout)["findings"]] == [
        ("code_unapplied", "terraform_data.doomed"),
        ("code_unapplied", "terraform_data.greeting"),
        ("code_unapplied", "terraform_data.triggered"),
    ]


def test_every_reference_that_terraform_knows_of_is_followed(deployment, mixes):
    for known, missed in (references.missed(deployment.stack), references.missed(mixes.stack, VARIABLES)):
        assert known > 10 and missed == set()


@pytest.mark.parametrize("names", [["moved", "removed", "import", "a deletion", "a module's file"], mix(0), mix(1)])
def test_the_changes_are_those_of_a_full_plan(deployment, mixes, names):
    assert "targets" in mixes.compare(names)


def test_a_guard_or_a_setting_from_the_shell_counts_as_in_a_full_plan(deployment, mixes):
    assert "targets" in mixes.compare(["a postcondition"])
    assert "full plan" in mixes.compare(["default tags from the shell"])
    quiet = mixes.run("plan", "--changed", "--", VARIABLES)
    assert re.search(r"No changes.*matches the configuration, as of the scan at 2.*Z\.", quiet.stdout), quiet.stdout


def test_opentofus_enabled_and_ephemeral_blocks(deployment, tmp_path):
    code = (
        REQUIRED
        + """provider "aws" {}
variable "on" { default = true }
ephemeral "aws_ssm_parameter" "e" { arn = "%s" }
module "m" {
  source = "./m"
  lifecycle {
    enabled = var.on
  }
}
"""
    )
    ssm = deployment.cloud.client("ssm")
    ssm.put_parameter(Name="/ephemeral", Type="String", Value="x")
    Stack(deployment.cloud, tmp_path / "m").write('resource "terraform_data" "a" {}')
    stack = Stack(deployment.cloud, tmp_path, "tofu").write(
        code % ssm.get_parameter(Name="/ephemeral")["Parameter"]["ARN"]
    )
    stack.init(**deployment.backend("enabled")).apply()
    env = deployment.env | {"PATH": f"{tools.program('tofu').parent}:{deployment.env['PATH']}"}
    assert "full plan" not in tfwarden(env, "record", cwd=tmp_path).stdout
    off = tfwarden(env, "plan", "--changed", "--", "-var=on=false", "-out=off", "-detailed-exitcode", cwd=tmp_path)
    assert off.returncode == 2 and "1 target" in off.stderr, off.stderr
    assert tfwarden(env, "review", "off", cwd=tmp_path).returncode == 0
    assert "1 destroyed" in stack.run("apply", "off")


def test_hashes_are_trusted_only_for_what_was_applied_and_only_for_that_version(deployment, tmp_path):
    code = 'resource "terraform_data" "a" { input = %d }\nresource "terraform_data" "b" { input = %d }\n'
    stack = Stack(deployment.cloud, tmp_path).write(code % (1, 1)).init(**deployment.backend("applied")).apply()
    env = deployment.env | {"PATH": f"{tools.program('terraform').parent}:{deployment.env['PATH']}"}

    def run(*arguments, env=env):
        return tfwarden(env, *arguments, cwd=tmp_path)

    def plan(*flags):
        return run("plan", "--changed", "--", "-detailed-exitcode", *flags)

    assert "record has not been run" in plan().stderr
    assert "full plan" in run("record", env=env | {"PATH": "/nowhere"}).stdout and "could not show" in plan().stderr
    run("record")
    quiet = plan()
    assert quiet.returncode == 0 and "as it was applied" in quiet.stdout and "nothing has changed" in quiet.stderr
    assert plan("-out=empty").returncode == 0 and "0 added, 0 changed" in stack.run("apply", "empty")
    assert plan("-destroy").returncode == 2 and plan("-var=unknown=1").returncode == 1

    stack.write(code % (2, 2)).apply("-target=terraform_data.a")
    assert "written since" in plan().stderr and run("targets", "--changed").stdout == ""
    assert "terraform_data.b" in run("record").stdout
    assert (run("targets", "--changed").stdout, plan().returncode) == ("-target=terraform_data.b\n", 2)
    stack.write(code % (2, 1) + "locals { broken = var.missing }")
    assert plan().returncode == 1


def test_terragrunts_inputs_count_in_its_hooks_and_in_its_units(deployment, tmp_path):
    backend = deployment.backend("hooked") | {"region": deployment.cloud.region, "use_path_style": True}
    code = "".join(f'variable "{n}" {{}}\nresource "terraform_data" "{n}" {{ input = var.{n} }}\n' for n in "ab")
    module = Stack(deployment.cloud, tmp_path / "modules/m").write(code).folder
    (module / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": {"s3": backend}}}))
    unit = tmp_path / "unit"
    unit.mkdir()
    path = f"{build.for_this_machine()}:{with_terraform(deployment.env)['PATH']}"
    env = environment.guarded(deployment.env | {"TG_TF_PATH": str(tools.program("terraform")), "PATH": path})

    def terragrunt(value, *arguments):
        (unit / "terragrunt.hcl").write_text(f'{HOOKS}inputs = {{ a = "{value}", b = "same" }}\n')
        done = subprocess.run([tools.program("terragrunt"), *arguments], cwd=unit, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return re.findall(r"-target=\S+", done.stdout.decode())

    terragrunt("first", "apply", "-auto-approve")
    assert terragrunt("second", "plan") == ["-target=terraform_data.a"]

    def in_the_unit(*arguments, cwd=unit):
        return tfwarden(env, *arguments, cwd=cwd)

    # No Terragrunt command has copied this edit into the cache.
    (unit / "terragrunt.hcl").write_text('terraform { source = "../modules//m" }\ninputs = { a = "first", b = "new" }')
    found = json.loads(in_the_unit("drift", "--format", "json").stdout)["findings"]
    assert [(one["kind"], one["address"]) for one in found] == [("code_unapplied", "terraform_data.b")]
    listed = in_the_unit("targets", "--changed")
    assert listed.stdout == "-target=terraform_data.b\n", listed.stderr
    planned = in_the_unit("plan", "--changed", "--", "-out=saved", "-detailed-exitcode")
    assert planned.returncode == 2 and "1 to change" in planned.stdout, planned.stderr
    assert json.loads(in_the_unit("review", "saved", "--format", "json").stdout)["state"] == deployment.url("hooked")
    assert "terraform_data.b" in in_the_unit("record").stdout

    plain = Stack(deployment.cloud, tmp_path / "plain").write('resource "terraform_data" "a" {}')
    plain.init(**deployment.backend("beside-the-unit")).apply()
    recorded = json.loads(in_the_unit("record", "--format", "json", cwd=tmp_path).stdout)
    assert [(one["unapplied"], one["unproven"]) for one in recorded["recorded"]] == [
        ([], None),
        (["terraform_data.b"], None),
    ]
