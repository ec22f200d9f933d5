"""Deploys the latest release from git, opens a finding of every kind, and upgrades to this checkout.

With a path as its argument, it also writes there what the latest release stored, as a sample for the quick tests.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from harness import build, environment, tools
from harness.cloud import Cloud, wait_for
from harness.deployment import Deployment, Json
from harness.progress import step
from harness.stack import PROVIDER, Stack

LATEST_RELEASE = "7311a32"
SETTINGS = {
    "drift": {"unmanaged": True},
    "locks": {"notice": "0", "warn_after": "0"},
    "states": [{"match": "reaped", "locks": {"release_after": "0"}}],
}
CODE = """
resource "aws_cloudwatch_log_group" "deleted" { name = "deleted" }
resource "aws_dynamodb_table" "orders" {
  name           = "orders"
  hash_key       = "id"
  read_capacity  = 5
  write_capacity = 5
  tags           = { team = "web" }
  attribute {
    name = "id"
    type = "S"
  }
}
"""


def state(serial: int, count: int = 6, lineage: str = "a", version: str = "1.9.0") -> str:
    resource = {"mode": "managed", "type": "terraform_data", "provider": 'provider["terraform.io/builtin/terraform"]'}
    resources = [resource | {"name": f"r{n}", "instances": [{"attributes": {"id": f"i{n}"}}]} for n in range(count)]
    document = {"version": 4, "terraform_version": version, "serial": serial, "lineage": lineage}
    return json.dumps(document | {"resources": resources})


def autoscaler_state() -> str:
    """The emulator has no Application Auto Scaling, so a state has to speak for the table's autoscaler."""
    target = {"id": "table/orders", "resource_id": "table/orders", "service_namespace": "dynamodb"}
    resource = {"mode": "managed", "type": "aws_appautoscaling_target", "name": "orders", "provider": "provider.aws"}
    return json.dumps({"version": 4, "resources": [resource | {"instances": [{"attributes": target}]}]})


ENCRYPTED = json.dumps({"serial": 5, "lineage": "a", "encryption_version": "v0", "encrypted_data": "AAAA"})
# Each key is named after the finding that its writes raise. None is a deletion.
WRITES: dict[str, list[str | None]] = {
    "state_corrupt": [state(5), "{"],
    "state_emptied": [state(5), ""],
    "state_deleted": [state(5), None],
    "serial_regressed": [state(5), state(4)],
    "serial_reused": [state(5), state(5, count=7)],
    "lineage_changed": [state(5), state(6, lineage="b")],
    "mass_removal": [state(5), state(6, count=1)],
    "version_downgraded": [state(5), state(6, version="1.5.7")],
    "encryption_removed": [ENCRYPTED, state(6)],
    "digest_mismatch": [state(5)],
    "unchecked": [ENCRYPTED],
}
OTHER_KINDS = {
    "lock_stale",
    "lock_unreadable",
    "lock_reaped",
    "drift_changed",
    "drift_deleted",
    "unmanaged",
    "test_alert",
}


def build_latest_release(source: Path) -> Path:
    """Returns the CLI, and leaves the zips where the module looks for them."""
    source.mkdir()
    archive = subprocess.run(["git", "archive", LATEST_RELEASE], cwd=tools.ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
    target = build.TARGET_DIR / "latest-release"
    command = ["cargo", "build", "--locked", "--workspace", "--target", build.host()]
    subprocess.run(command, cwd=source, env=os.environ | {"CARGO_TARGET_DIR": str(target)}, check=True)
    binaries, dist = target / build.host() / "debug", source / "terraform/dist"
    dist.mkdir()
    for name in build.ALWAYS_DEPLOYED:
        with zipfile.ZipFile(
            dist / f"{name}-{build.HOST_ARCHITECTURE}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as zipped:
            zipped.write(binaries / name, "bootstrap")
    return binaries / "tfwarden"


def expect(what: str, actual: Any, wanted: Any) -> None:
    if isinstance(actual, list) and isinstance(wanted, list) and len(wanted) > 1:
        actual, wanted = [one for one in actual if one not in wanted], [one for one in wanted if one not in actual]
    if actual != wanted:
        raise SystemExit(f"{what}: expected {wanted}, and got {actual}")


class Upgrade:
    def __init__(self, deployment: Deployment, cli: Path) -> None:
        self.deployment, self.cloud, self.cli = deployment, deployment.cloud, cli

    def is_news(self, finding: Json) -> bool:
        """The latest release listed the module's own resources, which also crowded out what a stale apply may have made.

        It also passed in silence over an earlier version that is encrypted.
        """
        if finding["kind"] == "unchecked":
            return bool(finding["state"] == self.deployment.url("encryption_removed"))
        if finding["kind"] == "orphaned":
            return finding["state"] in (self.deployment.url("stale"), self.deployment.url("reaped"))
        is_the_tests_own = any(name in str(finding["address"]) for name in ("tfwarden_slack", "tfwarden_alerts_copy"))
        return finding["kind"] == "unmanaged" and not is_the_tests_own

    def run(self, *arguments: str) -> Json:
        env = environment.guarded(self.deployment.env)
        done = subprocess.run(
            [self.cli, *arguments, "--format", "json"], env=env, capture_output=True, text=True, check=False
        )
        expect(f"the errors of {arguments[0]}", done.stderr if done.returncode == 1 else "", "")
        return dict(json.loads(done.stdout))

    def write(self, key: str, *bodies: str | None) -> None:
        s3, where = self.cloud.client("s3"), {"Bucket": self.deployment.bucket, "Key": key}
        for body in bodies:
            s3.delete_object(**where) if body is None else s3.put_object(**where, Body=body)

    def set_capacity(self, units: int) -> None:
        capacity = {"ReadCapacityUnits": units, "WriteCapacityUnits": 5}
        self.cloud.client("dynamodb").update_table(TableName="orders", ProvisionedThroughput=capacity)

    def break_everything(self) -> None:
        deployment, dynamodb = self.deployment, self.cloud.client("dynamodb")
        Stack(self.cloud, self.cloud.folder / "app").write(PROVIDER + CODE).init(**deployment.backend("app")).apply()
        self.cloud.client("logs").delete_log_group(logGroupName="deleted")
        arn = dynamodb.describe_table(TableName="orders")["Table"]["TableArn"]
        dynamodb.tag_resource(ResourceArn=arn, Tags=[{"Key": "team", "Value": "data"}])
        self.write("autoscaler", autoscaler_state())
        self.set_capacity(10)
        digest = {"LockID": {"S": f"{deployment.bucket}/digest_mismatch-md5"}, "Digest": {"S": "0" * 32}}
        dynamodb.put_item(TableName=deployment.outputs["lock_table"], Item=digest)
        self.run("mute", "muted", "--for", "4h", "--reason", "a migration")
        for key, bodies in (WRITES | {"muted": [state(5), state(4)]}).items():
            self.write(key, *bodies)
        lock = json.dumps({"ID": "dead", "Operation": "OperationTypeApply", "Created": "2020-01-01T00:00:00Z"})
        for key, body in {"stale": lock, "reaped": lock, "unreadable": "?"}.items():
            self.write(f"{key}.tflock", body)
        self.run("doctor", deployment.url("none"), "--test-alert")

    def run_schedules(self) -> None:
        self.deployment.invoke("state-check", {"job": "sweep"})
        for _ in range(3):
            self.deployment.invoke("lock-reaper", {})
        self.run("scan", "--wait", "--timeout", "5m")

    def alerted(self) -> list[Json]:
        return [one for alert in self.deployment.all_alerts() for one in alert["findings"] if not self.is_news(one)]

    def open_findings(self) -> list[str]:
        status = self.run("status")
        lines = [
            f"{f['state']} {f['kind']} {f['address']} since {f['since']} {(f['acknowledged'] or {}).get('reason')}"
            for f in status["findings"]
            if not self.is_news(f)
        ]
        return sorted(lines + [f"muted {mute['subject']} until {mute['until']}" for mute in status["mutes"]])

    def stored(self) -> str:
        """The table, but for the jobs of runs and all but one unmanaged resource, which are many and alike."""
        pages = self.cloud.client("dynamodb").get_paginator("scan").paginate(TableName="tfwarden-records")
        items = [
            item
            for page in pages
            for item in page["Items"]
            if "json" in item and item["pk"]["S"] not in ("done", "outbox")
        ]
        rows = sorted(json.dumps([item["pk"]["S"], item["sk"]["S"], json.loads(item["json"]["S"])]) for item in items)
        spare = [row for row in rows if '"kind": "unmanaged"' in row][1:]
        return "[\n" + ",\n".join(row for row in rows if row not in spare) + "\n]\n"

    def apply_this_checkout(self) -> None:
        deployment, stack = self.deployment, self.deployment.stack
        deployment.packaged, self.cli = None, build.for_this_machine() / "tfwarden"
        deployment.configure(settings=SETTINGS)
        stack.init().run("plan", "-out=upgrade")
        changes = json.loads(stack.run("show", "-json", "upgrade"))["resource_changes"]
        expect("replaced or destroyed", [one["address"] for one in changes if "delete" in one["change"]["actions"]], [])
        stack.run("apply", "upgrade")
        for function in build.ALWAYS_DEPLOYED:
            deployment.restart(function)


def main(folder: Path, sample: Path | None) -> None:
    with step(f"Building {LATEST_RELEASE} and this checkout"):
        cli = build_latest_release(folder / "latest-release")
        build.for_this_machine()
    with Cloud(folder) as cloud:
        with step("Deploying the latest release, and opening a finding of every kind"):
            deployment = Deployment(cloud, packaged=folder / "latest-release/terraform").apply(settings=SETTINGS)
            upgrade = Upgrade(deployment, cli)
            upgrade.break_everything()
            upgrade.run_schedules()
            wait_for("every kind", lambda: {one["kind"] for one in upgrade.alerted()} >= {*WRITES, *OTHER_KINDS}, 90, 1)
            upgrade.run("ack", "--kind", "drift_changed", "--reason", "handing it over")
            open_before, alerted_before = upgrade.open_findings(), len(upgrade.alerted())
            if sample:
                sample.write_text(upgrade.stored())
        with step("Applying this checkout, while autoscaling moves the acknowledged table"):
            upgrade.apply_this_checkout()
            upgrade.set_capacity(20)
            upgrade.run_schedules()
        expect("open findings and mutes", upgrade.open_findings(), open_before)
        expect("alerts after the upgrade", upgrade.alerted()[alerted_before:], [])
        [table] = [one for one in upgrade.run("status")["findings"] if one["acknowledged"]]
        expect("the capacity that the new scanner read", table["changes"][0]["after"], 20)
        upgrade.run("mute", "muted", "--for", "0", "--reason", "done")
        deployment.invoke("lock-reaper", {})
        expect(
            "alerts after the mute",
            [one["state"] for one in upgrade.alerted()[alerted_before:]],
            [deployment.url("muted")],
        )
    print(f"The upgrade replaced nothing, repeated no alert, and kept {len(open_before) - 1} findings and the mute.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="tfwarden-") as scratch:
        main(Path(scratch), Path(sys.argv[1]) if sys.argv[1:] else None)
