"""`record`, `review` and `revert` with a deployment, and the function that reverts by itself."""

import json
import time

import pytest

from harness import tools
from harness.cloud import wait_for
from harness.deployment import tfwarden
from harness.stack import PROVIDER, Stack
from harness.trail import record
from support import SSH, allowing, deliver, lock_record, paste, report, scan, state_of, with_provider

CODE = """
variable "word" {}
resource "aws_vpc" "v" { cidr_block = "10.2.0.0/16" }
resource "aws_security_group" "g" {
  vpc_id      = aws_vpc.v.id
  description = "canary-source"
  lifecycle { ignore_changes = [tags] }
}
resource "aws_cloudwatch_log_group" "l" {
  name              = "/recorded"
  retention_in_days = 7
}
output "word" { value = var.word }
output "group" { value = aws_security_group.g.id }
"""


def holding(deployment, policy, also="sts:GetCallerIdentity"):
    """The environment of someone who has just that policy, and those actions."""
    iam, name = deployment.cloud.client("iam"), f"holds-{policy}-{also.split(':')[0]}"
    iam.create_user(UserName=name)
    iam.put_user_policy(UserName=name, PolicyName="also", PolicyDocument=allowing(also, None))
    iam.put_user_policy(UserName=name, PolicyName=name, PolicyDocument=deployment.outputs["policies"][policy])
    key = iam.create_access_key(UserName=name)["AccessKey"]
    return deployment.env | {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}


def test_recorded_code_sharpens_scans_until_a_later_write_outdates_it(deployment, tmp_path):
    cloud, url = deployment.cloud, deployment.url("recorded")
    (tmp_path / "prod.tfvars").write_text('word = "canary-value"')
    stack = Stack(cloud, tmp_path).write(PROVIDER + CODE).init(**deployment.backend("recorded"))
    group, ec2 = stack.apply("-var-file=prod.tfvars").outputs()["group"], cloud.client("ec2")
    recording, recorder = ["record", "--", "-var-file=prod.tfvars"], holding(deployment, "recorder")
    denied = tfwarden(holding(deployment, "cli_operator"), *recording, cwd=tmp_path)
    assert denied.returncode == 1 and "recorder policy" in denied.stderr
    assert tfwarden(recorder, *recording, cwd=tmp_path).returncode == 0
    s3, data = cloud.client("s3"), deployment.outputs["config_url"].split("/")[2]
    for stored in s3.list_objects_v2(Bucket=data, Prefix="code/")["Contents"]:
        assert b"canary" not in s3.get_object(Bucket=data, Key=stored["Key"])["Body"].read()

    ec2.create_tags(Resources=[group], Tags=[{"Key": "team", "Value": "web"}])
    cloud.client("logs").put_retention_policy(logGroupName="/recorded", retentionInDays=1)
    deliver(deployment, record("logs", "PutRetentionPolicy", {"logGroupName": "/recorded"}))
    scanned = scan(deployment, "recorded", code=2)
    [found] = scanned["findings"]
    assert scanned["summary"]["ignored"] == 1 and found["code"]["file"] == f"{tmp_path}/main.tf"
    assert found["next_steps"][0].endswith("-var-file=prod.tfvars")

    accepting = ["accept", url, "--code", tmp_path, "--format", "markdown", "--plugin-dir", tools.plugin_dir()]
    text = tfwarden(deployment.env, *accepting).stdout
    assert "changed by" in text and "admin" in text and "+  retention_in_days = 1" in text and "canary" not in text, (
        text
    )

    report(deployment.env, "ack", found["id"], "--reason", "Incident 7")
    stack.run("plan", "-var-file=prod.tfvars", "-out=plan")
    [undone] = with_provider(deployment.env, "review", "-", stdin=stack.run("show", "-json", "plan"))["findings"]
    assert (undone["kind"], undone["severity"]) == ("plan_undoes_drift", "critical")
    assert undone["acknowledged_reason"] == "Incident 7" and "admin" in undone["actor"]["who"]
    [refused] = with_provider(deployment.env, "revert", url, "--apply", code=2)["reverts"]
    assert "acknowledged" in refused["reason"]

    ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)
    stack.apply("-var=word=later")
    absorbed = deployment.await_finding("recorded", lambda one: one["kind"] == "drift_absorbed")
    ec2.create_tags(Resources=[group], Tags=[{"Key": "team", "Value": "api"}])
    [tagged] = [one for one in scan(deployment, "recorded")["findings"] if one["kind"] == "drift_changed"]
    assert tagged["code"]["outdated"] and tagged["changes"][0]["path"] == "tags.team"

    rule = 'ingress {\nprotocol = "tcp"\nfrom_port = 22\nto_port = 22\ncidr_blocks = ["0.0.0.0/0"]\n}\n'
    stack.write(PROVIDER + CODE.replace("  lifecycle", rule + "  lifecycle")).apply("-var-file=prod.tfvars")
    assert tfwarden(recorder, *recording, cwd=tmp_path).returncode == 0
    deployment.await_finding("recorded", lambda one: (one["id"], one["status"]) == (absorbed["id"], "resolved"))
    scan(deployment, "recorded", code=0)


class Groups:
    """Security groups with no rules, in a state of their own."""

    def __init__(self, deployment, name, count=1):
        self.deployment, self.key, self.ec2 = deployment, f"self-healing/{name}", deployment.cloud.client("ec2")
        vpc = self.ec2.create_vpc(CidrBlock="10.4.0.0/16")["Vpc"]["VpcId"]
        names = [f"{name}{n}" for n in range(count)]
        self.ids = [self.ec2.create_security_group(GroupName=n, Description=n, VpcId=vpc)["GroupId"] for n in names]
        state = json.loads(state_of("aws_security_group"))
        attributes = [{"id": group, "region": "us-east-1", "ingress": []} for group in self.ids]
        state["resources"][0]["instances"] = [{"index_key": n, "attributes": one} for n, one in enumerate(attributes)]
        deployment.cloud.client("s3").put_object(Bucket=deployment.bucket, Key=self.key, Body=json.dumps(state))
        scan(deployment, self.key, code=0)

    def open(self):
        for group in self.ids:
            self.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)

    def announce(self, role="admin"):
        who = {"arn": f"arn:aws:sts::000000000000:assumed-role/{role}/console"}
        deliver(
            self.deployment, record("ec2", "AuthorizeSecurityGroupIngress", {"groupId": self.ids[0]}, userIdentity=who)
        )

    def still_open(self):
        return sum(
            bool(one["IpPermissions"]) for one in self.ec2.describe_security_groups(GroupIds=self.ids)["SecurityGroups"]
        )

    def notices(self, count):
        def look():
            told = [one for one in self.deployment.findings(self.key) if "revert" in one]
            return told if len(told) >= count else None

        return wait_for(f"notice {count} from drift-revert", look)

    def offer(self):
        job = {"job": "revert", "state": self.deployment.url(self.key), "run": str(time.time()), "postponed": 99}
        self.deployment.invoke("drift-revert", {"Records": [{"body": json.dumps(job)}]})


def test_an_open_port_closes_itself_until_it_has_come_back_three_times(deployment):
    groups = Groups(deployment, "again")
    for count in (1, 2, 3):
        groups.open()
        groups.announce()
        done = groups.notices(count)[-1]
        assert (done["kind"], groups.still_open()) == ("drift_reverted", 0) and "admin" in done["actor"]["who"]
        wait_for("the finding to end", lambda: deployment.findings(groups.key)[-1]["status"] == "resolved")
    groups.open()
    groups.announce()
    stopped = groups.notices(4)[-1]
    assert (stopped["revert"], stopped["severity"]) == ("stopped", "critical") and "3 times" in stopped["message"]
    groups.offer()
    assert groups.still_open() == 1 and len(groups.notices(4)) == 4


def test_an_alerts_undo_puts_the_change_back_for_good_and_a_revert_by_hand_closes_the_finding(deployment):
    groups, operator = Groups(deployment, "undone"), holding(deployment, "cli_operator", also="ec2:*")
    groups.open()
    groups.announce()
    [done] = groups.notices(1)
    plugins = f" --plugin-dir {tools.plugin_dir()}"
    paste(deployment.cloud, done["next_steps"][0] + plugins, "/", env=operator)
    groups.offer()
    [found] = scan(deployment, groups.key, code=2)["findings"]
    assert groups.still_open() == 1 and len(groups.notices(1)) == 1

    [step] = [step for step in found["next_steps"] if ": tfwarden revert" in step]
    paste(deployment.cloud, step + plugins, "/", env=operator)
    still_open = [one for one in report(deployment.env, "status")["findings"] if one["state"] == found["state"]]
    assert (groups.still_open(), still_open) == (0, [])


def test_a_deleted_public_access_block_comes_back_and_a_call_by_terraform_speaks_for_its_rule(deployment):
    s3, key = deployment.cloud.client("s3"), "self-healing/block"
    s3.create_bucket(Bucket="blocked")
    stored = {"id": "blocked", "bucket": "blocked", "region": "us-east-1", "block_public_acls": True}
    s3.put_object(Bucket=deployment.bucket, Key=key, Body=state_of("aws_s3_bucket_public_access_block", **stored))
    s3.delete_public_access_block(Bucket="blocked")
    scan(deployment, key)
    assert deployment.await_finding(key, lambda one: "revert" in one)["revert"] == "done"
    assert s3.get_public_access_block(Bucket="blocked")["PublicAccessBlockConfiguration"]["BlockPublicAcls"]

    groups = Groups(deployment, "theirs")
    groups.open()
    parameters = {"groupId": groups.ids[0], "ipPermissions": SSH}
    deliver(
        deployment, record("ec2", "AuthorizeSecurityGroupIngress", parameters, userAgent="terraform-provider-aws/6")
    )
    scan(deployment, groups.key, code=2)
    [left] = groups.notices(1)
    assert (left["revert"], groups.still_open()) == ("stopped", 1) and "Terraform made it" in left["message"]


def test_it_stops_at_the_cap_of_a_run(deployment):
    groups = Groups(deployment, "many", count=3)
    groups.open()
    scan(deployment, groups.key)
    assert sorted(one["revert"] for one in groups.notices(3)) == ["done", "done", "stopped"]
    assert groups.still_open() == 1


@pytest.mark.parametrize("name", ["dry", "exempt"])
def test_a_dry_run_only_says_so_and_an_exempt_role_is_left_alone(deployment, name):
    groups = Groups(deployment, name)
    groups.open()
    groups.announce("on-call")
    said = [one["revert"] for one in groups.notices(1)] if name == "dry" else []
    groups.offer()
    assert groups.still_open() == 1
    assert [one["revert"] for one in deployment.findings(groups.key) if "revert" in one] == said


def test_it_holds_back_for_a_mute_a_lock_and_an_acknowledgement(deployment):
    groups, s3 = Groups(deployment, "held"), deployment.cloud.client("s3")
    lock = {"Bucket": deployment.bucket, "Key": f"{groups.key}.tflock"}
    report(deployment.env, "mute", groups.key, "--for", "1h", "--reason", "Planned work")
    groups.open()
    [found] = scan(deployment, groups.key)["findings"]
    groups.offer()
    s3.put_object(**lock, Body=lock_record(0, operation="OperationTypePlan"))
    report(deployment.env, "mute", groups.key, "--for", "0", "--reason", "Done")
    groups.offer()
    report(deployment.env, "ack", found["id"], "--reason", "Needed today")
    s3.delete_object(**lock)
    groups.offer()
    assert groups.still_open() == 1
    report(deployment.env, "ack", found["id"], "--for", "0")
    groups.offer()
    assert groups.notices(1)[0]["revert"] == "done" and groups.still_open() == 0
