"""The emulator with IAM enforced, behind the relay, on loopback."""

import contextlib
import dataclasses
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from . import environment, partition
from .faults import Fault
from .tools import ROOT

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(what: str, look: Callable[[], Any], seconds: float = 60, pause: float = 0.1) -> Any:
    """Returns the first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:.0f} s for {what}")
        time.sleep(pause)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def descendants(roots: list[int]) -> dict[int, str]:
    """The command of every process that `roots` are, or have started, by id."""
    table = subprocess.run(["ps", "-Ao", "pid=,ppid=,args="], capture_output=True, text=True, check=True).stdout
    rows = [line.split(None, 2) for line in table.splitlines()]
    found: dict[int, str] = {}
    while more := {
        int(r[0]): r[-1] for r in rows if int(r[0]) not in found and (int(r[0]) in roots or int(r[1]) in found)
    }:
        found |= more
    return found


def kill_all(roots: list[int]) -> None:
    for pid in descendants(roots):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Cloud:
    def __init__(self, folder: Path, region: str = environment.REGION) -> None:
        """`folder` holds the logs and all that the functions write."""
        self.folder, self.region, self.partition = folder, region, partition.of_region(region)
        self.port, self.emulator_port = free_port(), free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.env = environment.isolated(self.endpoint) | {"AWS_REGION": region, "AWS_DEFAULT_REGION": region}
        self.allowed_calls = folder / "allowed-calls.jsonl"
        self.processes: list[subprocess.Popen[bytes]] = []

    def start_emulator(self) -> None:
        settings = {
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(self.emulator_port),
            "AUTH": "true",
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "LOG_LEVEL": "WARNING",
            "TMPDIR": str(self.folder / "tmp"),
        }
        self.spawn("emulator", [sys.executable, "-m", "harness.emulator", str(self.allowed_calls)], settings)

    def start(self) -> None:
        (self.folder / "tmp").mkdir(parents=True, exist_ok=True)
        self.start_emulator()
        relay = [sys.executable, "-m", "harness.relay", str(self.port), str(self.emulator_port), self.partition]
        self.spawn("relay", relay, {})
        wait_for("the emulator to start", lambda: is_listening(self.port) and is_listening(self.emulator_port))

    def spawn(self, name: str, command: list[str], extra: dict[str, str]) -> None:
        with (self.folder / f"{name}.log").open("wb") as log:
            env = environment.guarded(self.env | extra)
            process = subprocess.Popen(
                command,
                env=env,
                cwd=ROOT / "scripts",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)

    def stop(self) -> None:
        kill_all([process.pid for process in self.processes])
        for process in self.processes:
            process.wait()
        shutil.rmtree(self.folder / "tmp", ignore_errors=True)

    def __enter__(self) -> "Cloud":
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def client(self, service: str, region: str = "", env: dict[str, str] | None = None) -> Any:
        """Where it can, it goes past the relay, so that its calls are neither counted nor faulted."""
        keys, relayed = env or self.env, env or self.partition != "aws"
        return boto3.client(
            service,
            endpoint_url=self.endpoint if relayed else f"http://127.0.0.1:{self.emulator_port}",
            region_name=region or self.region,
            aws_access_key_id=keys["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=keys["AWS_SECRET_ACCESS_KEY"],
            aws_session_token=keys.get("AWS_SESSION_TOKEN"),
            config=Config(proxies={}, retries={"total_max_attempts": 2}, read_timeout=300, max_pool_connections=32),
        )

    def relay(self, **changes: Any) -> dict[str, Any]:
        with DIRECT.open(f"{self.endpoint}/_relay", json.dumps(changes).encode()) as answer:
            return dict(json.load(answer))

    @contextlib.contextmanager
    def faults(self, *faults: Fault) -> Iterator[None]:
        self.relay(faults=[dataclasses.asdict(fault) for fault in faults])
        try:
            yield
        finally:
            self.relay(faults=[])

    def calls(self) -> dict[str, int]:
        """The calls since this was last asked."""
        return dict(self.relay(reset_calls=True)["calls"])


class Moto(Cloud):
    """A second emulator, by other authors. It can't run our functions, so it serves the CLI alone."""

    def start_emulator(self) -> None:
        settings = {
            "MOTO_IAM_LOAD_MANAGED_POLICIES": "true",
            "S3_IGNORE_SUBDOMAIN_BUCKETNAME": "true",
            "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
        }
        self.spawn(
            "emulator", [sys.executable, "-m", "moto.server", "-H127.0.0.1", f"-p{self.emulator_port}"], settings
        )

    def start(self) -> None:
        super().start()
        config = json.dumps({"lambda": {"use_docker": False}}).encode()
        request = urllib.request.Request(
            f"{self.endpoint}/moto-api/config", config, {"Content-Type": "application/json"}
        )
        DIRECT.open(request).close()
