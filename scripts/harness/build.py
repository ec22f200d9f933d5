"""Builds the CLI and the functions' zips."""

import functools
import os
import platform
import shutil
import subprocess
import sys
import zipfile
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


def zip_for_this_machine(program: Path, package: Path) -> None:
    with zipfile.ZipFile(package, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(program, "bootstrap")


@functools.cache
def for_this_machine(profile: str = "debug") -> Path:
    """Returns a folder that holds the CLI, and under `zips` the functions, all linked to run here."""
    # With all targets, the dependencies have the features that the Rust tests give them, and are compiled only once.
    cargo(
        "build", "--locked", "--workspace", "--target", host(), "--release" if profile == "release" else "--all-targets"
    )
    folder = TARGET_DIR / host() / profile
    (folder / "zips").mkdir(exist_ok=True)
    with one_at_a_time("zips"):
        for name in FUNCTIONS:
            package = folder / "zips" / f"{name}-{HOST_ARCHITECTURE}.zip"
            if not package.exists() or package.stat().st_mtime < (folder / name).stat().st_mtime:
                zip_for_this_machine(folder / name, package)
    return folder


def package(architecture: str) -> None:
    """Zig links these against an old glibc, so that they start on Lambda wherever they were built."""
    flag = {"x86_64": "--x86-64", "arm64": "--arm64"}[architecture]
    staging = TARGET_DIR / "lambda"
    output = ["--output-format", "zip", "--lambda-dir", str(staging)]
    cargo("lambda", "build", "--locked", "--workspace", *output, "--release", "--disable-optimizations", flag)
    folder = ROOT / "terraform" / "dist"
    folder.mkdir(exist_ok=True)
    for name in FUNCTIONS:
        shutil.move(staging / name / "bootstrap.zip", folder / f"{name}-{architecture}.zip")
    print(f"The zips are in {folder.relative_to(ROOT)}.")


if __name__ == "__main__":
    package(sys.argv[1])
