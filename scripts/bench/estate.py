"""The benchmarks of many states at once."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

from harness import tools
from harness.cloud import wait_for

from .rig import Rig

EACH = 100


def template(rig: Rig) -> str:
    """A state of real resources, with `@N@` in every id and name."""
    state = rig.part_of_fleet(0, [EACH // 4] * 4)
    return re.sub(r"bench-(?=\d{4})", "bench-@N@-", state)


def fill(rig: Rig, bucket: str, numbers: range) -> None:
    s3, text = rig.cloud.client("s3"), template(rig)

    def put(number: int) -> None:
        s3.put_object(Bucket=bucket, Key=f"teams/{number}.tfstate", Body=text.replace("@N@", str(number)))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(put, numbers))


def audit(rig: Rig) -> None:
    s3, runs = rig.cloud.client("s3"), []
    s3.create_bucket(Bucket="estate")
    s3.put_bucket_versioning(Bucket="estate", VersioningConfiguration={"Status": "Enabled"})
    for numbers in (range(100), range(100, 1000)):
        fill(rig, "estate", numbers)
        with rig.distant():
            runs.append(rig.run(rig.cli, "audit", "s3://estate", "--plugin-dir", tools.plugin_dir(), times=3))
    small, large = runs
    if "Nothing found. 1000 checked." not in large.output:
        raise RuntimeError(large.output[:2000])
    rig.row("Audit 1,000 states of 100", f"{large.seconds:.1f} s, {large.megabytes:.0f} MB", "10 s, 500 MB")
    rig.row(
        "The same, beside 100 states", f"{large.seconds / small.seconds:.1f} times {small.seconds:.1f} s", "12 times"
    )


def owner(rig: Rig) -> None:
    deployment, s3 = rig.deployment, rig.cloud.client("s3")
    data = deployment.outputs["config_url"].split("/")[2]

    def is_indexed(text: str) -> bool:
        listed = s3.list_objects_v2(Bucket=data, Prefix="index/estate.json").get("Contents")
        return bool(listed) and text.encode() in s3.get_object(Bucket=data, Key="index/estate.json")["Body"].read()

    def is_idle() -> bool:
        rig.cloud.calls()
        time.sleep(15)
        return not any(name.startswith("s3:") for name in rig.cloud.calls())

    fill(rig, deployment.bucket, range(1000))
    wait_for("the index", lambda: is_idle() and is_indexed("bench-999-"), 1800)
    with rig.distant():
        run = rig.run(rig.cli, "owner", "bench-500-0003", times=3, env=deployment.env)
    if "teams/500.tfstate" not in run.output:
        raise RuntimeError(run.output)
    rig.row("`owner` among 1,000 states of 100, from the index", f"{run.seconds:.2f} s, {run.calls} calls", "1 s")
    rig.cloud.calls()
    fill(rig, deployment.bucket, range(1000, 1001))
    wait_for("the audit", lambda: is_indexed("bench-1000-"), 120, pause=2)
    reads = rig.cloud.calls().get("s3:GET", 0)
    rig.row("One write among those states", f"{reads} reads and listings", "No other state")
