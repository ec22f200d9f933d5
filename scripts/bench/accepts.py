"""The round trip of `accept` over 300 seeded cases, and its own time on 1,000 resources."""

import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import tools
from harness.cloud import Cloud
from harness.deployment import tfwarden
from harness.progress import step
from harness.round_trip import Case, RoundTrip
from harness.stack import PROVIDER, REQUIRED, Stack

from .rig import Rig

TRIPS, SERVICES = 12, 25
GROUPS, DRIFTED = 1000, 10
GROUP = """
variable "name" {}
variable "days" {}
resource "aws_cloudwatch_log_group" "this" {
  name              = var.name
  retention_in_days = var.days
}
"""


def round_trip(rig: Rig) -> None:
    def hold(seed: int) -> list[Case]:
        folder = rig.cloud.folder / f"trip-{seed}"
        with step(f"repository {seed + 1} of {TRIPS}"), Cloud(folder) as cloud:
            return RoundTrip(cloud, folder / "repository", seed, SERVICES, "release").hold()

    with ThreadPoolExecutor(2) as pool:
        cases = [case for trip in pool.map(hold, range(TRIPS)) for case in trip]
    missed = Counter(case.edit for case in cases if not case.ends_with_an_empty_plan)
    measured = f"{len(cases) - missed.total()} end with an empty plan, and none changes prod's"
    misses = "".join(f"; {count} missed of {edit}" for edit, count in missed.items())
    rig.row(f"`accept` finds an edit of one input again, in {len(cases)} cases", measured + misses, "95%; none")


def own_time(rig: Rig) -> None:
    """A preview runs no Terraform, and reads only the resources that are named."""
    folder = rig.cloud.folder / "many-groups"
    (folder / "modules/group").mkdir(parents=True)
    (folder / "modules/group/main.tf").write_text(REQUIRED + GROUP)
    call = 'module "g{0}" {{\n  source = "../modules/group"\n  name   = "/many/{0}"\n  days   = local.days.g{0}\n}}\n'
    days = "".join(f"    g{n} = 7\n" for n in range(GROUPS))
    code = f"{PROVIDER}locals {{\n  days = {{\n{days}  }}\n}}\n" + "".join(call.format(n) for n in range(GROUPS))
    Stack(rig.cloud, folder / "prod").write(code)
    stack = Stack(rig.cloud, folder / "dev").write(code).init().apply("-parallelism=64")
    for n in range(DRIFTED):
        rig.cloud.client("logs").put_retention_policy(logGroupName=f"/many/{n}", retentionInDays=1)

    def seconds(calls: range) -> float:
        start = time.monotonic()
        flags = ["--code", stack.folder, "--plugin-dir", tools.plugin_dir()]
        addresses = [f"--address=module.g{n}" for n in calls]
        tfwarden(rig.cloud.env, "accept", stack.state_file, *flags, *addresses, profile="release")
        return time.monotonic() - start

    with_edits, without = (
        statistics.median(seconds(calls) for _ in range(3)) for calls in (range(DRIFTED), range(DRIFTED, 2 * DRIFTED))
    )
    measured = f"{with_edits:.2f} s, against {without:.2f} s with nothing to edit"
    rig.row(
        f"`accept` previews {DRIFTED} edits among {GROUPS:,} module calls, the provider's start included",
        measured,
        "1 s of ours",
    )
