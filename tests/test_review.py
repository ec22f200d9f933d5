"""`review` on plans that would do harm which no drift shows."""

import pytest

from harness.stack import PROVIDER, Stack
from support import SSH, Bucket, allowing, paste, with_provider

FIRST = """
resource "aws_security_group" "web" {
  name    = "reviewed"
  ingress = []
  tags    = { Name = "web" }
}
resource "aws_s3_bucket" "data" { bucket = "reviewed-data" }
resource "aws_s3_bucket_public_access_block" "old" {
  bucket            = aws_s3_bucket.data.id
  block_public_acls = true
}
resource "aws_cloudwatch_log_group" "old" { name = "/reviewed" }
resource "aws_secretsmanager_secret" "s" {
  name                    = "reviewed"
  recovery_window_in_days = 0
}
resource "aws_cloudwatch_log_group" "tagged" {
  name = "/reviewed/tagged"
  tags = { Key = "code" }
  lifecycle {
    ignore_changes = [tags.Key]
  }
}
"""
OTHER = """
variable "group" {}
resource "aws_vpc_security_group_ingress_rule" "theirs" {
  security_group_id = var.group
  ip_protocol       = "tcp"
  from_port         = 5432
  to_port           = 5432
  cidr_ipv4         = "10.0.0.0/8"
}
"""
NEW = """
resource "aws_s3_bucket_policy" "new" {
  bucket = aws_s3_bucket.data.id
  policy = jsonencode({ Statement = [] })
}
resource "aws_iam_role" "again" {
  name               = "reviewed-left-behind"
  assume_role_policy = "{}"
}
resource "aws_iam_role" "really_new" {
  name               = "reviewed-new"
  assume_role_policy = "{}"
}
"""


@pytest.fixture(scope="module")
def findings(cloud, tmp_path_factory):
    states = Bucket(cloud, "reviewed")
    stack = Stack(cloud, tmp_path_factory.mktemp("reviewed")).write(PROVIDER + FIRST)
    stack.init(**states.backend("first", table=False)).apply()
    groups = cloud.client("ec2").describe_security_groups(Filters=[{"Name": "group-name", "Values": ["reviewed"]}])
    other = Stack(cloud, tmp_path_factory.mktemp("other")).write(PROVIDER + OTHER)
    other.init(**states.backend("other", table=False)).apply(f"-var=group={groups['SecurityGroups'][0]['GroupId']}")
    cloud.client("s3").put_bucket_policy(Bucket="reviewed-data", Policy=allowing("s3:ListBucket", "000000000000"))
    cloud.client("iam").create_role(
        RoleName="reviewed-left-behind", AssumeRolePolicyDocument=allowing("sts:AssumeRole")
    )
    cloud.client("logs").tag_log_group(logGroupName="/reviewed/tagged", tags={"Key": "by hand"})
    edited = FIRST.replace('"old"', '"new"').replace(
        '"aws_secretsmanager_secret" "s"', '"aws_secretsmanager_secret" "t"'
    )
    stack.write(PROVIDER + edited.replace('name                    = "reviewed"', 'name = "reviewed-2"') + NEW)
    stack.run("plan", "-out=saved")
    (stack.folder / "plan.json").write_text(stack.run("show", "-json", "saved"))

    def review(plan):
        parsed = with_provider(cloud.env, "review", plan, "--state", states.url("first"), cwd=stack.folder, code=2)
        return {(one["kind"], one["address"]): one for one in parsed["findings"] if one["kind"] != "plan_absorbs_drift"}

    saved = review("saved")
    assert review("plan.json").keys() == saved.keys()
    return stack, saved


def test_each_harm_is_named(findings):
    assert set(findings[1]) == {
        ("plan_undoes_drift", "aws_security_group.web"),
        ("plan_undoes_drift", "aws_cloudwatch_log_group.tagged"),
        ("plan_destroys_data", "aws_cloudwatch_log_group.old"),
        ("plan_destroys_data", "aws_secretsmanager_secret.s"),
        ("plan_creates_existing", "aws_s3_bucket_public_access_block.new"),
        ("plan_creates_existing", "aws_s3_bucket_policy.new"),
        ("plan_creates_existing", "aws_iam_role.again"),
    }


def test_the_printed_blocks_mend_the_plan(cloud, findings):
    stack, found = findings
    steps = [step.split(": ", 1)[1] for one in found.values() for step in one["next_steps"] if " {\n" in step]
    (stack.folder / "mended.tf").write_text("\n".join(steps))
    assert "2 to import, 2 to add, 4 to change, 1 to destroy" in stack.run("plan")

    listed = with_provider(cloud.env, "targets", cwd=stack.folder)["targets"]
    assert {"aws_cloudwatch_log_group.old", "aws_cloudwatch_log_group.new"} <= set(listed)
    paste(cloud, "Plan: terraform plan " + " ".join(f"-target={one}" for one in listed), stack.folder)


def test_an_empty_plan_passes_beside_a_web_rule_from_an_unknown_bucket(cloud, stack):
    stack.write(PROVIDER + 'resource "aws_security_group" "g" {}\noutput "id" { value = aws_security_group.g.id }')
    rule = SSH[0] | {"FromPort": 443, "ToPort": 443}
    group = stack.init().apply().outputs()["id"]
    cloud.client("ec2").authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])
    stack.run("plan", "-out=saved")
    reviewed = with_provider(cloud.env, "review", "saved", cwd=stack.folder, code=0)
    assert [one["severity"] for one in reviewed["findings"]] == ["info"]
