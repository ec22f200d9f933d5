"""The incidents of the demo, staged with real Terraform against a deployment."""

import json
from pathlib import Path

from . import tools, trail
from .cloud import wait_for
from .deployment import Deployment, Json, tfwarden
from .stack import PROVIDER, Stack

WEB, JOBS, GUARDED = "demo/web.tfstate", "demo/jobs.tfstate", "self-healing/bastion.tfstate"
# Production waits hours. These let the reaper warn on one run and release on the next.
VARIABLES: Json = {
    "cloudtrail": {"enabled": True},
    "schedule_minutes": {"scan": 1, "locks": 1},
    "settings": {
        "locks": {"notice": "1s"},
        "revert": [{"state": "self-healing/*"}],
        "states": [{"match": JOBS, "locks": {"warn_after": "0", "release_after": "0"}}],
    },
}
SSH = [{"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
CODE = (
    PROVIDER
    + """
variable "release" { default = "1" }

resource "aws_vpc" "main" {
  cidr_block = "10.9.0.0/16"
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.9.0.0/16"]
  }
}

output "release" { value = var.release }
output "group" { value = aws_security_group.web.id }
"""
)


class Incidents:
    def __init__(self, deployment: Deployment, folder: Path) -> None:
        self.deployment = deployment
        self.stack = Stack(deployment.cloud, folder / "web").write(CODE)
        self.jobs = Stack(deployment.cloud, folder / "jobs").write('resource "terraform_data" "job" {}')
        self.guarded = Stack(deployment.cloud, folder / "bastion").write(CODE.replace('"web"\n', '"bastion"\n'))

    def expect(self, key: str, *kinds: str) -> Json:
        return self.deployment.await_finding(key, lambda finding: finding["kind"] in kinds, seconds=240)

    def ordinary_work(self) -> None:
        self.stack.init(**self.deployment.backend(WEB)).apply()
        (self.stack.folder / "older.json").write_text(self.stack.run("state", "pull"))
        self.stack.apply("-var=release=2")
        # Silence proves something only once both writes have been judged.
        self.deployment.invoke("state-check", {"job": "sweep"})
        if findings := self.deployment.findings(WEB):
            raise RuntimeError(f"ordinary work raised an alert: {findings}")

    def force_push(self) -> Json:
        self.stack.run("state", "push", "-force", "older.json")
        return self.expect(WEB, "serial_regressed", "serial_reused")

    def open_port_22(self) -> Json:
        ec2 = self.deployment.cloud.client("ec2")
        ec2.authorize_security_group_ingress(GroupId=self.stack.outputs()["group"], IpPermissions=SSH)
        return self.expect(WEB, "drift_changed")

    def open_a_guarded_port(self) -> Json:
        group = self.guarded.init(**self.deployment.backend(GUARDED)).apply().outputs()["group"]
        ec2 = self.deployment.cloud.client("ec2")
        ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)
        self.deployment.invoke("drift-scan", trail.record("ec2", "AuthorizeSecurityGroupIngress", {"groupId": group}))
        reverted = self.expect(GUARDED, "drift_reverted")
        rules = ec2.describe_security_groups(GroupIds=[group])["SecurityGroups"][0]["IpPermissions"]
        if [rule["FromPort"] for rule in rules] != [443]:
            raise RuntimeError(f"the group should have port 443 alone, and has {rules}")
        return reverted

    def accept_a_tag(self) -> str:
        """Returns what `accept` printed."""
        ec2 = self.deployment.cloud.client("ec2")
        ec2.create_tags(Resources=[self.guarded.outputs()["group"]], Tags=[{"Key": "team", "Value": "web"}])
        env = self.deployment.env | {"PATH": f"{tools.program('terraform').parent}:{self.guarded.env['PATH']}"}
        done = tfwarden(env, "accept", self.deployment.url(GUARDED), "--code", ".", "--apply", cwd=self.guarded.folder)
        if done.returncode or "team" not in (self.guarded.folder / "main.tf").read_text():
            raise RuntimeError(f"the tag is not in the code:\n{done.stdout}{done.stderr}")
        return done.stdout

    def kill_an_apply(self) -> Json:
        self.jobs.init(**self.deployment.backend(JOBS)).kill_an_apply()
        if "Error acquiring the state lock" not in self.jobs.attempt("plan").stderr:
            raise RuntimeError("the killed apply left no lock")
        reaped = self.expect(JOBS, "lock_reaped")
        self.jobs.apply()
        return reaped

    def slack_message(self, finding: Json) -> Json:
        def look() -> Json | None:
            posts = self.deployment.cloud.relay()["slack"]
            return next((post["message"] for post in posts if finding["id"] in json.dumps(post)), None)

        return dict(wait_for("the message to reach Slack", look))
