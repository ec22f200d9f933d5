"""Builds the CLI and the functions' zips."""

import functools
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from .tools import ROOT, one_at_a_time

ALWAYS_DEPLOYED = ("state-check", "drift-scan", "lock-reaper", "notify")
FUNCTIONS = (*ALWAYS_DEPLOYED, "drift-revert", "drill")
HOST_ARCHITECTURE = "arm64" if platform.machine() in ("aarch64", "arm64") else "x86_64"
TARGET_DIR = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")


@functools.cache
def host() -> str:
    """cargo-lambda always names a target, so every build does, and they all share their artefacts."""
    return subprocess.run(["rustc", "--print", "host-tuple"], capture_output=True, text=True, check=True).stdout.strip()


def cargo(*arguments: str) -> None:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "CARGO_ZIGBUILD_PYTHON_PATH": sys.executable}
    subprocess.run(["cargo", *arguments], cwd=ROOT, env=env, check=True)


def zips(into: Path, architecture: str, *flags: str) -> Path:
    staging = TARGET_DIR / "lambda"
    cargo("lambda", "build", "--locked", "--workspace", "--output-format", "zip", "--lambda-dir", str(staging), *flags)
    into.mkdir(parents=True, exist_ok=True)
    for name in FUNCTIONS:
        shutil.move(staging / name / "bootstrap.zip", into / f"{name}-{architecture}.zip")
    return into


@functools.cache
def for_this_machine(profile: str = "debug") -> Path:
    """Returns a folder that holds the CLI, and under `zips` the functions, all linked to run here."""
    flags = ["--target", host(), *(["--release"] if profile == "release" else [])]
    cargo("build", "--locked", "--workspace", *flags)
    folder = TARGET_DIR / host() / profile
    built = [folder / "zips" / f"{name}-{HOST_ARCHITECTURE}.zip" for name in FUNCTIONS]
    with one_at_a_time("zips"):
        newest = max((folder / name).stat().st_mtime for name in FUNCTIONS)
        if not all(path.exists() and path.stat().st_mtime >= newest for path in built):
            zips(folder / "zips", HOST_ARCHITECTURE, "--compiler", "cargo", "--disable-optimizations", *flags)
    return folder


def package(architecture: str) -> None:
    """Zig links these against an old glibc, so that they start on Lambda wherever they were built."""
    flag = {"x86_64": "--x86-64", "arm64": "--arm64"}[architecture]
    folder = zips(ROOT / "terraform" / "dist", architecture, "--release", "--disable-optimizations", flag)
    print(f"The zips are in {folder.relative_to(ROOT)}.")


if __name__ == "__main__":
    package(sys.argv[1])
