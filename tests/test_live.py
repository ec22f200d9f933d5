"""The deployed scanner over time: findings that come and go, CloudTrail records, and `tfwarden plan`."""

import json
import random
import re

import pytest

from harness import tools
from harness.deployment import tfwarden
from harness.stack import PROVIDER, Stack
from harness.trail import record
from support import SSH, deliver, report, scan, state_of

GROUP = """
resource "aws_vpc" "v" { cidr_block = "10.3.0.0/16" }
resource "aws_security_group" "g" { vpc_id = aws_vpc.v.id }
resource "aws_cloudwatch_log_group" "l" { name = "/live/%s" }
resource "aws_ssm_parameter" "p" {
  name  = aws_cloudwatch_log_group.l.name
  type  = "SecureString"
  value = "canary-stored"
}
output "group" { value = aws_security_group.g.id }
"""
FLEET = """
provider "aws" {
  alias  = "eu"
  region = "eu-west-1"
  default_tags {
    tags = { team = "web" }
  }
}
variable "days" {
  type    = list(number)
  default = [7, 7, 7, 7, 7, 7, 7, 7]
}
resource "aws_cloudwatch_log_group" "us" {
  count             = length(var.days)
  name              = "/fleet/${count.index}"
  retention_in_days = var.days[count.index]
}
resource "aws_cloudwatch_log_group" "eu" {
  provider          = aws.eu
  count             = 8
  name              = "/fleet/${count.index}"
  retention_in_days = 7
}
"""


def test_a_finding_is_new_then_quiet_then_resolved_or_absorbed(deployment, tmp_path):
    stack = (
        Stack(deployment.cloud, tmp_path).write(PROVIDER + GROUP % "life").init(**deployment.backend("life")).apply()
    )
    logs, ssm = deployment.cloud.client("logs"), deployment.cloud.client("ssm")

    def alerted():
        before = len(deployment.findings("life"))
        scan(deployment, "life")
        return sorted((finding["address"], finding["status"]) for finding in deployment.findings("life")[before:])

    secrets = deployment.await_finding("life", lambda one: one["kind"] == "secret_in_state")
    assert secrets["addresses"] == ["aws_ssm_parameter.p"]
    assert alerted() == []
    logs.put_retention_policy(logGroupName="/live/life", retentionInDays=1)
    ssm.put_parameter(Name="/live/life", Value="canary-live", Type="SecureString", Overwrite=True)
    assert alerted() == [("aws_cloudwatch_log_group.l", "new"), ("aws_ssm_parameter.p", "new")]
    assert len(deployment.all_alerts()[-1]["findings"]) == 2 and alerted() == []
    logs.delete_retention_policy(logGroupName="/live/life")
    assert alerted() == [("aws_cloudwatch_log_group.l", "resolved")]
    logs.put_retention_policy(logGroupName="/live/life", retentionInDays=1)
    stack.apply("-refresh-only", "-target=aws_security_group.g")
    assert alerted() == [("aws_cloudwatch_log_group.l", "new")]
    stack.apply("-refresh-only")
    assert alerted() == [("aws_cloudwatch_log_group.l", "absorbed"), ("aws_ssm_parameter.p", "absorbed")]


def test_a_sibling_in_another_state_counts_and_one_cause_in_many_states_is_one_alert(deployment):
    s3, ec2 = deployment.cloud.client("s3"), deployment.cloud.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.4.0.0/16")["Vpc"]["VpcId"]
    groups = [ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)["GroupId"] for name in "abcd"]

    def put(key, type_name, **attributes):
        s3.put_object(Bucket=deployment.bucket, Key=key, Body=state_of(type_name, region="us-east-1", **attributes))

    for n, group in enumerate(groups):
        put(f"many/{n}", "aws_security_group", id=group, ingress=[])
        rule = ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)["SecurityGroupRules"][0][
            "SecurityGroupRuleId"
        ]
    port = {"from_port": 22, "to_port": 22, "ip_protocol": "tcp", "cidr_ipv4": "0.0.0.0/0"}
    put("elsewhere", "aws_vpc_security_group_ingress_rule", id=rule, security_group_id=groups[3], **port)
    scan(deployment, "many")
    assert [alert["states"] for alert in deployment.all_alerts() if "/many/" in alert["states"][0]] == [
        [deployment.url(f"many/{n}") for n in range(3)]
    ]


def test_a_record_brings_an_alert_with_a_name_on_it_and_leaks_nothing(deployment, tmp_path):
    stack = (
        Stack(deployment.cloud, tmp_path).write(PROVIDER + GROUP % "trail").init(**deployment.backend("trail")).apply()
    )
    group, cloud = stack.outputs()["group"], deployment.cloud
    scan(deployment, "trail", code=0)
    cloud.client("ec2").authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)
    cloud.client("logs").put_retention_policy(logGroupName="/live/trail", retentionInDays=1)
    opened = record("ec2", "AuthorizeSecurityGroupIngress", {"groupId": group, "note": "canary-parameter"})
    failed = record("logs", "PutRetentionPolicy", {"logGroupName": "/live/trail"}, errorCode="AccessDenied")
    undone = record("ssm", "AddTagsToResource", {"resourceId": "/live/trail"})
    unmatched = report(deployment.env, "status")["unmatched_records"]
    deliver(deployment, opened, opened, failed, undone, record("glue", "UpdateJob", {"name": "nobody-has-this"}))
    deliver(deployment, opened)
    [finding] = [one for one in deployment.findings("trail") if one["kind"] != "secret_in_state"]
    assert finding["address"] == "aws_security_group.g"
    assert finding["actor"] == {
        "who": opened["detail"]["userIdentity"]["arn"],
        "when": opened["time"],
        "call": "ec2:AuthorizeSecurityGroupIngress",
        "source_ip": "203.0.113.9",
    }
    status = report(deployment.env, "status")
    assert status["unmatched_records"] == unmatched + 1
    assert [
        event["address"]
        for event in status["timeline"]
        if (event["actor"] or {}).get("call") == "ssm:AddTagsToResource"
    ] == ["aws_ssm_parameter.p"]

    # This one takes the rule's real target.
    [target] = cloud.client("events").list_targets_by_rule(Rule="tfwarden-write-calls")["Targets"]
    queue = cloud.client("sqs").get_queue_url(QueueName=target["Arn"].split(":")[-1])["QueueUrl"]
    cloud.client("sqs").send_message(
        QueueUrl=queue, MessageBody=json.dumps(record("logs", "PutRetentionPolicy", {"logGroupName": "/live/trail"}))
    )
    deployment.await_finding("trail", lambda finding: finding["address"] == "aws_cloudwatch_log_group.l")

    page = tfwarden(deployment.env, "report", "--output", "-").stdout
    s3, data = cloud.client("s3"), deployment.outputs["config_url"].split("/")[2]
    saved = [
        s3.get_object(Bucket=data, Key=item["Key"])["Body"].read()
        for item in s3.list_objects_v2(Bucket=data)["Contents"]
        # Go programs hold the word too.
        if not item["Key"].startswith("providers/")
    ]
    stored = cloud.client("dynamodb").scan(TableName="tfwarden-records")["Items"]
    slack = [post["message"] for post in cloud.relay()["slack"]]
    assert "aws_security_group.g" in page
    assert "canary" not in f"{page} {saved} {stored} {slack} {deployment.all_alerts()} {deployment.logs()}"


@pytest.fixture(scope="module")
def fleet(deployment, tmp_path_factory):
    return (
        Stack(deployment.cloud, tmp_path_factory.mktemp("fleet"))
        .write(PROVIDER + FLEET)
        .init(**deployment.backend("fleet"))
        .apply()
    )


def plan(deployment, stack, *flags, config=None):
    env = deployment.env | {"PATH": f"{tools.program(stack.tool).parent}:{deployment.env['PATH']}"} | (config or {})
    done = tfwarden(env, "plan", *flags, cwd=stack.folder)
    assert done.returncode in (0, 2), done.stdout + done.stderr
    skipped = re.search(r"skipped (\d+) of", done.stderr)
    return int(skipped[1]) if skipped else 0, done


def changes(stack, saved):
    return json.loads(stack.run("show", "-json", saved))["resource_changes"]


def test_the_plan_equals_a_full_plan_through_edits_drift_and_deletions(deployment, fleet):
    dice, touched = random.Random(7), set()
    for _ in range(2):
        for _ in range(3):
            region, n = dice.choice(
                [
                    place
                    for place in ((r, n) for r in ("us-east-1", "eu-west-1") for n in range(8))
                    if place not in touched
                ]
            )
            logs, name = deployment.cloud.client("logs", region), f"/fleet/{n}"
            logs.delete_log_group(logGroupName=name) if dice.random() < 0.4 else logs.put_retention_policy(
                logGroupName=name, retentionInDays=1
            )
            touched.add((region, n))
        scan(deployment, "fleet")
        edits = ["-no-color", f"-var=days={[dice.choice([7, 7, 30]) for _ in range(dice.randint(7, 9))]}"]
        skipped, fast = plan(deployment, fleet, "--", *edits, "-out=saved", "-detailed-exitcode")
        assert (skipped, fast.returncode) == (16 - len(touched), 2)
        fleet.run("plan", *edits, "-out=full")
        assert changes(fleet, "saved") == changes(fleet, "full")
    fleet.run("apply", "saved")
    assert "written since its last scan" in plan(deployment, fleet)[1].stderr


def test_any_doubt_means_a_read(deployment, fleet):
    deliver(deployment, record("glue", "UpdateJob", {}))
    total = scan(deployment, "fleet")["summary"]["checked"]
    assert plan(deployment, fleet, "--max-age", "0")[0] == 0
    # Only us-east-1 has a feed.
    assert plan(deployment, fleet, "--max-age", "0", "--trust-feed")[0] == total - 8
    assert plan(deployment, fleet, "--", "-refresh-only")[0] == 0
    assert plan(deployment, fleet, config={"TFWARDEN_CONFIG": "s3://no-such-bucket/config.json"})[0] == 0
    deliver(deployment, record("logs", "TagResource", {"logGroupName": "/fleet/0"}))
    assert plan(deployment, fleet)[0] == total - 2
    assert "nothing_to_target" in tfwarden(deployment.env, "targets", cwd=fleet.folder).stdout
