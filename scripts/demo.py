"""One `terraform apply`, four real alerts and an `accept`. It exits non-zero if any is missing."""

import signal
import sys
import tempfile
import textwrap
from pathlib import Path

from harness import build, incidents, tools
from harness.cloud import Cloud, wait_for
from harness.deployment import Deployment, Json
from harness.progress import step


def show(staged: incidents.Incidents, finding: Json, text_queue: str) -> None:
    def look() -> str | None:
        return next((text for text in staged.deployment.drain(text_queue) if finding["id"] in text), None)

    print(f"\n    From SNS ({finding['kind']}):\n")
    print(textwrap.indent(wait_for("the readable alert", look), "    | ", lambda _: True))
    print(f"    Slack got: {staged.slack_message(finding)['text']}\n")


def main(folder: Path) -> None:
    with step("Installing Terraform and the AWS provider"):
        tools.program("terraform")
        tools.plugin_dir()
    with step("Building the functions"):
        build.for_this_machine()
    with Cloud(folder) as cloud:
        with step(f"Applying the module to the emulator at {cloud.endpoint}, with IAM enforced"):
            deployment = Deployment(cloud).apply(**incidents.VARIABLES)
            text_queue = deployment.subscribe(deployment.outputs["text_topic_arn"])
        staged = incidents.Incidents(deployment, folder)
        with step("Applying a small stack twice, with the new bucket as its backend"):
            staged.ordinary_work()
            print("    No alert.")
        for title, stage in [
            ("Incident 1: someone force-pushes an older state", staged.force_push),
            ("Incident 2: someone opens port 22 by hand (the scan runs every minute here)", staged.open_port_22),
            (
                "Incident 3: an apply is killed (the reaper warns on one run, and releases on the next)",
                staged.kill_an_apply,
            ),
            (
                "Incident 4: port 22 again, where a revert rule covers it, so it closes itself",
                staged.open_a_guarded_port,
            ),
        ]:
            with step(title):
                finding = stage()
            show(staged, finding, text_queue)
        with step("Incident 5: someone adds a tag that should stay, and tfwarden accept puts it in the code"):
            accepted = staged.accept_a_tag()
        print(textwrap.indent(accepted, "    | ", lambda _: True))
    print("All five incidents ended as they should, and everything is stopped.")


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="tfwarden-") as scratch:
            main(Path(scratch))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Everything is stopped.")
    except (RuntimeError, TimeoutError) as error:
        sys.exit(f"The demo failed: {error}")
