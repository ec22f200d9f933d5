"""The benchmarks of a whole repository."""

import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import tools
from harness.code_edits import judge
from harness.stack import PROVIDER, Stack

from .rig import Rig

TEAM = Path(__file__).parent / "team"
ESTATES = {"web": 'name = "edited"', "platform": "step = 1"}
EDITS_EACH = 100


def calls(name: str) -> str:
    """Five calls of ten resources."""
    return "".join(f'module "t{n}" {{\nsource = "../../team"\nname = "{name}-{n}"\n}}\n' for n in range(5))


def nightly(rig: Rig) -> None:
    top = rig.cloud.folder / "nightly"
    shutil.copytree(TEAM, top / "team")
    rig.cloud.client("s3").create_bucket(Bucket="nightly")

    def applied(number: int) -> Stack:
        stack = Stack(rig.cloud, top / f"live/e{number}").as_installed().write(PROVIDER + calls(f"nightly{number}"))
        return stack.init(bucket="nightly", key=f"e{number}").apply("-parallelism=64")

    with ThreadPoolExecutor(2) as pool:
        stacks = list(pool.map(applied, range(20)))
    with rig.distant():
        ours = rig.run(rig.cli, "drift", "--code", top, times=3)
        plans = sum(rig.run("terraform", "plan", cwd=stack.folder).seconds for stack in stacks)
    if "Nothing found. 1000 checked" not in ours.output:
        raise RuntimeError(ours.output[:2000])
    measured = f"{ours.seconds:.1f} s against {plans:.0f} s: {plans / ours.seconds:.1f}x"
    rig.row("`drift --code` on 20 environments of 50, against their 20 plans", measured, "20x")


def small_plan(rig: Rig) -> None:
    deployment, top = rig.deployment, rig.cloud.folder / "small-plan"
    shutil.copytree(TEAM, top / "team")
    stack = Stack(rig.cloud, top / "live/small").as_installed().write(PROVIDER + calls("small-plan"))
    stack.init(**deployment.backend("small-plan")).apply("-parallelism=64")
    rig.run(rig.cli, "scan", deployment.url("small-plan"), "--wait", env=deployment.env)
    with rig.distant():
        ours = rig.run(rig.cli, "plan", times=3, cwd=stack.folder, env=deployment.env)
        full = rig.run("terraform", "plan", times=3, cwd=stack.folder)
    if "skipped 50 of 50" not in ours.output:
        raise RuntimeError(ours.output[-2000:])
    measured = f"{ours.seconds:.1f} s against {full.seconds:.1f} s: {full.seconds / ours.seconds:.1f}x"
    rig.row("`plan` of 50 resources after a scan, against `terraform plan`", measured, "2.5x")
    rig.forget("small-plan")


def since(rig: Rig) -> None:
    top = rig.cloud.folder / "since"
    shutil.copytree(TEAM, top / "team")
    rig.cloud.client("s3").create_bucket(Bucket="since")
    for number in range(500):
        backend = f'terraform {{\nbackend "s3" {{\nbucket = "since"\nkey = "e{number}"\n}}\n}}\n'
        Stack(rig.cloud, top / f"live/e{number}").write(PROVIDER + backend + calls(f"e{number}"))
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=all"]):
        subprocess.run(["git", *identity, *arguments], cwd=top, check=True, capture_output=True)
    (top / "team/more.tf").write_text("")
    with rig.distant():
        run = rig.run(rig.cli, "roots", "--since", "HEAD", cwd=top, times=3)
    if "bears on 500 of" not in run.output:
        raise RuntimeError(run.output[-2000:])
    rig.row("`roots --since` among 500 environments of 50 resources", f"{run.seconds:.2f} s", "2 s")


def edits(rig: Rig) -> None:
    for name, variables in ESTATES.items():
        folder = shutil.copytree(tools.ROOT / "tests/estates" / name, rig.cloud.folder / f"edits-{name}")
        (folder / "terraform.tfvars").write_text(variables)
        with zipfile.ZipFile(folder / "code.zip", "w") as code:
            code.writestr("main.py", "def handle(event, context): pass")
        tally = judge(Stack(rig.cloud, folder).init().apply("-parallelism=40"), range(EDITS_EACH), "release")
        missed = f"{len(tally.not_evaluated)} not evaluated, {len(tally.called_clean)} called clean"
        extra = f"{tally.only_after_refresh} that only a refreshing plan shows, {len(tally.false_alarms)} false"
        measured = f"{tally.found} changes found, {missed}; {extra}"
        rig.row(f"`drift --code` on {tally.edits} seeded edits to the {name} estate", measured, "95%; 0 clean; 0 false")
