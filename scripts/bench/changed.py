"""The benchmarks of `plan --changed`."""

import functools
import shlex
import shutil
from pathlib import Path

from harness.mixes import Mixes, mix, planned_changes
from harness.progress import step
from harness.stack import PROVIDER, Stack

from .rig import Rig

MIXES = 200
SIZES = {100: ("8x", "10x"), 500: ("8x; 1 s", "10x")}


def calls(teams: int, edited: int | None = None) -> str:
    """Every tenth team feeds the nine after it."""

    def call(number: int) -> str:
        upstream = f"upstream = module.t{number - number % 10}.topic" if number % 10 else ""
        days = "days = 60" if number == edited else ""
        return f'module "t{number}" {{\nsource = "./team"\nname = "of{teams}-{number}"\n{upstream}\n{days}\n}}\n'

    return PROVIDER + "".join(map(call, range(teams)))


def changed(rig: Rig, teams: int = 100) -> None:
    deployment, key, size = rig.deployment, f"teams-{teams}", f"{teams * 10:,} resources"
    stack = Stack(rig.cloud, rig.cloud.folder / key).as_installed().write(calls(teams))
    shutil.copytree(Path(__file__).parent / "team", stack.folder / "team")
    stack.init(**deployment.backend(key)).apply("-parallelism=64")
    run = functools.partial(rig.run, cwd=stack.folder, env=deployment.env)
    ours = (rig.cli, "plan", "--changed", "--max-age", "1h", "--", "-no-color")
    run(rig.cli, "record")
    run(rig.cli, "scan", deployment.url(key), "--wait")
    with rig.distant():
        idle = run(*ours, times=3)
    if "nothing has changed" not in idle.output:
        raise RuntimeError(idle.output[:2000])

    stack.write(calls(teams, edited=15))
    for number in (31, 52, 73):
        rig.cloud.client("logs").put_retention_policy(logGroupName=f"/of{teams}-{number}-web", retentionInDays=1)
    run(rig.cli, "scan", deployment.url(key), "--wait")
    with rig.distant():
        listing = run(rig.cli, "targets", "--changed", "--max-age", "1h", times=3)
        targets = [word for line in listing.output.splitlines() if "-target=" in line for word in shlex.split(line)]
        fast, by_hand = run(*ours, times=3), run("terraform", "plan", *targets, times=3)
        full = run("terraform", "plan", "-no-color")
    if planned_changes(fast.output) != planned_changes(full.output) or "5 to change" not in full.output:
        raise RuntimeError(f"the plans differ:\n{fast.output[-3000:]}")
    against = f"{fast.seconds:.1f} s against {full.seconds:.1f} s: {full.seconds / fast.seconds:.1f}x"
    rig.row(f"`plan --changed` of {size}", f"{against}; {listing.seconds:.2f} s is ours", SIZES[teams][0])
    beside = f"{by_hand.seconds:.1f} s: {fast.seconds / by_hand.seconds:.2f} times"
    rig.row("The same, beside its targets given by hand", beside, "1.15 times")
    rig.row(
        "The same, with nothing changed", f"{idle.seconds:.2f} s: {full.seconds / idle.seconds:.0f}x", SIZES[teams][1]
    )
    rig.forget(key)


def mixes(rig: Rig) -> None:
    estate = Mixes(rig.deployment, rig.cloud.folder / "edited", "edited")
    full = 0
    for seed in range(MIXES):
        with step(f"mix {seed + 1} of {MIXES}"):
            full += "full plan" in estate.compare(mix(seed))
    measured = f"All as in a full plan, which {full} of them needed"
    rig.row(f"{MIXES} mixes of edits, drift and deletions", measured, "All")
    rig.forget("edited")
