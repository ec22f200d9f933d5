"""`revert` when things are not simple: siblings, locks, absorbed drift, failures and refusals."""

import json

import pytest

from harness import tools
from harness.deployment import tfwarden
from harness.faults import Fault
from harness.stack import PROVIDER, Stack
from support import ADMIN, SSH, Bucket, drift, lock_record, paste, state_of, with_provider

CODE = """
variable "web" {
  type    = list(number)
  default = []
}
resource "aws_vpc" "v" { cidr_block = "10.6.0.0/16" }
resource "aws_security_group" "g" {
  vpc_id = aws_vpc.v.id
  dynamic "ingress" {
    for_each = var.web
    content {
      protocol    = "tcp"
      from_port   = ingress.value
      to_port     = ingress.value
      cidr_blocks = ["0.0.0.0/0"]
    }
  }
}
resource "aws_iam_role" "r" {
  name               = "reverted"
  assume_role_policy = jsonencode({ Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }] })
}
resource "aws_cloudwatch_log_group" "l" {
  count             = 3
  name              = "/reverted/${count.index}"
  retention_in_days = 7
  lifecycle { ignore_changes = [tags["deployed"]] }
}
resource "aws_ssm_parameter" "p" {
  name  = "/reverted"
  type  = "SecureString"
  value = "canary-stored"
}
output "group" { value = aws_security_group.g.id }
"""


@pytest.fixture(scope="module")
def states(cloud):
    return Bucket(cloud, "reverted")


@pytest.fixture(scope="module")
def stack(cloud, states, tmp_path_factory):
    return (
        Stack(cloud, tmp_path_factory.mktemp("reverted")).write(PROVIDER + CODE).init(**states.backend("app")).apply()
    )


@pytest.fixture
def revert(cloud, states, stack):
    return lambda *flags, **options: with_provider(cloud.env, "revert", states.url("app"), *flags, **options)


def outcomes(parsed):
    return [(task["address"], task["outcome"]) for task in parsed["reverts"]]


def retain(cloud, *days):
    for n, value in enumerate(days):
        cloud.client("logs").put_retention_policy(logGroupName=f"/reverted/{n}", retentionInDays=value)


def retained(cloud):
    groups = cloud.client("logs").describe_log_groups(logGroupNamePrefix="/reverted/")["logGroups"]
    return [group["retentionInDays"] for group in groups]


def test_it_previews_and_stops_for_a_lock_or_a_cloud_that_has_moved(cloud, states, stack, revert):
    def refused(*flags):
        done = tfwarden(cloud.env, "revert", states.url("app"), "--plugin-dir", tools.plugin_dir(), *flags)
        assert done.returncode == 1 and retained(cloud) == [3, 7, 7], done.stdout
        return done.stderr

    versions = states.s3.list_object_versions(Bucket=states.name, Prefix="app")["Versions"]
    retain(cloud, 1)
    preview = revert(code=2)
    assert outcomes(preview) == [("aws_cloudwatch_log_group.l[0]", "planned")] and retained(cloud) == [1, 7, 7]
    retain(cloud, 3)
    assert "changed since the preview" in refused("--apply", "--expect", preview["fingerprint"])
    states.put("app.tflock", lock_record(0, operation="OperationTypePlan"))
    assert "is locked by ci@runner" in refused("--apply")
    states.s3.delete_object(Bucket=states.name, Key="app.tflock")
    states.row(f"{states.name}/app", Info=lock_record(0))
    assert "is locked by ci@runner" in refused("--apply")
    with cloud.faults(Fault("deny", "dynamodb:ListTables")):
        assert "--no-lock-table" in refused("--apply")
    states.dynamodb.delete_item(TableName=states.table, Key={"LockID": {"S": f"{states.name}/app"}})
    assert "has no resource at aws_vpc.w" in refused("--apply", "--address", "aws_vpc.w")

    paste(cloud, f": {revert(code=2)['command']}", stack.folder)
    assert retained(cloud) == [7, 7, 7] and revert("--apply", code=0)["reverts"] == []
    now = states.s3.list_object_versions(Bucket=states.name, Prefix="app")["Versions"]
    assert [one for one in now if one["Key"] == "app"] == [one for one in versions if one["Key"] == "app"]
    stack.run("plan", "-detailed-exitcode")


def test_it_says_what_was_and_was_not_done_and_believes_the_cloud_over_a_lost_reply(cloud, stack, revert):
    retain(cloud, 1, 1, 1)
    denied = Fault("deny", "logs:PutRetentionPolicy", text="/reverted/1")
    with cloud.faults(denied, Fault("lose_reply", "logs:PutRetentionPolicy", text="/reverted/2")):
        parsed = revert("--apply", code=2)
    assert [outcome for _, outcome in outcomes(parsed)] == ["done", "failed", "done"] and retained(cloud) == [7, 1, 7]
    assert "AccessDenied" in parsed["reverts"][1]["reason"]
    [left] = parsed["findings"]
    [step] = [step for step in left["next_steps"] if ": tfwarden revert" in step]
    paste(cloud, step, stack.folder)
    assert retained(cloud) == [7, 7, 7]


def test_it_leaves_what_the_code_ignores_and_what_another_state_manages(cloud, states, stack, revert):
    ec2, logs, group = cloud.client("ec2"), cloud.client("logs"), stack.outputs()["group"]
    logs.tag_log_group(logGroupName="/reverted/0", tags={"deployed": "today", "team": "web"})
    theirs = [SSH[0] | {"FromPort": 8443, "ToPort": 8443}]
    rule = ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=theirs)["SecurityGroupRules"][0]
    port = {"from_port": 8443, "to_port": 8443, "ip_protocol": "tcp", "cidr_ipv4": "0.0.0.0/0"}
    sibling = state_of(
        "aws_vpc_security_group_ingress_rule", id=rule["SecurityGroupRuleId"], security_group_id=group, **port
    )
    states.put("theirs", sibling)
    ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)

    assert revert("--apply", code=0, cwd=stack.folder)["summary"]["ignored"] == 1
    assert logs.list_tags_log_group(logGroupName="/reverted/0")["tags"] == {"deployed": "today"}
    [kept] = ec2.describe_security_groups(GroupIds=[group])["SecurityGroups"][0]["IpPermissions"]
    assert kept["FromPort"] == 8443
    ec2.revoke_security_group_ingress(GroupId=group, IpPermissions=theirs)
    logs.untag_log_group(logGroupName="/reverted/0", tags=["deployed"])


def test_it_undoes_what_an_apply_took_in_for_good_and_doubts_a_rule_for_the_web(cloud, states, stack, revert):
    iam = cloud.client("iam")
    iam.attach_role_policy(RoleName="reverted", PolicyArn=ADMIN)
    stack.apply("-var=web=[443]")
    drift(cloud.env, states.url("app"), code=0)
    assert outcomes(revert("--apply", code=2)) == [("aws_iam_role.r", "done"), ("aws_security_group.g", "refused")]
    assert iam.list_attached_role_policies(RoleName="reverted")["AttachedPolicies"] == []
    # The state still has the policy, which is no reason to attach it again. The code accounts for the rule.
    assert revert("--apply", "--code", stack.folder, code=0)["reverts"] == []


def test_it_refuses_a_secret_and_a_deletion_and_prints_the_way_that_works(cloud, stack, revert):
    cloud.client("ssm").put_parameter(Name="/reverted", Value="canary-live", Type="SecureString", Overwrite=True)
    cloud.client("logs").delete_log_group(logGroupName="/reverted/2")
    cloud.calls()
    parsed = revert("--apply", "--code", stack.folder, code=2)
    assert outcomes(parsed) == [("aws_cloudwatch_log_group.l[2]", "refused"), ("aws_ssm_parameter.p", "refused")]
    assert not [call for call in cloud.calls() if ":Put" in call or ":Create" in call]
    assert "canary" not in json.dumps(parsed)
    for task in parsed["reverts"]:
        paste(cloud, task["next_steps"][0], "/")
    revert("--code", stack.folder, code=0)
