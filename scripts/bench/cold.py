"""A scanner that starts with an empty disk, and gets the provider from our bucket."""

import functools
import hashlib
import json
import shutil
import statistics
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import environment, incidents, tools
from harness.cloud import descendants
from harness.deployment import Deployment
from harness.stack import Stack

from .deployed import time_to_close
from .rig import Rig

ROLES = 20
VERSION = tools.PINS["aws6"].split("==")[1]


def mirror() -> Path:
    """A folder that holds the AWS provider as a network mirror does."""
    [binary] = tools.plugin_dir().glob("*/*/*/*/*/terraform-provider-*")
    folder = tools.TOOLS / "mirror/registry.terraform.io/hashicorp/aws"
    index, archive = folder / f"{VERSION}.json", folder / "aws.zip"
    if not index.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as zipped:
            zipped.write(binary, binary.name)
        hashes = [f"zh:{hashlib.sha256(archive.read_bytes()).hexdigest()}"]
        index.write_text(json.dumps({"archives": {binary.parent.name: {"url": archive.name, "hashes": hashes}}}))
    return tools.TOOLS / "mirror"


def unpacking_seconds(archive: Path) -> float:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive) as zipped:
        started = time.monotonic()
        zipped.extractall(folder)
        return time.monotonic() - started


def scanners_megabytes(deployment: Deployment) -> float:
    """Pages that its providers share count once."""
    total = 0
    for pid in descendants(deployment.copies_of("drift-scan")):
        try:
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        except (OSError, IndexError):
            continue
    return total / 1024


def reader_roles(rig: Rig) -> list[str]:
    """A provider's process serves one role, so each role costs what an account does."""
    iam = rig.cloud.client("iam")
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": environment.ACCOUNT}}
    trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    roles = [iam.create_role(RoleName=f"reader-{n}", AssumeRolePolicyDocument=trust)["Role"] for n in range(ROLES)]
    for role in roles:
        iam.attach_role_policy(RoleName=role["RoleName"], PolicyArn="arn:aws:iam::aws:policy/ReadOnlyAccess")
    return [role["Arn"] for role in roles]


def cold(rig: Rig) -> None:
    folder = mirror()
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    deployment = Deployment(rig.cloud, "cold", profile="release").apply(
        cloudtrail={"enabled": True},
        settings={
            "drift": {"plugin_dir": str(rig.cloud.folder / "no-plugins")},
            "providers": {"hashicorp/aws": {"mirror": f"http://127.0.0.1:{server.server_port}"}},
            "revert": [{"state": "guarded"}],
            "states": [{"match": f"accounts/{n}", "role": role} for n, role in enumerate(reader_roles(rig))],
        },
    )
    stack = Stack(rig.cloud, rig.cloud.folder / "cold").write(incidents.CODE)
    group = stack.init(**deployment.backend("guarded")).apply().outputs()["group"]

    def scan(key: str) -> None:
        rig.run(rig.cli, "scan", deployment.url(key), "--wait", env=deployment.env)

    def empty_the_disk(function: str) -> None:
        deployment.restart(function)
        shutil.rmtree(rig.cloud.folder / "tmp/tfwarden")

    def first_read() -> float:
        empty_the_disk("drift-scan")
        started = time.monotonic()
        answer = deployment.invoke("drift-scan", {"drill": {"id": "", "bucket": deployment.url(""), "task": "types"}})
        if not answer["types"] or any(read["cause"] for read in answer["types"]):
            raise RuntimeError(f"the scanner did not read: {answer}")
        return time.monotonic() - started

    scan("guarded")
    server.shutdown()
    unpacking = unpacking_seconds(next(folder.glob("**/aws.zip")))
    with rig.distant():
        seconds = statistics.median(first_read() for _ in range(3))
        measured = f"{seconds:.1f} s against {unpacking:.1f} s: {seconds / unpacking:.2f} times"
        rig.row("A cold scanner's first reads, beside unpacking the provider", measured, "1.3 times")
        rig.cold_start_seconds = seconds
        empty_the_disk("drift-revert")
        closing = time_to_close(deployment, group, 22)
        rig.row("A cold `drift-revert` closes a port", f"{closing:.1f} s", "15 s")

    deployment.restart("drift-revert")
    body, peak = stack.run("state", "pull"), 0.0
    with ThreadPoolExecutor(1) as pool:
        for n in range(ROLES):
            rig.cloud.client("s3").put_object(Bucket=deployment.bucket, Key=f"accounts/{n}", Body=body)
            scanning = pool.submit(scan, f"accounts/{n}")
            while not scanning.done():
                peak = max(peak, scanners_megabytes(deployment))
                time.sleep(0.3)
            scanning.result()
    rig.row(f"A scanner's memory, reading with {ROLES} roles in turn", f"{peak:.0f} MB", "1,536 MB")
