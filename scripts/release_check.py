"""Shows that the packaged module and zips, and the CLI installed from a git URL, work outside the checkout."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import build, environment, tools
from harness.cloud import Cloud
from harness.deployment import Deployment
from harness.progress import step
from harness.stack import Stack

ORGANIZATION = """
module "organization" {
  source           = "%s//modules/organization"
  units            = ["r-ab12"]
  scanner_role_arn = "arn:aws:iam::111111111111:role/tfwarden-drift-scan"
}
"""


def main(folder: Path) -> None:
    with step("Installing the CLI from the last commit"):
        shared = ["--debug", "--target", build.host(), "--target-dir", str(build.TARGET_DIR)]
        build.cargo("install", "--locked", "--git", tools.ROOT.as_uri(), "--root", str(folder), *shared, "tfwarden")
    with step("Packing the release"):
        assets = shutil.copytree(tools.ROOT / "terraform/dist", folder / "assets")
        subprocess.run([tools.ROOT / "scripts/pack-release.sh", assets], check=True)
        subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=assets, check=True)
    with Cloud(folder) as cloud:
        with step("Applying the module's archive, with the zips that it holds"):
            archive = assets / "tfwarden-module.tar.gz"
            deployment = Deployment(cloud, packaged=archive).apply(schedule_minutes={"drill": 10080})
        for serial in (2, 1):
            state = json.dumps({"version": 4, "serial": serial, "lineage": "l"})
            cloud.client("s3").put_object(Bucket=deployment.bucket, Key="k", Body=state)
        deployment.await_finding("k", lambda finding: finding["kind"] == "serial_regressed")
        deployment.invoke("lock-reaper", {})
        for arguments in (["init", deployment.url("")], ["scan", "--wait", "--timeout", "2m"], ["drill"]):
            subprocess.run(
                [folder / "bin/tfwarden", *arguments], cwd=folder, env=environment.guarded(deployment.env), check=True
            )
        if broken := [one for one in deployment.invoke("drill", {}) if one["outcome"] != "passed"]:
            raise RuntimeError(f"the scheduled drill failed: {broken}")
        with step("Validating the module for an organisation, from the same archive"):
            Stack(cloud, folder / "organization").write(ORGANIZATION % archive).init().run("validate")
    print("The packaged module, its zips and the installed CLI all work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="tfwarden-") as scratch:
        main(Path(scratch))
