"""The benchmarks that need no deployment."""

import json
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor

from harness import tools

from .rig import Rig, Run


def states(rig: Rig) -> None:
    def write(name: str, serial: int, megabytes: int) -> str:
        attributes = {f"attribute_{n}": f"a value of ordinary length {n}" for n in range(20)}
        instances = [
            {"index_key": n, "attributes": attributes | {"id": f"{serial if n % 9 == 0 else 0}-{n}"}}
            for n in range(megabytes * 770)
        ]
        resource = {
            "mode": "managed",
            "type": "t",
            "name": "n",
            "provider": "provider.aws",
            "instances": instances[: None if serial == 1 else -50],
        }
        path = rig.cloud.folder / name
        path.write_text(json.dumps({"version": 4, "serial": serial, "lineage": "l", "resources": [resource]}, indent=2))
        return str(path)

    for megabytes, goal in [(50, "0.62 s"), (120, "In line with size")]:
        old, new = write("old", 1, megabytes), write("new", 2, megabytes)
        run = rig.run(rig.cli, "check", old, new, times=3)
        size = (rig.cloud.folder / "old").stat().st_size / 1e6
        rig.row(
            f"Judge a pair of {size:.0f} MB states",
            f"{run.seconds:.2f} s, {run.megabytes:.0f} MB",
            f"{goal}, under {2 * size:.0f} MB",
        )


def drift(rig: Rig) -> None:
    fleet, folder = rig.fleet, rig.cloud.folder / "parts"
    folder.mkdir()
    for n in range(20):
        (folder / f"{n}.tfstate").write_text(rig.part_of_fleet(n * 12, [13, 13, 12, 12]))
    (rig.cloud.folder / "large").write_text(rig.part_of_fleet(0, [2500] * 4))

    def scan(state: object, resources: int, times: int) -> Run:
        run = rig.run(rig.cli, "drift", state, "--plugin-dir", tools.plugin_dir(), times=times)
        if f"Nothing found. {resources} checked." not in run.output:
            raise RuntimeError(run.output)
        return run

    def refresh(*flags: str) -> float:
        return rig.run("terraform", "plan", "-refresh-only", "-lock=false", *flags, cwd=fleet.folder).seconds

    with rig.distant():
        ours, plain, wide = scan(fleet.state_file, 1000, 3), refresh(), refresh("-parallelism=64")
        rig.row(
            "Scan 1,000 resources", f"{ours.seconds:.1f} s against {plain:.1f} s: {plain / ours.seconds:.1f}x", "5x"
        )
        rig.row("The same, against `-parallelism=64`", f"{wide:.1f} s: {wide / ours.seconds:.1f}x", "2.5x")
        with tempfile.TemporaryDirectory() as cache:
            command = (rig.cli, "drift", fleet.state_file, "--plugin-dir", tools.plugin_dir())
            cold = rig.run(*command, env=rig.cloud.env | {"XDG_CACHE_HOME": cache})
        rig.row("The same, with a cold schema cache", f"{cold.seconds:.1f} s: {plain / cold.seconds:.1f}x", "")
        many, plans = (
            scan(folder, 1000, 3),
            sum(refresh(f"-state={path}", "-var=quarter=13") for path in folder.iterdir()),
        )
        rig.row(
            "Scan 20 states of 50", f"{many.seconds:.1f} s against {plans:.0f} s: {plans / many.seconds:.1f}x", "20x"
        )
        large = scan(rig.cloud.folder / "large", 10000, 1)
        measured = f"{large.seconds:.1f} s, {large.seconds / ours.seconds:.1f} times 1,000; {large.megabytes:.0f} MB"
        rig.row("Scan 10,000 resources", measured, "12 times, 1,500 MB")


def small(rig: Rig) -> None:
    """The provider's own share lasts from its launch, which a script notes, to the last answer that it gets."""
    plugins, state, launched = (rig.cloud.folder / name for name in ("timed", "small.tfstate", "launched"))
    [binary] = tools.plugin_dir().glob("registry.terraform.io/*/*/*/*/terraform-provider-*")
    script = plugins / binary.relative_to(tools.plugin_dir())
    script.parent.mkdir(parents=True)
    script.write_text(f'#!/bin/sh\n: >{shlex.quote(str(launched))}\nexec {shlex.quote(str(binary))} "$@"\n')
    script.chmod(0o755)
    state.write_text(rig.part_of_fleet(0, [13, 13, 12, 12]))

    def timed() -> tuple[float, float, float]:
        whole = rig.run(rig.cli, "drift", state, "--plugin-dir", plugins).seconds
        own = rig.cloud.relay()["last_answer"] - launched.stat().st_mtime
        return whole / own, whole, own

    with rig.distant():
        _first, *later = [timed() for _ in range(6)]
    ratio, whole, own = sorted(later)[2]
    measured = f"{whole:.2f} s against {own:.2f} s: {ratio:.2f} times"
    rig.row("A second `drift` of 50 resources, beside the provider's own start and reads", measured, "1.2 times")


def locks(rig: Rig) -> None:
    s3, dynamodb = rig.cloud.client("s3"), rig.cloud.client("dynamodb")
    s3.create_bucket(Bucket="many")
    key_schema, attributes = (
        [{"AttributeName": "LockID", "KeyType": "HASH"}],
        [{"AttributeName": "LockID", "AttributeType": "S"}],
    )
    dynamodb.create_table(
        TableName="many", KeySchema=key_schema, AttributeDefinitions=attributes, BillingMode="PAY_PER_REQUEST"
    )
    record = json.dumps({"ID": "x", "Operation": "OperationTypeApply", "Created": "2020-01-01T00:00:00Z"})

    def make(hundred: int) -> None:
        # Long keys spread the digests over several pages, most of which the filter leaves empty.
        keys = [f"{hundred:03}/{'k' * 300}/{n}" for n in range(100)]
        for key in keys:
            s3.put_object(Bucket="many", Key=key, Body=b"{}")
        for start in range(0, 100, 25):
            items = [
                {"LockID": {"S": f"many/{key}-md5"}, "Digest": {"S": "0" * 32}} for key in keys[start : start + 25]
            ]
            dynamodb.batch_write_item(RequestItems={"many": [{"PutRequest": {"Item": item}} for item in items]})
        if hundred == 99:
            for key in keys:
                s3.put_object(Bucket="many", Key=f"{key}.tflock", Body=record)
                dynamodb.put_item(TableName="many", Item={"LockID": {"S": f"many/{key}"}, "Info": {"S": record}})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(make, range(100)))
    with rig.distant():
        run = rig.run(rig.cli, "locks", "s3://many", "--lock-table", "many", "--format", "json", times=3)
    found = len(json.loads(run.output)["locks"])
    rig.row(f"Sweep 10,000 states, finding {found} locks", f"{run.seconds:.1f} s, {run.calls} calls", "10 s")
