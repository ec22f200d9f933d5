"""The audit that a deployment makes after writes, and the questions from its index."""

import json
import subprocess
import time

from harness.cloud import kill_all, wait_for
from harness.stack import PROVIDER, REQUIRED, Stack
from harness.trail import record
from support import deliver, lock_record, report, scan, state_of, with_provider

LOGS = """
resource "aws_cloudwatch_log_group" "%s" {
  for_each          = toset([for n in range(%d, %d) : tostring(n)])
  name              = "/split/${each.key}"
  retention_in_days = 7
}
"""


def test_a_split_is_one_notice_and_an_acknowledgement_follows_the_resource(deployment, tmp_path):
    cloud, s3 = deployment.cloud, deployment.cloud.client("s3")
    old = Stack(cloud, tmp_path).write(PROVIDER + LOGS % ("l", 0, 8)).init(**deployment.backend("split/old")).apply()
    cloud.client("logs").put_retention_policy(logGroupName="/split/7", retentionInDays=1)
    [drifted] = scan(deployment, "split/old", code=2)["findings"]
    report(deployment.env, "ack", drifted["id"], "--reason", "Incident 9")

    moved = json.loads(old.run("state", "pull")) | {"lineage": "another"}
    moved["resources"][0] |= {"name": "new", "instances": moved["resources"][0]["instances"][1:]}
    s3.put_object(Bucket=deployment.bucket, Key="split/new", Body=json.dumps(moved))
    old.run("state", "rm", *(f'aws_cloudwatch_log_group.l["{n}"]' for n in range(1, 8)))
    notice = deployment.await_finding("split/old", lambda one: one["kind"] == "resources_moved")
    assert notice["severity"] == "info" and len(notice["related"]) == 7

    scan(deployment, "split")
    history = report(deployment.env, "inventory", deployment.url("split"), "--findings", "--since", "1h")["history"]
    [still_open] = [one for one in history if not one["closed"]]
    assert (still_open["state"], still_open["acknowledged_reason"]) == (deployment.url("split/new"), "Incident 9")
    assert [one["kind"] for one in deployment.findings("split/old")] == ["drift_changed", "resources_moved"]
    assert deployment.findings("split/new") == []

    [owner] = report(deployment.env, "owner", "/split/7", code=0)["owners"]
    assert (owner["state"], owner["address"]) == (deployment.url("split/new"), 'aws_cloudwatch_log_group.new["7"]')
    changes = report(deployment.env, "blame", deployment.url("split/old"), drifted["address"], code=0)["changes"]
    assert [one["action"] for one in changes] == ["removed", "drifted", "created"]


def test_a_stale_apply_has_what_it_made_and_never_recorded_named(deployment):
    logs, s3 = deployment.cloud.client("logs", region="eu-north-1"), deployment.cloud.client("s3")
    for name in ("/half/recorded", "/half/unrecorded"):
        logs.create_log_group(logGroupName=name)
    state = state_of("aws_cloudwatch_log_group", id="/half/recorded", name="/half/recorded", region="eu-north-1")
    s3.put_object(Bucket=deployment.bucket, Key="kept/half", Body=state)
    s3.put_object(Bucket=deployment.bucket, Key="kept/half.tflock", Body=lock_record(hours_old=0))
    time.sleep(1)
    made = record(
        "logs",
        "CreateLogGroup",
        {"logGroupName": "/half/unrecorded"},
        awsRegion="eu-north-1",
        userAgent="APN/1.0 HashiCorp/1.0 Terraform/1.14.0 terraform-provider-aws/6.46.0",
    )
    deliver(deployment, made)
    deployment.invoke("lock-reaper", {})

    def orphans():
        return [one for one in deployment.findings("kept/half") if one["kind"] == "orphaned" and "import_block" in one]

    found = " ".join(one["import_block"] for one in wait_for("the orphan", orphans, 180))
    assert "/half/unrecorded" in found and "/half/recorded" not in found
    s3.delete_object(Bucket=deployment.bucket, Key="kept/half.tflock")
    deployment.invoke("lock-reaper", {})


def test_a_killed_apply_has_its_object_named_without_cloudtrail_among_much_that_no_state_owns(deployment, tmp_path):
    code = REQUIRED + 'provider "aws" { region = "eu-west-3" }\nresource "aws_sns_topic" "old" { name = "old" }\n'
    logs, sns = (deployment.cloud.client(service, region="eu-west-3") for service in ("logs", "sns"))
    for number in range(11):
        logs.create_log_group(logGroupName=f"/by-hand/{number}")
    stack = Stack(deployment.cloud, tmp_path).write(code).init(**deployment.backend("kept/killed")).apply()
    applying = stack.write(code + 'resource "aws_sns_topic" "new" { name = "unrecorded" }').start_slow_apply()
    wait_for("the topic", lambda: len(sns.list_topics()["Topics"]) == 2)
    kill_all([applying.pid])
    applying.communicate()
    deployment.invoke("lock-reaper", {})

    def orphans():
        return [one["import_block"] for one in deployment.findings("kept/killed") if "import_block" in one]

    [found] = wait_for("the orphan", orphans, 180)
    assert "arn:aws:sns:eu-west-3:000000000000:unrecorded" in found
    stack.attempt("force-unlock", "-force", deployment.findings("kept/killed")[0]["lock"]["id"])


def test_a_lost_write_leaves_an_orphan_and_blame_names_who_changed_the_cloud(deployment, tmp_path):
    code = 'resource "aws_cloudwatch_log_group" "l" {\n  count = %d\n  name = "/lost/${count.index}"\n}\n'
    stack = Stack(deployment.cloud, tmp_path).write(PROVIDER + code % 1).init(**deployment.backend("lost")).apply()
    older = json.loads(stack.run("state", "pull"))
    serial = json.loads(stack.write(PROVIDER + code % 2).apply().run("state", "pull"))["serial"]
    overwritten = json.dumps(older | {"serial": serial})
    deployment.cloud.client("s3").put_object(Bucket=deployment.bucket, Key="lost", Body=overwritten)
    assert '"/lost/1"' in deployment.await_finding("lost", lambda one: one["kind"] == "orphaned")["import_block"]

    scan(deployment, "lost")
    deployment.cloud.client("logs").put_retention_policy(logGroupName="/lost/0", retentionInDays=1)
    deliver(deployment, record("logs", "PutRetentionPolicy", {"logGroupName": "/lost/0"}))
    drifted = deployment.await_finding("lost", lambda one: one["kind"] == "drift_changed")
    latest = report(deployment.env, "blame", deployment.url("lost"), drifted["address"])["changes"][0]
    assert latest["action"] == "drifted" and "assumed-role/admin/console" in str(latest)


def test_an_audits_command_names_the_recorded_directory(deployment, tmp_path):
    source = Stack(deployment.cloud, tmp_path / "source").write('output "host" { value = "one.example.com" }')
    source.init(**deployment.backend("placed/source")).apply()
    code = f"""
data "terraform_remote_state" "s" {{
  backend = "s3"
  config  = {{ bucket = "{deployment.bucket}", key = "placed/source", region = "us-east-1", use_path_style = true }}
}}
resource "terraform_data" "url" {{ input = data.terraform_remote_state.s.outputs.host }}
"""
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    reader = Stack(deployment.cloud, tmp_path / "live/reader").write(code)
    reader.init(**deployment.backend("placed/reader")).apply()
    report(deployment.env, "record", cwd=reader.folder, code=0)
    source.write('output "host" { value = "two.example.com" }').apply()
    found = with_provider(deployment.env, "audit", deployment.url("placed"), code=2)["findings"]
    [step] = [step for one in found if one["kind"] == "stale_reference" for step in one["next_steps"]]
    assert "live/reader" in step
