"""An apply does not make drift go away, through the deployed functions."""

import json

import pytest

from harness.deployment import tfwarden
from harness.stack import PROVIDER, Stack
from harness.trail import record
from support import ADMIN, SSH, deliver, paste, report, scan, step_without_tfwarden, with_provider

CODE = """
variable "n" { default = 0 }
resource "terraform_data" "unrelated" { input = var.n }
resource "aws_vpc" "v" { cidr_block = "10.5.0.0/16" }
resource "aws_security_group" "g" { vpc_id = aws_vpc.v.id }
resource "aws_iam_user" "u" { name = "KEY" }
resource "aws_iam_role" "r" {
  name               = "KEY"
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }] })
}
resource "aws_cloudwatch_log_group" "l" {
  name              = "KEY"
  retention_in_days = 7
}
output "group" { value = aws_security_group.g.id }
"""
RULE = """
resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = "%s"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "0.0.0.0/0"
}
"""
BOTH = ["aws_iam_role.r", "aws_security_group.g"]


class Estate:
    """A role, and a group whose other rule is managed in another state."""

    def __init__(self, deployment, folder, key):
        self.deployment, self.key, self.told, self.applies = deployment, key, 0, 0
        cloud = deployment.cloud
        self.stack = Stack(cloud, folder / "main").write(PROVIDER + CODE.replace("KEY", key))
        self.group = self.stack.init(**deployment.backend(key)).apply().outputs()["group"]
        Stack(cloud, folder / "rules").write(PROVIDER + RULE % self.group).init(
            **deployment.backend(f"{key}-rules")
        ).apply()

    def open_up(self):
        self.deployment.cloud.client("iam").attach_role_policy(RoleName=self.key, PolicyArn=ADMIN)
        self.deployment.cloud.client("ec2").authorize_security_group_ingress(GroupId=self.group, IpPermissions=SSH)

    def apply(self):
        """Returns the serial."""
        self.applies += 1
        self.stack.apply(f"-var=n={self.applies}")
        self.deployment.invoke("state-check", {"job": "sweep"})
        return report(self.deployment.env, "inspect", self.deployment.url(self.key))["serial"]

    def news(self):
        """Scans, and returns what has been alerted since this was last asked."""
        scan(self.deployment, self.key)
        findings = self.deployment.findings(self.key)
        news, self.told = findings[self.told :], len(findings)
        return sorted(news, key=lambda one: one["address"])

    def open(self):
        findings = report(self.deployment.env, "status")["findings"]
        return sorted(one["address"] for one in findings if one["state"] == self.deployment.url(self.key))


def brief(findings, *fields):
    return [(one["address"], *(one.get(field) for field in fields)) for one in findings]


@pytest.mark.parametrize("kind", ["drift_changed", "drift_absorbed"])
def test_critical_drift_outlives_an_apply_until_it_is_undone(deployment, tmp_path, kind):
    estate = Estate(deployment, tmp_path, kind.replace("_", "-"))
    estate.open_up()
    if kind == "drift_changed":
        assert brief(estate.news(), "status") == [(address, "new") for address in BOTH]
    serial = estate.apply()
    absorbed = estate.news()
    expected = [(address, kind, "critical", "absorbed", serial) for address in BOTH]
    assert brief(absorbed, "kind", "severity", "status", "absorbed_serial") == expected
    estate.apply()
    assert (estate.news(), estate.open()) == ([], BOTH)

    for finding in absorbed:
        paste(deployment.cloud, step_without_tfwarden(finding), tmp_path)
    assert brief(estate.news(), "status") == [(address, "resolved") for address in BOTH]
    assert (estate.news(), estate.open()) == ([], [])
    estate.open_up()
    assert brief(estate.news(), "status") == [(address, "absorbed") for address in BOTH]


def test_an_apply_that_undoes_an_acknowledged_change_says_so_and_a_record_finds_a_child(deployment, tmp_path):
    estate, cloud = Estate(deployment, tmp_path, "undone"), deployment.cloud
    estate.apply()

    def raise_retention():
        cloud.client("logs").put_retention_policy(logGroupName="undone", retentionInDays=365)
        [raised] = estate.news()
        assert tfwarden(deployment.env, "ack", raised["id"], "--reason", "kept for the incident").returncode == 0

    raise_retention()
    cloud.client("logs").put_retention_policy(logGroupName="undone", retentionInDays=7)
    assert estate.news() == []
    # The second changes nothing else, so it writes no new version of the state.
    for apply in (estate.apply, lambda: estate.stack.apply(f"-var=n={estate.applies}")):
        raise_retention()
        apply()
        [undone] = estate.news()
        assert (undone["kind"], undone["severity"]) == ("drift_undone", "warning")
        assert undone["acknowledged_by"] in undone["message"] and "kept for the incident" in undone["message"]
    assert (estate.news(), estate.open()) == ([], [])

    cloud.client("iam").attach_user_policy(UserName="undone", PolicyArn=ADMIN)
    deliver(deployment, record("iam", "AttachUserPolicy", {"userName": "undone", "policyArn": ADMIN}))
    found = deployment.await_finding("undone", lambda one: one["address"] == "aws_iam_user.u")
    assert found["actor"]["call"] == "iam:AttachUserPolicy" and ADMIN in json.dumps(found["changes"])


def test_an_acknowledged_fix_stays_guarded_after_a_refresh(deployment, tmp_path):
    estate = Estate(deployment, tmp_path, "guarded-fix")
    deployment.cloud.client("logs").put_retention_policy(logGroupName="guarded-fix", retentionInDays=365)
    [raised] = estate.news()
    report(deployment.env, "ack", raised["id"], "--reason", "kept for the incident")
    estate.stack.apply("-refresh-only")
    estate.news()

    estate.stack.run("plan", "-out=saved")
    reviewed = with_provider(deployment.env, "review", "saved", cwd=estate.stack.folder, code=2)["findings"]
    assert brief(reviewed, "kind", "severity", "acknowledged_reason") == [
        ("aws_cloudwatch_log_group.l", "plan_undoes_drift", "critical", "kept for the incident")
    ]
    estate.stack.run("apply", "saved")
    assert "drift_undone" in [one["kind"] for one in estate.news()]
