"""Installs pinned programs from conda-forge into `.tools/`, each on first use."""

import asyncio
import contextlib
import fcntl
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"

PINS: dict[str, str] = {
    "terraform": "terraform==1.15.5",
    "terraform-1.5": "terraform==1.5.7",
    "tofu": "opentofu==1.11.5",
    "tflint": "tflint==0.62.1",
    "shellcheck": "shellcheck==0.10.0",
    "actionlint": "actionlint==1.7.12",
    "aws6": "terraform-provider-aws==6.46.0",
    "random": "terraform-provider-random==3.7.2",
    "terragrunt": "terragrunt==1.0.6",
    "kubernetes": "terraform-provider-kubernetes==3.1.0",
    "azurerm": "terraform-provider-azurerm==4.74.0",
    "google": "terraform-provider-google==7.33.0",
    "kube-apiserver": "kubernetes-server==1.34.3",
    "etcd": "etcd==3.4.16",
    "node": "nodejs==22.22.3",
    "aws": "awscli==2.36.47",
    "aws5": "terraform-provider-aws==5.100.0",
}


@contextlib.contextmanager
def one_at_a_time(work: str) -> Iterator[None]:
    """Test suites run side by side, and share what is installed and built."""
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{work}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def prefix(name: str) -> Path:
    """The folder that holds one pinned package."""
    spec = PINS[name]
    folder = TOOLS / name
    stamp = folder / ".pin"
    with one_at_a_time(name):
        if not (stamp.exists() and stamp.read_text() == spec):
            print(f"Installing {spec} into .tools/{name}", file=sys.stderr, flush=True)
            with one_at_a_time("cache"):
                subprocess.run([sys.executable, __file__, spec, folder], check=True)
            stamp.write_text(spec)
    return folder


async def _install(spec: str, folder: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    cache = TOOLS / "cache"
    records = await solve(
        ["conda-forge"], [spec], gateway=Gateway(cache_dir=cache), virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=folder, cache_dir=cache, show_progress=sys.stderr.isatty())


def program(name: str) -> Path:
    return prefix(name) / "bin" / name.removesuffix("-1.5")


def plugin_dir(name: str = "aws6") -> Path:
    """A provider's folder, laid out for `terraform init -plugin-dir`."""
    return prefix(name) / "plugins"


def launcher_dir(name: str = "aws6") -> Path:
    """The same, with a script that starts the provider in its place, and under OpenTofu's registry too.

    Every Terraform command hashes its providers, which for the 1.3 GB of AWS's takes longer than most commands do.
    """
    installed, folder = plugin_dir(name), TOOLS / "launchers" / PINS[name].replace("==", "-")
    with one_at_a_time(name):
        for binary in installed.glob("*/*/*/*/*/terraform-provider-*"):
            text = f'#!/bin/sh\nGOGC=400 exec {shlex.quote(str(binary))} "$@"\n'
            for registry in ("registry.terraform.io", "registry.opentofu.org"):
                script = folder.joinpath(registry, *binary.parts[-5:])
                if not script.exists() or script.read_text() != text:
                    script.parent.mkdir(parents=True, exist_ok=True)
                    script.write_text(text)
                    script.chmod(0o755)
    return folder


def from_npm(name: str, *packages: str) -> Path:
    """The `node_modules` folder that holds these pinned packages."""
    folder, node = TOOLS / name, program("node")
    stamp = folder / ".pin"
    with one_at_a_time(name):
        if not (stamp.exists() and stamp.read_text() == " ".join(packages)):
            install = ["install", "--prefix", str(folder), "--no-audit", "--no-fund", "--ignore-scripts", *packages]
            env = os.environ | {"PATH": f"{node.parent}:{os.environ['PATH']}"}
            subprocess.run([node.with_name("npm"), *install], env=env, check=True)
            stamp.write_text(" ".join(packages))
    return folder / "node_modules"


def azurite() -> list[str]:
    """The command that starts Azure's storage emulator."""
    return [str(program("node")), str(from_npm("azurite", "azurite@3.35.0") / ".bin/azurite-blob")]


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
    # The installer's threads can crash an interpreter that is shutting down, so it has a process that never does.
    os._exit(0)
