"""Plain reverts on 200 seeded estates, each checked for harm and then taken back."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness.cloud import Cloud
from harness.progress import step
from harness.revert_trial import Trial

from .rig import Rig

TRIALS, ESTATES_IN_A_TRIAL = 20, 10


def harm(rig: Rig) -> None:
    def hold(number: int) -> Counter[str]:
        folder, first = rig.cloud.folder / f"trial-{number}", number * ESTATES_IN_A_TRIAL
        with step(f"trial {number + 1} of {TRIALS}"), Cloud(folder) as cloud:
            return Trial(cloud, folder, number, range(first, first + ESTATES_IN_A_TRIAL), "release").hold()

    with ThreadPoolExecutor(2) as pool:
        counts: Counter[str] = sum(pool.map(hold, range(TRIALS)), Counter())
    measured = "; ".join(f"{count} {what}" for what, count in counts.items())
    rig.row(
        f"Plain reverts on {TRIALS * ESTATES_IN_A_TRIAL} estates", f"No harm, and all put back; {measured}", "No harm"
    )
