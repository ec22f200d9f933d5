"""What the benchmarks share: the fleet, the deployment, and a way to time a command."""

import contextlib
import functools
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import build, environment, tools
from harness.cloud import Cloud
from harness.deployment import Deployment, Json
from harness.stack import Stack

CALL_SECONDS = 0.05


@dataclass
class Run:
    seconds: float
    megabytes: float
    by_name: dict[str, int]
    output: str

    @property
    def calls(self) -> int:
        return sum(self.by_name.values())


def resident(pid: int) -> int:
    """The bytes in memory of a process and all that it has started. It is zero where there is no /proc."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = [
            child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
        ]
    except OSError:
        return 0
    return own + sum(resident(int(child)) for child in children)


class Rig:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.rows: list[str] = []
        # The goal stands in until the benchmark `cold` has measured it.
        self.cold_start_seconds = 6.0
        self.cli = str(build.for_this_machine("release") / "tfwarden")

    def row(self, work: str, measured: str, goal: str) -> None:
        self.rows.append(f"| {work} | {measured} | {goal} |")
        print(f"    {work}: {measured}", flush=True)

    @functools.cached_property
    def fleet(self) -> Stack:
        code = (Path(__file__).parent / "fleet.tf").read_text()
        return Stack(self.cloud, self.cloud.folder / "fleet").as_installed().write(code).init().apply("-parallelism=64")

    @functools.cached_property
    def deployment(self) -> Deployment:
        # Shorter than production's, so that a killed worker's job comes back within the run.
        functions = {"scanner_timeout": 90}
        settings = {"revert": [{"state": "guarded"}]}
        deployment = Deployment(self.cloud, profile="release")
        return deployment.apply(cloudtrail={"enabled": True}, functions=functions, settings=settings)

    @functools.cached_property
    def fleet_state(self) -> Json:
        return dict(json.loads(self.fleet.state_file.read_text()))

    def part_of_fleet(self, start: int, sizes: list[int]) -> str:
        """A state with so many of each type. Past the fleet's size, several addresses name one real object."""
        resources = [
            resource | {"instances": [resource["instances"][(start + n) % 250] | {"index_key": n} for n in range(size)]}
            for resource, size in zip(self.fleet_state["resources"], sizes, strict=True)
        ]
        return json.dumps(self.fleet_state | {"resources": resources}, indent=2)

    def forget(self, key: str) -> None:
        """Deletes a state with its digest, which later sweeps would otherwise wait on."""
        bucket, table = self.deployment.bucket, self.deployment.outputs["lock_table"]
        self.cloud.client("dynamodb").delete_item(TableName=table, Key={"LockID": {"S": f"{bucket}/{key}-md5"}})
        self.cloud.client("s3").delete_object(Bucket=bucket, Key=key)

    @contextlib.contextmanager
    def distant(self) -> Iterator[None]:
        self.cloud.relay(delay=CALL_SECONDS)
        try:
            yield
        finally:
            self.cloud.relay(delay=0.01)

    def run(self, *command: object, times: int = 1, cwd: Path | None = None, env: dict[str, str] | None = None) -> Run:
        """The run with the median time."""
        path = f"{tools.program('terraform').parent}:{self.cloud.env['PATH']}"
        runs = [
            self.once([str(word) for word in command], cwd, (env or self.cloud.env) | {"PATH": path})
            for _ in range(times)
        ]
        middle = statistics.median_low(run.seconds for run in runs)
        return next(run for run in runs if run.seconds == middle)

    def once(self, command: list[str], cwd: Path | None, env: dict[str, str]) -> Run:
        self.cloud.calls()
        samples, over = [0], threading.Event()
        with tempfile.TemporaryFile("w+") as log:
            started = time.monotonic()
            process = subprocess.Popen(command, cwd=cwd, env=environment.guarded(env), stdout=log, stderr=log)

            def sample() -> None:
                while not over.wait(0.02 if len(samples) < 50 else 0.25):
                    samples.append(resident(process.pid))

            threading.Thread(target=sample, daemon=True).start()
            code, seconds = process.wait(), time.monotonic() - started
            over.set()
            log.seek(0)
            output = log.read()
        if code not in (0, 2):
            raise RuntimeError(f"{command} exited {code}:\n{output[-2000:]}")
        return Run(seconds, max(samples) / 1e6, self.cloud.calls(), output)
