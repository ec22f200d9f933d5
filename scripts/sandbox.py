"""`up` leaves the emulator running with the module applied, and `down` stops it."""

import json
import shlex
import shutil
import sys

from harness import environment
from harness.cloud import Cloud, descendants, kill_all
from harness.deployment import Deployment
from harness.progress import step
from harness.tools import ROOT

FOLDER = ROOT / ".sandbox"
PROCESSES = FOLDER / "processes.json"


def down() -> None:
    if PROCESSES.exists():
        started = {int(pid): command for pid, command in json.loads(PROCESSES.read_text()).items()}
        # After a restart, those ids may belong to something else.
        running = descendants(list(started))
        kill_all([pid for pid, command in started.items() if running.get(pid) == command])
    shutil.rmtree(FOLDER, ignore_errors=True)


def note_processes(cloud: Cloud) -> None:
    ours = [process.pid for process in cloud.processes]
    PROCESSES.write_text(json.dumps({pid: command for pid, command in descendants(ours).items() if pid in ours}))


def up() -> None:
    down()
    cloud = Cloud(FOLDER)
    try:
        cloud.start()
        note_processes(cloud)
        with step("Building the functions and applying the module"):
            deployment = Deployment(cloud).apply(
                cloudtrail={"enabled": True}, settings={"revert": [{"state": "self-healing/*"}]}
            )
        cloud.spawn("heartbeat", [sys.executable, "-m", "harness.trail", f"{deployment.name}-trail"], {})
        note_processes(cloud)
    except BaseException:
        cloud.stop()
        raise
    exports = environment.for_administrator(cloud.endpoint) | {
        "TFWARDEN_CONFIG": deployment.outputs["config_url"],
        "STATE_BUCKET": deployment.bucket,
        "LOCK_TABLE": deployment.outputs["lock_table"],
        "ALERT_QUEUE_URL": deployment.alert_queue,
    }
    lines = [
        "unset AWS_PROFILE AWS_SESSION_TOKEN http_proxy https_proxy no_proxy",
        *(f"export {name}={shlex.quote(value)}" for name, value in exports.items()),
    ]
    (FOLDER / "env").write_text("\n".join(lines) + "\n")
    print("The sandbox is up. Run `source .sandbox/env`, and `make sandbox-down` when you are done.")


if __name__ == "__main__":
    {"up": up, "down": down}[sys.argv[1]]()
