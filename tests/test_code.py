"""`drift --code`, `review` and `accept` on one directory of code. The tests run in order."""

import json
import subprocess

import pytest

from harness import environment, tools
from harness.deployment import tfwarden
from harness.stack import PROVIDER, REQUIRED, Stack
from support import ADMIN, SSH, Bucket, allowing, drift, paste, with_provider, with_terraform

MAIN = """provider "aws" {
  s3_use_path_style = true
  default_tags {
    tags = { owner = "platform" }
  }
  ignore_tags {
    key_prefixes = local.robots
  }
}

variable "days" {}
locals { robots = ["robot:"] }

resource "aws_vpc" "v" {
  cidr_block = "10.5.0.0/16" # Agreed with the network team.
}

resource "aws_security_group" "web" {
  vpc_id = aws_vpc.v.id

  # The office.
  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.1.0.0/16"]
  }

  tags = {
    Name = "web" # Shown in the console.
    old  = "yes"
  }
}

resource "aws_security_group" "lambda" {
  vpc_id = aws_vpc.v.id

  lifecycle {
    ignore_changes = [ingress, tags["deployed"]]
  }
}

resource "aws_iam_role" "app" {
  name = "coded"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow" # No conditions.
      Action    = ["sts:AssumeRole"]
      Principal = { Service = "lambda.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "app" {
  role       = aws_iam_role.app.name
  policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
}

resource "aws_ssm_parameter" "p" {
  name  = "/coded"
  type  = "SecureString"
  value = "canary-stored"
}

resource "aws_s3_bucket" "data" {
  bucket = "coded-data"
}

resource "aws_cloudwatch_log_group" "many" {
  count             = 2
  name              = "/coded/${count.index}"
  retention_in_days = 7
}

module "logs" {
  source = "./logs"
  days   = var.days
}

output "groups" { value = [aws_security_group.web.id, aws_security_group.lambda.id, aws_vpc.v.id] }
"""
LOGS = """variable "days" {}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/coded/module"
  retention_in_days = var.days
}
"""
VARIABLES = ["--", "-var-file", "prod.tfvars"]


@pytest.fixture(scope="module")
def states(cloud):
    return Bucket(cloud, "coded")


@pytest.fixture(scope="module")
def stack(cloud, states, tmp_path_factory):
    stack = Stack(cloud, tmp_path_factory.mktemp("repository") / "live dir").write(MAIN)
    (stack.folder / "logs").mkdir()
    for name, text in {"logs/main.tf": LOGS, "versions.tf": REQUIRED.lstrip(), "prod.tfvars": "\ndays = 14\n"}.items():
        (stack.folder / name).write_text(text)
    git = "git init -q . && git remote add origin https://ci:canary@github.com/acme/live.git && git add ."
    git += " && git -c user.name=ci -c user.email=ci@example.com commit -qm code"
    subprocess.run(git, shell=True, check=True, cwd=stack.folder.parent)
    stack.init(**states.backend("app")).run("workspace", "new", "blue")
    return stack.apply("-var-file=prod.tfvars")


def run(stack, *arguments, code):
    """As `report`, with Terraform's arguments last."""
    flags = ["--plugin-dir", tools.plugin_dir(), "--format", "json", *VARIABLES]
    done = tfwarden(with_terraform(stack.env), *arguments, "--code", stack.folder, *flags)
    assert done.returncode == code and "canary" not in done.stdout + done.stderr, done.stdout + done.stderr
    return json.loads(done.stdout)


def reviewed(stack, *flags, code):
    """The saved plan and its JSON must say the same."""
    stack.run("plan", "-var-file=prod.tfvars", "-out=plan", *flags)
    (stack.folder / "plan.json").write_text(stack.run("show", "-json", "plan"), encoding="utf-16")
    both = [with_provider(stack.cloud.env, "review", stack.folder / name, code=code) for name in ("plan", "plan.json")]
    assert "canary" not in json.dumps(both)
    said = [
        sorted((f["address"], f["kind"], f["severity"], *{c["path"] for c in f["changes"]}) for f in one["findings"])
        for one in both
    ]
    assert [[set(one) for one in each] for each in said] == [[set(one) for one in said[0]]] * 2
    return {(address, kind): severity for address, kind, severity, *_ in said[0]}


def line_of(text):
    return MAIN[: MAIN.index(text)].count("\n") + 1


def test_an_untouched_estate_gives_nothing(stack):
    assert reviewed(stack, code=0) == {} and json.loads(stack.run("show", "-json", "plan"))["resource_drift"]
    assert drift(stack.cloud.env, cwd=stack.folder, code=0)["summary"]["checked"] == 10


def test_what_the_code_ignores_is_counted_and_a_printed_command_works_from_anywhere(cloud, states, stack):
    ec2, (_, ignoring, vpc) = cloud.client("ec2"), stack.outputs()["groups"]
    ec2.create_tags(Resources=[ignoring], Tags=[{"Key": "deployed", "Value": "today"}])
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "robot:seen", "Value": "today"}])
    ec2.authorize_security_group_ingress(GroupId=ignoring, IpPermissions=SSH)
    cloud.client("logs").put_retention_policy(logGroupName="/coded/module", retentionInDays=1)
    assert len(drift(cloud.env, states.url("env:/blue/app"), code=2)["findings"]) == 3

    parsed = run(stack, "drift", code=2)
    [opened, logs] = sorted(parsed["findings"], key=lambda one: one["address"])
    assert parsed["summary"]["ignored"] == 2 and (opened["severity"], opened["code"]["ignored"]) == ("info", True)
    assert opened["code"]["line"] == line_of('resource "aws_security_group" "lambda"')
    assert (logs["code"]["file"], logs["code"]["line"]) == (f"{stack.folder}/logs/main.tf", 3)
    assert logs["code"]["url"].startswith("https://github.com/acme/live/blob/")
    assert logs["code"]["url"].endswith("/live%20dir/logs/main.tf#L3")
    assert "TF_WORKSPACE=blue" in logs["next_steps"][0]
    paste(cloud, logs["next_steps"][0], "/")
    run(stack, "drift", code=0)
    ec2.revoke_security_group_ingress(GroupId=ignoring, IpPermissions=SSH)
    ec2.delete_tags(Resources=[ignoring], Tags=[{"Key": "deployed"}])


def test_review_says_what_is_undone_absorbed_and_destroyed(cloud, stack):
    web, _, _ = stack.outputs()["groups"]
    cloud.client("ec2").authorize_security_group_ingress(GroupId=web, IpPermissions=SSH)
    cloud.client("iam").attach_role_policy(RoleName="coded", PolicyArn=ADMIN)
    cloud.client("ssm").put_parameter(Name="/coded", Value="canary-live", Type="SecureString", Overwrite=True)
    cloud.client("logs").delete_log_group(logGroupName="/coded/1")
    assert reviewed(stack, "-replace=aws_s3_bucket.data", code=2) == {
        ("aws_security_group.web", "plan_undoes_drift"): "warning",
        ("aws_ssm_parameter.p", "plan_undoes_drift"): "warning",
        ("aws_cloudwatch_log_group.many[1]", "plan_undoes_drift"): "warning",
        ("aws_iam_role.app", "plan_absorbs_drift"): "critical",
        ("aws_s3_bucket.data", "plan_destroys_data"): "critical",
    }
    text = tfwarden(cloud.env, "review", "plan", "--format", "markdown", cwd=stack.folder).stdout
    assert "+ ingress: tcp 22 from 0.0.0.0/0" in text and "canary" not in text
    destroying = stack.run("show", "-json", "plan")
    assert {kind for _, kind in reviewed(stack, "-refresh-only", code=2)} == {"plan_absorbs_drift"}
    both = with_provider(cloud.env, "review", "-", stdin=stack.run("show", "-json", "plan") + destroying, code=2)
    assert "plan_destroys_data" in {one["kind"] for one in both["findings"]}
    stack.apply("-var-file=prod.tfvars", "-target=aws_ssm_parameter.p", "-target=aws_cloudwatch_log_group.many")


def test_accept_edits_just_what_changed_and_the_plan_then_holds_only_the_import(cloud, states, stack):
    ec2, (web, _, vpc), url = cloud.client("ec2"), stack.outputs()["groups"], states.url("env:/blue/app")
    ec2.create_tags(Resources=[web], Tags=[{"Key": "Name", "Value": "site"}, {"Key": "cost center", "Value": "${x}"}])
    ec2.delete_tags(Resources=[web], Tags=[{"Key": "old"}])
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "team", "Value": "web"}])
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    trust = json.loads(allowing("sts:AssumeRole"))
    trust["Statement"][0] |= {"Principal": {"Service": "ec2.amazonaws.com"}}
    del trust["Statement"][0]["Resource"]
    cloud.client("iam").update_assume_role_policy(RoleName="coded", PolicyDocument=json.dumps(trust))
    file = stack.folder / "main.tf"
    file.write_bytes(MAIN.replace("\n", "\r\n").encode())

    preview = run(stack, "accept", url, code=2)
    assert '+    Name          = "site"\n' in preview["diff"], preview["diff"]
    assert file.read_text() == MAIN
    assert run(stack, "accept", url, "--apply", code=0)["diff"] == preview["diff"]
    assert run(stack, "accept", url, "--apply", code=0)["files"] == []
    assert file.read_bytes().count(b"\n") == file.read_bytes().count(b"\r\n")
    assert [line for line in MAIN.splitlines() if "#" in line and line.split("#")[1] not in file.read_text()] == []
    file.write_text(file.read_text())
    stack.run("fmt", "-check", "-diff", "main.tf")
    assert set(reviewed(stack, code=0).values()) == {"info"}
    changes = [one["change"] for one in json.loads(stack.run("show", "-json", "plan"))["resource_changes"]]
    assert {tuple(one["actions"]) for one in changes} == {("no-op",)}
    assert [one["importing"]["id"] for one in changes if "importing" in one] == [f"coded/{ADMIN}"]
    stack.run("apply", "plan")
    run(stack, "drift", code=0)


def test_accept_follows_a_variable_and_names_what_it_cannot_edit(cloud, states, stack):
    for name in ("module", "0"):
        cloud.client("logs").put_retention_policy(logGroupName=f"/coded/{name}", retentionInDays=1)
    cloud.client("ssm").put_parameter(Name="/coded", Value="canary-live", Type="SecureString", Overwrite=True)
    cloud.client("iam").tag_role(RoleName="coded", Tags=[{"Key": "owner", "Value": "other"}])
    parsed = run(stack, "accept", states.url("env:/blue/app"), "--apply", code=2)
    reasons = {task["address"]: task["reason"] for task in parsed["accepts"] if task["reason"]}
    assert reasons.keys() == {"aws_cloudwatch_log_group.many[0]", "aws_ssm_parameter.p"}, reasons
    assert "aws_cloudwatch_log_group.many[1]" in reasons["aws_cloudwatch_log_group.many[0]"]
    assert "secret" in reasons["aws_ssm_parameter.p"]
    assert (stack.folder / "prod.tfvars").read_text() == "\ndays = 1\n" and 'owner = "other"' in parsed["diff"]


def test_code_or_a_plan_that_cannot_be_read_is_an_error_that_names_the_cause(cloud, stack):
    (stack.folder / "logs/broken.tf").write_text('\nlocals {\n  password = "canary\n}\n')
    done = tfwarden(cloud.env, "drift", "--code", f"{stack.folder}/")
    assert done.returncode == 1 and "logs/broken.tf:3: " in done.stderr and "canary" not in done.stderr
    (stack.folder / "logs/broken.tf").unlink()
    for text, cause in [(stack.run("state", "pull"), "no planned changes"), ("", "empty"), ("PK", "no plan")]:
        done = tfwarden(cloud.env, "review", "-", stdin=text)
        assert done.returncode == 1 and cause in done.stderr


def test_opentofus_own_files_and_plans_are_read(cloud, tmp_path):
    code = 'resource "aws_cloudwatch_log_group" "l" {\n  name = "/coded/tofu"\n}\n'
    stack = Stack(cloud, tmp_path, "tofu").write("not read")
    (tmp_path / "main.tofu").write_text(PROVIDER + code)
    override = {"resource": {"aws_cloudwatch_log_group": {"l": {"lifecycle": {"ignore_changes": ["tags"]}}}}}
    (tmp_path / "override.tf.json").write_text(json.dumps(override))
    stack.init().apply()
    cloud.client("logs").tag_log_group(logGroupName="/coded/tofu", tags={"team": "web"})
    cloud.client("logs").put_retention_policy(logGroupName="/coded/tofu", retentionInDays=1)
    [found] = drift(cloud.env, "--code", tmp_path, code=2)["findings"]
    assert [one["path"] for one in found["changes"]] == ["retention_in_days"] and " tofu apply" in found["next_steps"][
        0
    ]
    stack.run("plan", "-out=plan")
    [found] = with_provider(cloud.env, "review", tmp_path / "plan", code=2)["findings"]
    assert (found["kind"], found["code"]["file"]) == ("plan_undoes_drift", "main.tofu")


def test_terragrunts_cache_is_read_and_its_source_is_edited(cloud, bucket, tmp_path):
    backend = bucket.backend("unit") | {"region": cloud.region, "use_path_style": True}
    code = 'resource "aws_cloudwatch_log_group" "l" {\n  name = "/coded/unit"\n}\n'
    module = Stack(cloud, tmp_path / "modules/logs").write(PROVIDER + code).folder
    (module / "backend.tf.json").write_text(json.dumps({"terraform": {"backend": {"s3": backend}}}))
    unit = tmp_path / "unit"
    unit.mkdir()
    (unit / "terragrunt.hcl").write_text('terraform {\n  source = "../modules//logs"\n}\n')
    settings = {
        "TG_TF_PATH": str(tools.program("terraform")),
        "TF_CLI_ARGS_init": f"-plugin-dir={tools.launcher_dir()}",
    }
    command = [tools.program("terragrunt"), "apply", "-auto-approve"]
    subprocess.run(command, cwd=unit, env=environment.guarded(cloud.env | settings), check=True, capture_output=True)
    cloud.client("logs").put_retention_policy(logGroupName="/coded/unit", retentionInDays=1)
    [found] = drift(cloud.env, "--code", unit, code=2)["findings"]
    assert found["code"]["file"] == f"{module}/main.tf" and f"cd {unit} && terragrunt apply" in found["next_steps"][0]
    with_provider(with_terraform(cloud.env | settings), "accept", bucket.url("unit"), "--code", unit, "--apply", code=0)
    assert "  retention_in_days = 1\n" in (module / "main.tf").read_text()
