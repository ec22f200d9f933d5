"""`plan --changed` beside a full plan. `make bench` tries 200 mixes."""

import json
import re
import subprocess

import pytest

from harness import build, environment, tools
from harness.deployment import tfwarden
from harness.mixes import VARIABLES, Mixes, mix
from harness.stack import Stack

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
    return answer["reason"] or set(answer["targets"]) - {"terraform_data.looked_up"}


def test_only_what_an_edit_bears_on_is_a_target(deployment, mixes):
    assert targets(mixes) == targets(mixes, "a comment") == set()
    assert json.loads(mixes.run("targets", "--changed", "--format", "json", "--", VARIABLES).stdout)["scanned"]
    assert targets(mixes, "one call") == {"module.first", "module.second.terraform_data.given"}
    assert targets(mixes, "a var-file") == {"terraform_data.greeting", "terraform_data.triggered"}
    assert targets(mixes, "a literal") == {"terraform_data.lone", "module.apart.terraform_data.given"}
    assert targets(mixes, "moved") == {"terraform_data.renamed", "terraform_data.named"}
    assert targets(mixes, "a call's keys") == {"module.many"}
    assert targets(mixes, flags=["--max-age", "0"]) == {"aws_cloudwatch_log_group.each", "terraform_data.follower"}
    assert "output.plain" in targets(mixes, "a plain output") and "provider.aws" in targets(mixes, "the provider")

    mixes.edit("a local", "a deleted block")
    found = mixes.run("drift", "--plugin-dir", str(tools.plugin_dir()), "--format", "json", "--", VARIABLES)
    mixes.put_back()
    assert [(one["kind"], one["address"]) for one in json.loads(found.stdout)["findings"]] == [
        ("code_unapplied", "terraform_data.greeting"),
        ("code_unapplied", "terraform_data.doomed"),
    ]


@pytest.mark.parametrize("names", [["moved", "removed", "import", "a deletion", "a module's file"], mix(0), mix(1)])
def test_the_changes_are_those_of_a_full_plan(deployment, mixes, names):
    assert "targets" in mixes.compare(names)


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


def test_terragrunts_inputs_count_in_its_hooks(deployment, tmp_path):
    backend = deployment.backend("hooked") | {"region": deployment.cloud.region, "use_path_style": True}
    code = "".join(f'variable "{n}" {{}}\nresource "terraform_data" "{n}" {{ input = var.{n} }}\n' for n in "ab")
    module = Stack(deployment.cloud, tmp_path / "modules/m").write(code).folder
    (module / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": {"s3": backend}}}))
    unit = tmp_path / "unit"
    unit.mkdir()
    path = f"{build.for_this_machine()}:{tools.program('terraform').parent}:{deployment.env['PATH']}"
    env = environment.guarded(deployment.env | {"TG_TF_PATH": str(tools.program("terraform")), "PATH": path})

    def terragrunt(value, *arguments):
        (unit / "terragrunt.hcl").write_text(f'{HOOKS}inputs = {{ a = "{value}", b = "same" }}\n')
        done = subprocess.run([tools.program("terragrunt"), *arguments], cwd=unit, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return re.findall(r"-target=\S+", done.stdout.decode())

    terragrunt("first", "apply", "-auto-approve")
    assert terragrunt("second", "plan") == ["-target=terraform_data.a"]
    outside_a_hook = tfwarden(env, "targets", "--changed", cwd=unit)
    assert outside_a_hook.returncode == 3 and "one of its hooks" in outside_a_hook.stderr
