"""`revert` when things are not simple: siblings, locks, absorbed drift, failures and refusals."""

import json
import os
import re
import signal
import subprocess

import pytest

from harness import build, environment, tools
from harness.cloud import wait_for
from harness.deployment import tfwarden
from harness.faults import Fault
from harness.stack import PROVIDER, Stack
from support import (
    ADMIN,
    SSH,
    Bucket,
    drift,
    lock_record,
    paste,
    report,
    state_of,
    step_without_tfwarden,
    with_provider,
)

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


LOGS = "--address=aws_cloudwatch_log_group.l"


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
        done = tfwarden(cloud.env, "revert", states.url("app"), "--plugin-dir", tools.plugin_dir(), LOGS, *flags)
        assert done.returncode == 1 and retained(cloud) == [3, 7, 7], done.stdout
        return done.stderr

    versions = states.s3.list_object_versions(Bucket=states.name, Prefix="app")["Versions"]
    retain(cloud, 1)
    assert outcomes(revert("--apply", code=2)) == [("aws_cloudwatch_log_group.l[0]", "refused")]
    text = tfwarden(cloud.env, "revert", states.url("app"), "--plugin-dir", tools.plugin_dir(), LOGS).stdout
    assert text.startswith("To revert: aws_cloudwatch_log_group.l[0]\n    ~ retention_in_days: 1 -> 7\n"), text
    preview = revert(LOGS, code=2)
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

    paste(cloud, f": {revert(LOGS, code=2)['command']}", stack.folder)
    assert retained(cloud) == [7, 7, 7] and revert("--apply", code=0)["reverts"] == []
    now = states.s3.list_object_versions(Bucket=states.name, Prefix="app")["Versions"]
    assert [one for one in now if one["Key"] == "app"] == [one for one in versions if one["Key"] == "app"]
    stack.run("plan", "-detailed-exitcode")


def test_it_says_what_was_and_was_not_done_and_believes_the_cloud_over_a_lost_reply(cloud, stack, revert):
    retain(cloud, 1, 1, 1)
    denied = Fault("deny", "logs:PutRetentionPolicy", text="/reverted/1")
    with cloud.faults(denied, Fault("lose_reply", "logs:PutRetentionPolicy", text="/reverted/2")):
        parsed = revert(LOGS, "--apply", code=2)
    assert [outcome for _, outcome in outcomes(parsed)] == ["done", "failed", "done"] and retained(cloud) == [7, 1, 7]
    assert "AccessDenied" in parsed["reverts"][1]["reason"]
    [left] = parsed["findings"]
    [step] = [step for step in left["next_steps"] if ": tfwarden revert" in step]
    paste(cloud, step, stack.folder)
    assert retained(cloud) == [7, 7, 7]


def test_an_undo_previews_and_stops_where_the_cloud_has_moved_on(cloud, revert, tmp_path):
    def run(*arguments, home=tmp_path):
        env = cloud.env | {"XDG_STATE_HOME": str(home)}
        return tfwarden(env, "revert", *arguments, "--plugin-dir", tools.plugin_dir(), cwd=tmp_path)

    retain(cloud, 1, 3)
    (tmp_path / "file").touch()
    unsaved = run("s3://reverted/app", LOGS, "--apply", home=tmp_path / "file")
    assert unsaved.returncode == 1 and "nothing was changed" in unsaved.stderr and retained(cloud) == [1, 3, 7]
    name = re.search(r"--undo (\S+)", run("s3://reverted/app", LOGS, "--apply").stdout)[1]
    [saved] = tmp_path.glob("tfwarden/undo/*")
    assert saved.stat().st_mode & 0o077 == 0 and retained(cloud) == [7, 7, 7]

    retain(cloud, 7, 5)
    preview = run("--undo", name)
    assert "retention_in_days: 7 -> 1" in preview.stdout and "changed again" in preview.stdout
    assert (preview.returncode, retained(cloud)) == (2, [7, 5, 7])
    assert (run("--undo", name, "--apply").returncode, retained(cloud)) == (2, [1, 5, 7])
    assert "no revert called" in run("--undo", "20200101-000000-abcdef").stderr
    retain(cloud, 7, 7)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_after_the_change_in_hand_and_the_lock_is_released(cloud, bucket, number):
    logs, names = cloud.client("logs"), [f"/signal{number}/{n}" for n in range(12)]
    state = json.loads(state_of("aws_cloudwatch_log_group"))
    state["resources"][0]["instances"] = []
    for n, name in enumerate(names):
        logs.create_log_group(logGroupName=name)
        arn = f"arn:aws:logs:us-east-1:000000000000:log-group:{name}"
        attributes = {"id": name, "name": name, "arn": arn, "retention_in_days": 7}
        state["resources"][0]["instances"].append({"index_key": n, "attributes": attributes})
    bucket.put("k", json.dumps(state))
    command = [build.for_this_machine() / "tfwarden", "revert", bucket.url("k"), "--lock-table", bucket.table]
    command += ["--address=aws_cloudwatch_log_group.x", "--plugin-dir", tools.plugin_dir(), "--apply", "--format=json"]
    cloud.calls()
    with cloud.faults(Fault("slow", "logs:PutRetentionPolicy", wait=0.5)):
        env = environment.guarded(cloud.env)
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True)
        wait_for("the first change", lambda: "logs:PutRetentionPolicy" in cloud.relay()["calls"])
        os.killpg(process.pid, number)
        parsed = json.loads(process.communicate()[0])
    groups = logs.describe_log_groups(logGroupNamePrefix=f"/signal{number}/")["logGroups"]
    changed = sum("retentionInDays" in group for group in groups)
    assert [outcome for _, outcome in outcomes(parsed)] == ["done"] * changed + ["planned"] * (12 - changed)
    assert 0 < changed < 4 and parsed["stopped"] and parsed["undo"] and process.returncode == 128 + number
    assert report(cloud.env, "locks", bucket.url(), "--lock-table", bucket.table, code=0)["locks"] == []


def test_a_rotated_key_stays_and_by_its_id_is_disabled_unless_it_is_the_callers(cloud, bucket):
    iam = cloud.client("iam")
    user = iam.create_user(UserName="rotated")["User"]
    iam.attach_user_policy(UserName="rotated", PolicyArn=ADMIN)
    key = iam.create_access_key(UserName="rotated")["AccessKey"]
    bucket.put("k", state_of("aws_iam_user", id="rotated", name="rotated", arn=user["Arn"], path="/"))
    attached = {"id": "a", "user": "rotated", "policy_arn": ADMIN}
    bucket.put("other", state_of("aws_iam_user_policy_attachment", **attached))

    def revert(*flags, env=cloud.env, code):
        parsed = with_provider(env, "revert", *flags, "--apply", "--lock-table", bucket.table, code=code)
        return parsed, [one["Status"] for one in iam.list_access_keys(UserName="rotated")["AccessKeyMetadata"]]

    left, statuses = revert(bucket.url("k"), code=2)
    item = f"--item={left['reverts'][0]['item']}"
    own = cloud.env | {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}
    assert statuses == revert(bucket.url("k"), item, env=own, code=2)[1] == ["Active"]
    done, statuses = revert(bucket.url("k"), item, code=0)
    assert statuses == ["Inactive"] and revert("--undo", done["undo"], code=0)[1] == ["Active"]


def test_no_apply_is_advised_for_a_rule_that_it_would_leave_disabled(cloud, bucket):
    events = cloud.client("events")
    arn = events.put_rule(Name="switched", ScheduleExpression="rate(9 days)", State="DISABLED")["RuleArn"]
    stored = {"id": "switched", "name": "switched", "arn": arn, "event_bus_name": "default", "state": "ENABLED"}
    state = json.loads(state_of("aws_cloudwatch_event_rule", **stored))
    state["resources"][0]["instances"][0]["schema_version"] = 1
    bucket.put("k", json.dumps(state))
    [finding] = drift(cloud.env, bucket.url("k"), code=2)["findings"]
    assert not [step for step in finding["next_steps"] if "apply -target" in step]
    paste(cloud, step_without_tfwarden(finding), "/")
    assert events.describe_rule(Name="switched")["State"] == "ENABLED"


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


def test_what_an_apply_took_in_is_left_until_the_code_says_that_it_is_not_its_own(cloud, states, stack, revert):
    iam = cloud.client("iam")
    iam.attach_role_policy(RoleName="reverted", PolicyArn=ADMIN)
    stack.apply("-var=web=[1194]")
    drift(cloud.env, states.url("app"), code=0)
    assert outcomes(revert("--apply", code=2)) == [("aws_iam_role.r", "refused"), ("aws_security_group.g", "refused")]
    assert outcomes(revert("--apply", "--code", stack.folder, code=0)) == [("aws_iam_role.r", "done")]
    assert iam.list_attached_role_policies(RoleName="reverted")["AttachedPolicies"] == []
    # The state still has the policy, which is no reason to attach it again.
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


def test_the_policies_that_aws_writes_by_itself_are_info_and_a_wider_imitation_is_critical(cloud, bucket):
    def written_by(service, sid, action):
        owner = {"StringEquals": {"aws:SourceAccount": "000000000000"}}
        statement = {"Sid": sid, "Effect": "Allow", "Principal": {"Service": service}, "Action": action}
        return json.dumps({"Version": "2012-10-17", "Statement": [statement | {"Resource": "*", "Condition": owner}]})

    ecr = cloud.client("ecr")
    arn = ecr.create_repository(repositoryName="images")["repository"]["repositoryArn"]
    bucket.s3.create_bucket(Bucket="flow-logs")
    bucket.put("images", state_of("aws_ecr_repository", id="images", name="images", arn=arn))
    bucket.put("logs", state_of("aws_s3_bucket", id="flow-logs", bucket="flow-logs", policy=""))
    for (get, put), expected in {
        ("ecr:BatchGetImage", "s3:PutObject"): ["info"] * 2,
        ("ecr:*", "s3:*"): ["critical"] * 2,
    }.items():
        for_lambda = written_by("lambda.amazonaws.com", "LambdaECRImageRetrievalPolicy", get)
        ecr.set_repository_policy(repositoryName="images", policyText=for_lambda)
        for_logs = written_by("delivery.logs.amazonaws.com", "AWSLogDeliveryWrite", put)
        bucket.s3.put_bucket_policy(Bucket="flow-logs", Policy=for_logs)
        assert [one["severity"] for one in drift(cloud.env, bucket.url())["findings"]] == expected


def test_a_subscription_that_the_topics_owner_may_not_read_is_reported_and_not_removed(cloud, bucket):
    sns = cloud.client("sns")
    arn = sns.create_topic(Name="subscribed")["TopicArn"]
    sns.subscribe(TopicArn=arn, Protocol="sqs", Endpoint="arn:aws:sqs:us-east-1:222222222222:theirs")
    bucket.put("k", state_of("aws_sns_topic", id=arn, arn=arn, name="subscribed"))
    with cloud.faults(Fault("deny", "sns:GetSubscriptionAttributes")):
        parsed = with_provider(cloud.env, "revert", bucket.url("k"), "--no-lock-table", "--apply", code=2)
    assert [one["severity"] for one in parsed["findings"]] == ["critical"]
    assert "could not be put back" in parsed["reverts"][0]["reason"]
