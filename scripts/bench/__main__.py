import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import build
from harness.cloud import Cloud
from harness.progress import step

from . import accepts, changed, cli, cold, deployed, estate, lost, report, repository, reverts
from .rig import Rig

BENCHES: dict[str, Callable[[Rig], None]] = {
    "states": cli.states,
    "drift": cli.drift,
    "small": cli.small,
    "plan": deployed.plan,
    "changed": changed.changed,
    "changed-large": functools.partial(changed.changed, teams=500),
    "small-plan": repository.small_plan,
    "nightly": repository.nightly,
    "since": repository.since,
    "edits": repository.edits,
    "mixes": changed.mixes,
    "latency": deployed.latency,
    "revert": deployed.revert,
    "harm": reverts.harm,
    "accept": accepts.round_trip,
    "accept-time": accepts.own_time,
    "adopt": lost.adopt,
    "report": report.report,
    "cold": cold.cold,
    "cost": deployed.cost,
    "queue": deployed.queue,
    "locks": cli.locks,
    "audit": estate.audit,
    "owner": estate.owner,
}

if __name__ == "__main__":
    chosen = [name for argument in sys.argv[1:] for name in argument.split(",")] or list(BENCHES)
    if unknown := set(chosen) - set(BENCHES):
        sys.exit(f"There is no benchmark called {unknown.pop()}. Choose from {', '.join(BENCHES)}.")
    build.for_this_machine("release")
    with tempfile.TemporaryDirectory(prefix="tfwarden-") as scratch, Cloud(Path(scratch)) as cloud:
        rig = Rig(cloud)
        for name in chosen:
            with step(name):
                BENCHES[name](rig)
    print("\n| Work | Measured | Goal |\n|---|---|---|", *rig.rows, sep="\n")
