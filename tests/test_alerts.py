"""What the person on call relies on, through the deployed functions: no alert is lost, wrong or misleading."""

import json

import pytest

from harness.cloud import wait_for
from harness.deployment import tfwarden
from harness.faults import Fault
from support import SSH, lock_record, report, scan, state_of


def put(deployment, key, body):
    deployment.cloud.client("s3").put_object(Bucket=deployment.bucket, Key=key, Body=body)


class LogGroup:
    """A state with one log group that keeps 7 days."""

    def __init__(self, deployment, key, tags=None):
        self.key, self.logs = key, deployment.cloud.client("logs")
        self.logs.create_log_group(logGroupName=key)
        self.keep(7)
        self.state = state_of("aws_cloudwatch_log_group", id=key, name=key, retention_in_days=7, tags=tags or {})
        put(deployment, key, self.state)

    def keep(self, days):
        self.logs.put_retention_policy(logGroupName=self.key, retentionInDays=days)


def posts(deployment, webhook, text):
    everything = deployment.cloud.relay()["slack"]
    return [post["message"] for post in everything if post["path"].endswith(webhook) and text in json.dumps(post)]


def test_every_owner_hears_when_one_scan_finds_more_than_an_alert_holds(deployment):
    tags = {f"tag{n}": f"{n} " + "x" * 250 for n in range(20)}
    for n in range(21):
        group = LogGroup(deployment, f"owners/{n}", dict.fromkeys(tags, "y" * 250))
        group.logs.tag_log_group(logGroupName=group.key, tags=tags)
    scan(deployment, "owners", code=2)
    alerts = [alert for alert in deployment.all_alerts() if "/owners/" in alert["states"][0]]
    assert len(alerts) > 1 and not any(alert["omitted"] for alert in alerts)
    assert sorted(owner for alert in alerts for owner in alert["owners"]) == sorted(f"owner{n}" for n in range(21))
    for n in range(21):
        wait_for(f"owner {n}'s channel", lambda n=n: posts(deployment, f"/owner{n}", f"owners/{n} "))


def test_seven_thousand_differences_are_one_finding_with_a_count(deployment):
    addresses = [f"10.{n // 256}.{n % 256}.0/24" for n in range(7000)]
    settings = {"Name": "many", "Scope": "REGIONAL", "IPAddressVersion": "IPV4", "Addresses": addresses}
    made = deployment.cloud.client("wafv2").create_ip_set(**settings)["Summary"]
    put(
        deployment,
        "many-addresses",
        state_of("aws_wafv2_ip_set", id=made["Id"], name="many", scope="REGIONAL", addresses=[]),
    )
    scan(deployment, "many-addresses", code=2)
    [finding] = deployment.findings("many-addresses")
    assert "7000 differences" in finding["message"] and len(finding["changes"]) == 20


def test_a_redirect_is_not_a_delivery(deployment):
    finding = {
        "id": "1",
        "kind": "test_alert",
        "severity": "warning",
        "status": "new",
        "state": "",
        "message": "Moved?",
    }
    event = {"Records": [{"Sns": {"Message": json.dumps({"id": "redirected", "findings": [finding]})}}]}
    with deployment.cloud.faults(Fault("redirect", "slack:POST", "Moved")), pytest.raises(RuntimeError, match="302"):
        deployment.invoke("notify", event)
    deployment.invoke("notify", event)
    assert len(posts(deployment, "", "Moved?")) == 1


def test_a_passing_fault_is_retried(deployment):
    group, cloud = LogGroup(deployment, "denials"), deployment.cloud
    for fault in ("unavailable", "lose_reply"):
        with cloud.faults(Fault(fault, "logs:DescribeLogGroups", "denials", times=2)):
            assert scan(deployment, group.key, code=0)["summary"]["checked"] == 1
    with cloud.faults(Fault("unavailable", "logs:DescribeLogGroups", "denials")):
        assert [finding["cause"] for finding in scan(deployment, group.key, code=3)["findings"]] == ["unavailable"]
    assert deployment.findings(group.key) == []


def test_an_acknowledged_or_muted_lock_is_released_by_nobody(deployment):
    def outlooks():
        reaped = report(deployment.env, "reap", deployment.url("kept"), "--older-than", "0", "--apply")
        return [lock["outlook"] for lock in reaped["locks"]]

    report(deployment.env, "mute", "kept/muted", "--for", "1h", "--reason", "a migration")
    for key in ("kept/acknowledged", "kept/muted"):
        put(deployment, f"{key}.tflock", lock_record(99))
    deployment.invoke("lock-reaper", {})
    [warning] = deployment.findings("kept/acknowledged")
    assert f"tfwarden ack {warning['id']}" in warning["next_steps"][-1]
    report(deployment.env, "ack", warning["id"], "--reason", "a long migration")
    assert outlooks() == ["It stays while it is acknowledged.", "It stays while the state is muted."]
    deployment.invoke("lock-reaper", {})
    assert len(deployment.findings("kept/acknowledged")) == 1

    report(deployment.env, "ack", warning["id"], "--for", "0")
    deployment.invoke("lock-reaper", {})
    assert "lock_reaped" in [finding["kind"] for finding in deployment.findings("kept/acknowledged")]
    report(deployment.env, "mute", "kept/muted", "--for", "0", "--reason", "done")
    assert outlooks() == ["Released."]


def test_good_news_looks_good_and_reaches_a_channel_for_critical_findings(deployment):
    key, ec2, topic = "pager/group", deployment.cloud.client("ec2"), deployment.outputs["text_topic_arn"]
    policy = json.dumps({"finding_severity": ["critical"]})
    queue = deployment.subscribe(topic, "whole", RawMessageDelivery="false", FilterPolicy=policy)
    vpc = ec2.create_vpc(CidrBlock="10.6.0.0/16")["Vpc"]["VpcId"]
    group = ec2.create_security_group(GroupName="pager", Description="pager", VpcId=vpc)["GroupId"]
    put(deployment, key, state_of("aws_security_group", id=group, ingress=[]))
    for change in (ec2.authorize_security_group_ingress, ec2.revoke_security_group_ingress):
        change(GroupId=group, IpPermissions=SSH)
        scan(deployment, key)
    bad, good = [json.loads(body) for body in deployment.drain(queue) if key in body]
    attributes = [{name: one["Value"] for name, one in message["MessageAttributes"].items()} for message in (bad, good)]
    assert [(one["severity"], one["status"]) for one in attributes] == [
        ("critical", '["new"]'),
        ("info", '["resolved"]'),
    ]
    assert bad["Message"].startswith(f"CRITICAL: Drift in {key}: aws_security_group.x\nRevert")
    assert good["Subject"].startswith("Resolved") and "critical" not in (good["Subject"] + good["Message"]).lower()
    [message] = wait_for("the channel", lambda: posts(deployment, "/pager", "Resolved"))
    assert "critical" not in json.dumps(message) and "🔴" not in json.dumps(message, ensure_ascii=False)


def test_a_scan_says_whether_the_state_is_unknown_or_locked(deployment):
    def says(key, *flags):
        done = tfwarden(deployment.env, "scan", deployment.url(key), "--wait", *flags)
        return done.returncode, done.stdout + done.stderr

    LogGroup(deployment, "locked")
    put(deployment, "locked.tflock", lock_record(0))
    put(deployment, "notes.txt", "no state")
    # Until a worker has taken the request, the time-out says that instead.
    answers = (says("locked", "--timeout", timeout) for timeout in ("5s", "15s", "45s"))
    code, text = next(answer for answer in answers if "the request is still queued" not in answer[1])
    deployment.cloud.client("s3").delete_object(Bucket=deployment.bucket, Key="locked.tflock")
    assert code == 1 and "is locked by ci@runner (apply)" in text and "function" not in text
    code, text = says("notes.txt")
    assert code == 3 and "There is no state here" in text
    code, text = says("absent")
    assert code == 1 and "nothing exists at that key" in text
