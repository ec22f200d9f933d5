"""The module and the built functions, with IAM enforced."""

import json
import re
import shutil

import jsonschema
import pytest
from botocore.exceptions import ClientError

from harness import tools
from harness.cloud import wait_for
from harness.deployment import tfwarden
from harness.faults import Fault
from harness.stack import PROVIDER, Stack
from support import NOTES, credentials, kinds, lock_record, report, state


def put(deployment, key, body, bucket=None):
    return deployment.cloud.client("s3").put_object(Bucket=bucket or deployment.bucket, Key=key, Body=body)["VersionId"]


def sweep(deployment):
    deployment.invoke("state-check", {"job": "sweep"})


def test_three_incidents_give_three_alerts_on_sns_and_slack(staged):
    incidents, (pushed, opened, reaped) = staged
    assert pushed["kind"] in ("serial_regressed", "serial_reused") and "tfwarden restore" in pushed["next_steps"][-1]
    assert (opened["severity"], opened["changes"][0]["after"]["from_port"]) == ("critical", 22)
    assert reaped["confirmed"] and reaped["lock"]["mechanisms"] == ["lockfile", "dynamodb"]
    assert all(incidents.slack_message(finding)["blocks"] for finding in (pushed, opened, reaped))


def test_a_second_plan_is_empty_and_redeploying_repeated_no_alert(staged, deployment):
    deployment.stack.run("plan", "-detailed-exitcode")
    # Every state that the earlier tests left is scanned.
    report(deployment.env, "scan", "--wait", "--timeout", "4m")
    sweep(deployment)
    states = {finding["state"] for finding in staged[1]}
    alerted = [(finding["id"], finding["status"]) for state in states for finding in deployment.findings(state)]
    assert len(alerted) == len(set(alerted)) >= 3


def test_each_bad_write_alerts_once_in_the_published_schema(deployment):
    key = "team/env:/a b+c%20é"
    filtered = deployment.subscribe(
        deployment.outputs["text_topic_arn"], FilterPolicy=json.dumps({"owner": ["sre"], "severity": ["info"]})
    )
    good = put(deployment, key, state(5))
    put(deployment, key, state(5))
    put(deployment, key, "{")
    finding = deployment.await_finding(key, lambda finding: finding["kind"] == "state_corrupt")
    assert (finding["owner"], len(finding["removed"])) == ("sre", 6)
    report(deployment.env, "restore", deployment.url(key), "--version", good, "--apply", code=0)
    deployment.await_finding(key, lambda finding: finding["severity"] == "info")
    deployment.cloud.client("dynamodb").delete_item(
        TableName=deployment.outputs["lock_table"], Key={"LockID": {"S": f"{deployment.bucket}/{key}-md5"}}
    )
    newest = put(deployment, key, state(6, count=7))
    sweep(deployment)
    deployment.cloud.client("s3").delete_object(Bucket=deployment.bucket, Key=key, VersionId=newest)
    assert deployment.await_finding(key, lambda finding: finding["kind"] == "serial_regressed")["actor"]["source_ip"]
    sweep(deployment)
    assert len(deployment.findings(key)) == 3
    assert ["was restored" in text for text in deployment.drain(filtered)] == [True]
    schema = json.loads((tools.ROOT / "docs/alert.schema.json").read_text())
    for alert in deployment.all_alerts():
        jsonschema.validate(alert, schema)
        assert alert.keys() <= schema["properties"].keys()
        assert all(f.keys() <= schema["$defs"]["finding"]["properties"].keys() for f in alert["findings"])


def test_an_attached_bucket_is_watched_through_eventbridge_and_keeps_its_settings(deployment):
    for key in ("k", "k.zip"):
        for serial in (2, 1):
            put(deployment, key, state(serial), "old-states")
    deployment.await_finding("s3://old-states/k", lambda finding: finding["kind"] == "serial_regressed")
    assert deployment.findings("s3://old-states/k.zip") == []
    assert "LambdaFunctionConfigurations" not in deployment.cloud.client("s3").get_bucket_notification_configuration(
        Bucket="old-states"
    )


def test_a_bad_event_spoils_nothing_and_a_lasting_digest_mismatch_is_reported(deployment):
    def still_open():
        # Other tests overwrite states too, and leave their digests wrong.
        findings = report(deployment.env, "status")["findings"]
        return [finding["kind"] for finding in findings if finding["state"] == deployment.url("digest")]

    row = {"LockID": {"S": f"{deployment.bucket}/digest-md5"}, "Digest": {"S": "0" * 32}}
    deployment.cloud.client("dynamodb").put_item(TableName=deployment.outputs["lock_table"], Item=row)
    put(deployment, "digest", state(1))
    for function in ("state-check", "drift-scan", "notify"):
        deployment.invoke(function, {"Records": [{"body": "{", "messageId": "1"}]})
    deployment.await_finding("digest", lambda finding: finding["kind"] == "digest_mismatch")
    assert "digest_mismatch" in still_open()
    report(deployment.env, "doctor", deployment.url("digest"), "--apply")
    sweep(deployment)
    assert "digest_mismatch" not in still_open()


def test_a_slow_live_apply_keeps_its_lock_however_old_it_says_it_is(deployment, tmp_path):
    stack = Stack(deployment.cloud, tmp_path).write(NOTES).init(**deployment.backend("slow"))
    applying = stack.start_slow_apply()
    put(deployment, "waited.tflock", lock_record(99))
    for _ in range(2):
        deployment.invoke("lock-reaper", {})
    locks = report(deployment.env, "locks", deployment.url(""), code=0)["locks"]
    stack.finish_slow_apply()
    applying.communicate()
    deployment.cloud.client("s3").delete_object(Bucket=deployment.bucket, Key="waited.tflock")
    assert applying.returncode == 0 and len(locks) == 2 and all("release in 11h" in lock["outlook"] for lock in locks)


def test_slack_is_retried_after_a_429_gets_plain_text_after_a_400_and_gets_no_repeat(deployment):
    def posts():
        return [
            post["message"] for post in deployment.cloud.relay()["slack"] if "Test alert" in post["message"]["text"]
        ]

    with deployment.cloud.faults(
        Fault("rate_limit", "slack:POST", "Test alert", times=1), Fault("reject", "slack:POST", "Test alert", times=1)
    ):
        assert "misconfigured" not in kinds(report(deployment.env, "doctor", deployment.url("none"), "--test-alert"))
        [message] = wait_for("the test alert", posts)
    assert "blocks" not in message
    [alert] = [alert for alert in deployment.all_alerts() if kinds(alert) == ["test_alert"]]
    deployment.invoke("notify", {"Records": [{"Sns": {"Message": json.dumps(alert)}}]})
    assert len(posts()) == 1


def test_an_event_that_keeps_failing_is_dead_lettered_and_the_sweep_makes_up_for_it(deployment):
    put(deployment, "unlucky", state(2))
    sweep(deployment)
    queue = deployment.cloud.client("sqs").get_queue_url(QueueName="tfwarden-dead-letters")["QueueUrl"]
    with deployment.cloud.faults(Fault("fail", "s3:GET", "unlucky")):
        put(deployment, "unlucky", state(1))
        [letter] = wait_for("a dead letter", lambda: deployment.drain(queue))
    assert "unlucky" in letter and deployment.findings("unlucky") == []
    sweep(deployment)
    assert [finding["kind"] for finding in deployment.findings("unlucky")] == ["serial_regressed"]


def test_ack_and_mute(deployment):
    assert tfwarden(deployment.env, "mute", "quiet/*", "--for", "4h", "--reason", "a migration").returncode == 0
    for serial in (2, 1):
        put(deployment, "quiet/k", state(serial))
    sweep(deployment)
    [finding] = [
        f for f in report(deployment.env, "status", code=2)["findings"] if f["state"] == deployment.url("quiet/k")
    ]
    assert deployment.findings("quiet/k") == []
    tfwarden(deployment.env, "mute", "quiet/*", "--for", "0", "--reason", "done")
    deployment.invoke("lock-reaper", {})
    assert [alerted["id"] for alerted in deployment.findings("quiet/k")] == [finding["id"]]
    assert report(deployment.env, "ack", "--state", "quiet/*", "--reason", "expected", "--for", "1d")[
        "acknowledged"
    ] == [finding["id"]]
    assert [
        f["acknowledged"]["reason"] for f in report(deployment.env, "status")["findings"] if f["id"] == finding["id"]
    ] == ["expected"]


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("state-check", {"read state"}),
        ("drift-scan", {"read state", "write cache"}),
        ("lock-reaper", {"delete lock file", "delete lock row"}),
        ("notify", set()),
        ("state_user", {"read state", "write state", "delete state", "delete lock file", "delete lock row"}),
        ("cli_reader", {"read state"}),
        ("cli_operator", {"read state", "write state", "delete lock file", "delete lock row"}),
    ],
)
def test_each_role_can_do_only_its_job(deployment, role, allowed):
    env = credentials(deployment, role, deployment.outputs["policies"].get(role))
    s3, dynamodb = (deployment.cloud.client(service, env=env) for service in ("s3", "dynamodb"))
    bucket, data, key = deployment.bucket, deployment.outputs["config_url"].split("/")[2], f"iam/{role}"
    put(deployment, key, "no state")
    attempts = {
        "read state": lambda: s3.get_object(Bucket=bucket, Key=key),
        "write state": lambda: s3.put_object(Bucket=bucket, Key=key, Body="no state"),
        "delete state": lambda: s3.delete_object(Bucket=bucket, Key=key),
        "delete lock file": lambda: s3.delete_object(Bucket=bucket, Key=f"{key}.tflock"),
        "delete lock row": lambda: dynamodb.delete_item(
            TableName=deployment.outputs["lock_table"], Key={"LockID": {"S": key}}
        ),
        "write cache": lambda: s3.put_object(Bucket=data, Key="providers/x", Body=""),
        "write configuration": lambda: s3.put_object(Bucket=data, Key="config.json", Body=""),
    }

    def succeeds(attempt):
        try:
            return bool(attempt())
        except ClientError as error:
            assert "AccessDenied" in error.response["Error"]["Code"]
            return False

    assert {name for name, attempt in attempts.items() if succeeds(attempt)} == allowed
    if role.startswith("cli"):
        report(env, "status")
        report(env, "locks", deployment.url(""))
        assert (tfwarden(env, "mute", "x", "--for", "0", "--reason", "r").returncode == 0) == (role == "cli_operator")


def test_the_reader_sees_settings_and_not_contents(deployment):
    reader = deployment.cloud.client("iam").get_role_policy(RoleName="tfwarden-reader", PolicyName="contents")[
        "PolicyDocument"
    ]
    reader["Statement"].append({"Effect": "Allow", "Action": "dynamodb:*", "Resource": "*"})
    dynamodb = deployment.cloud.client("dynamodb", env=credentials(deployment, "reader", json.dumps(reader)))
    assert dynamodb.describe_table(TableName="tfwarden-records")
    with pytest.raises(ClientError, match="AccessDenied"):
        dynamodb.scan(TableName="tfwarden-records")


def test_missing_zips_are_named_with_their_cure(cloud, stack):
    functions = {"package_dir": "nowhere/"}
    module = {"module": {"m": {"source": str(tools.ROOT / "terraform"), "name": "acme", "functions": functions}}}
    (stack.folder / "module.tf.json").write_text(json.dumps(module))
    said = " ".join(stack.write(PROVIDER).init().attempt("plan").stderr.split())
    assert "nowhere/notify-x86_64.zip is missing. Run `make package ARCH=x86_64`" in said


def test_the_modules_variables_and_options(cloud, tmp_path):
    folder = shutil.copytree(
        tools.ROOT / "terraform", tmp_path / "module", ignore=shutil.ignore_patterns("dist", ".terraform*")
    )
    assert re.search(r"Success! [1-9]\d* passed, 0 failed", Stack(cloud, folder).init().run("test"))
