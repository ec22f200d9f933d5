"""The team of the manual: one state, one deployment, and the things that happen to them."""

import json
import re
import subprocess
from pathlib import Path

from harness import build, environment, tools, trail
from harness.cloud import Cloud
from harness.deployment import Deployment, Json
from harness.faults import Fault
from harness.incidents import SSH
from harness.stack import Stack

BUCKET = "acme-terraform"
KEY = "prod/web.tfstate"
FINDING_ID = r"\b[0-9a-f]{16}\b"
UUID = r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"


class Acme:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.deployment = Deployment(cloud).apply(
            state_bucket={"name": BUCKET},
            cloudtrail={"enabled": True},
            settings={"states": [{"match": "prod/*", "owner": "web"}]},
        )
        self.emails = self.deployment.subscribe(self.deployment.outputs["text_topic_arn"])
        self.stack = Stack(cloud, cloud.folder / "web").write(Path(__file__).with_name("web.tf").read_text())
        (self.stack.folder / "prod.tfvars").write_text("log_days = 30\n")
        (self.stack.folder / ".gitignore").write_text(".terraform\n")
        self.stack.init(**self.deployment.backend(KEY)).apply()
        state = json.loads(self.stack.run("state", "pull"))
        self.ids = {one["type"]: one["instances"][0]["attributes"]["id"] for one in state["resources"]}
        self.shell("git init -qb main && git add -A && git commit -qm web")

    def shell(self, command: str) -> str:
        """Says yes to what Terraform asks."""
        programs = [build.for_this_machine(), tools.program("terraform").parent, tools.program("aws").parent]
        author = {f"GIT_{role}_{part}": "ci" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        path = ":".join([*map(str, programs), self.cloud.env["PATH"]])
        env = environment.guarded(self.stack.env | self.deployment.env | author | {"PATH": path})
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=self.stack.folder,
            env=env,
            input="yes\n",
            text=True,
            capture_output=True,
            check=False,
        )
        if done.returncode not in ((0, 2, 3) if "tfwarden" in command else (0,)):
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def findings(self) -> list[Json]:
        return list(json.loads(self.shell("tfwarden status --format json"))["findings"])

    def with_real_ids(self, command: str) -> str:
        def version(_: re.Match[str]) -> str:
            return str(self.cloud.client("s3").head_object(Bucket=BUCKET, Key=KEY)["VersionId"])

        command = re.sub(FINDING_ID, lambda _: self.findings()[0]["id"], command)
        return re.sub("VERSION", version, re.sub(UUID, self.ids["aws_kms_key"], command))

    def keep_logs_longer(self) -> None:
        self.cloud.client("logs").put_retention_policy(logGroupName="/acme/web", retentionInDays=90)
        self.deployment.invoke("drift-scan", trail.record("logs", "PutRetentionPolicy", {"logGroupName": "/acme/web"}))
        self.deployment.await_finding(KEY, lambda finding: finding["kind"] == "drift_changed")

    def merge_and_open_a_port(self) -> None:
        self.stack.apply("-var-file=prod.tfvars")
        self.shell("tfwarden record -- -var-file=prod.tfvars && tfwarden scan --wait")
        ec2 = self.cloud.client("ec2")
        group = self.ids["aws_security_group"]
        ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)
        self.deployment.invoke("drift-scan", trail.record("ec2", "AuthorizeSecurityGroupIngress", {"groupId": group}))
        self.deployment.await_finding(KEY, lambda finding: finding["severity"] == "critical")
        ec2.create_tags(Resources=[self.ids["aws_vpc"]], Tags=[{"Key": "team", "Value": "data"}])
        self.shell("tfwarden scan --wait")

    def delete_the_key(self) -> None:
        self.cloud.client("ec2").delete_tags(Resources=[self.ids["aws_vpc"]], Tags=[{"Key": "team"}])
        self.cloud.client("kms").schedule_key_deletion(KeyId=self.ids["aws_kms_key"], PendingWindowInDays=7)

    def lose_the_state(self) -> None:
        s3 = self.cloud.client("s3")
        for version in s3.list_object_versions(Bucket=BUCKET, Prefix=KEY)["Versions"][::-1]:
            s3.delete_object(Bucket=BUCKET, Key=version["Key"], VersionId=version["VersionId"])

    def fail_to_save(self) -> None:
        (self.stack.folder / "topic.tf").write_text('resource "aws_sns_topic" "orders" {\n  name = "orders"\n}\n')
        with self.cloud.faults(Fault("deny", "s3:PUT", text=r"web\.tfstate[? ]")):
            self.stack.attempt("apply", "-auto-approve", "-var-file=prod.tfvars")
