"""`accept` and `roots` on repositories with several environments, with the real Terraform and Terragrunt."""

import json
import signal
import subprocess

import pytest

from harness import build, environment, tools
from harness.cloud import wait_for
from harness.deployment import tfwarden
from harness.round_trip import RoundTrip
from harness.stack import PROVIDER, Stack
from support import ADMIN, SSH, Bucket, report, with_terraform

SHARED = """
variable "days" { default = 7 }

resource "aws_cloudwatch_log_group" "app" {
  name              = "/shared/${terraform.workspace}"
  retention_in_days = var.days
}

resource "aws_iam_role" "app" {
  name        = "shared-${terraform.workspace}"
  description = "For all"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "read" {
  role       = aws_iam_role.app.name
  policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
}
"""
AWKWARD = """
variable "days" {
  default = 7
  validation {
    condition     = var.days >= 7
    error_message = "Logs are kept for a week at least."
  }
}

resource "aws_cloudwatch_log_group" "checked" {
  name              = "/awkward/checked"
  retention_in_days = var.days
}

resource "aws_cloudwatch_log_group" "edited" {
  name              = "/awkward/edited"
  retention_in_days = 30
}

resource "aws_cloudwatch_event_rule" "nightly" {
  name                = "awkward"
  schedule_expression = "rate(1 day)"
  is_enabled          = true
}

resource "aws_dynamodb_table" "orders" {
  name           = "awkward"
  hash_key       = "id"
  read_capacity  = 5
  write_capacity = 5

  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_security_group" "far" {
  region = "eu-west-1"
  name   = "awkward"
}

resource "aws_vpc_security_group_egress_rule" "far" {
  region            = "eu-west-1"
  security_group_id = aws_security_group.far.id
  ip_protocol       = "-1"
  cidr_ipv4         = "10.0.0.0/8"
}

output "group" { value = aws_security_group.far.id }
"""


def accept(stack, state, *flags, code):
    done = tfwarden(
        with_terraform(stack.env), "accept", state, "--code", stack.folder, "--plugin-dir", tools.plugin_dir(), *flags
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def planned(stack, *flags):
    stack.run("plan", "-out=plan", *flags)
    changes = json.loads(stack.run("show", "-json", "plan"))["resource_changes"]
    return {one["address"] for one in changes if one["change"]["actions"] != ["no-op"]}


@pytest.mark.parametrize("seed", [0, 2], ids=["workspaces", "terragrunt"])
def test_an_edited_input_is_found_again_and_prods_plan_stays(cloud, tmp_path, seed):
    cases = RoundTrip(cloud, tmp_path / "repository", seed, size=6).hold()
    assert [case for case in cases if not case.ends_with_an_empty_plan] == []


def test_one_workspaces_drift_stays_out_of_the_other(cloud, tmp_path):
    states, stack = Bucket(cloud, "shared-root"), Stack(cloud, tmp_path / "live").write(PROVIDER + SHARED)
    (stack.folder / "dev.tfvars").write_text("")
    (stack.folder / "prod.tfvars").write_text("days = 365\n")
    stack.init(**states.backend("app"))
    for name in ("dev", "prod"):
        stack.run("workspace", "new", name)
        stack.apply(f"-var-file={name}.tfvars")
    [root] = report(cloud.env, "roots", tmp_path, code=0)["roots"]
    listed = [(one["workspace"], one["var_files"], one["state"]) for one in root["environments"]]
    assert listed == [(name, [f"live/{name}.tfvars"], states.url(f"env:/{name}/app")) for name in ("dev", "prod")]

    cloud.client("logs").put_retention_policy(logGroupName="/shared/dev", retentionInDays=1)
    cloud.client("iam").attach_role_policy(RoleName="shared-dev", PolicyArn=ADMIN)
    cloud.client("iam").update_role(RoleName="shared-dev", Description="For dev")
    text = accept(stack, states.url("env:/dev/app"), "--apply", "--format", "markdown", code=2)
    assert "workspace prod" in text and "The next apply would undo it" in text and "It imports 1 resource" in text, text
    assert (stack.folder / "dev.tfvars").read_text() == "days = 1\n"
    assert planned(stack, "-var-file=prod.tfvars") == set()
    stack.run("workspace", "select", "dev")
    assert planned(stack, "-var-file=dev.tfvars") == {"aws_iam_role.app"}

    states.s3.copy_object(Bucket=states.name, Key="other", CopySource=f"{states.name}/env:/dev/app")
    assert "is initialised for" in accept(stack, states.url("other"), "--apply", code=1)


def test_an_edit_stands_only_if_a_plan_proves_it(cloud, stack):
    group = stack.write(PROVIDER + AWKWARD).init().apply().outputs()["group"]
    code = stack.folder / "main.tf"
    code.write_text(code.read_text().replace("= 30", "= 365"))
    for name in ("checked", "edited"):
        cloud.client("logs").put_retention_policy(logGroupName=f"/awkward/{name}", retentionInDays=1)
    cloud.client("events").disable_rule(Name="awkward")
    cloud.client("dynamodb").update_table(TableName="awkward", BillingMode="PAY_PER_REQUEST")
    cloud.client("ec2", "eu-west-1").authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)

    parsed = json.loads(accept(stack, stack.state_file, "--apply", "--format", "json", code=2))
    refused = {task["address"].split(".")[1]: task for task in parsed["accepts"] if task["reason"]}
    assert refused.keys() == {"checked", "edited"}, refused
    assert "taken back" in refused["checked"]["reason"] and "not been applied" in refused["edited"]["reason"]
    assert all(task["next_apply_undoes"] for task in refused.values())
    assert planned(stack) == set(parsed["proof"]["still_changes"]) == {task["address"] for task in refused.values()}
    assert "= 365" in code.read_text() and "default = 7" in code.read_text() and parsed["proof"]["imports"] == 1


def test_a_signal_during_the_proof_takes_the_edit_back(cloud, stack, tmp_path):
    code = PROVIDER + 'resource "aws_cloudwatch_log_group" "l" {\n  name = "/signalled"\n}\n'
    stack.write(code).init().apply()
    cloud.client("logs").put_retention_policy(logGroupName="/signalled", retentionInDays=1)
    slow = tmp_path / "terraform"
    slow.write_text(f'#!/bin/sh\ngrep -q retention main.tf && exec sleep 60\nexec {tools.program("terraform")} "$@"\n')
    slow.chmod(0o755)
    command = [build.for_this_machine() / "tfwarden", "accept", stack.state_file, "--code", stack.folder, "--apply"]
    env = environment.guarded(stack.env | {"PATH": f"{tmp_path}:{stack.env['PATH']}"})
    process = subprocess.Popen([*command, "--plugin-dir", tools.plugin_dir()], env=env)
    wait_for("the edit", lambda: "retention" in (stack.folder / "main.tf").read_text(), 120)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143 and (stack.folder / "main.tf").read_text() == code
