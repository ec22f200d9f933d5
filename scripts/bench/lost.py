"""A state that is gone."""

from harness import tools
from harness.stack import Stack

from .rig import Rig


def adopt(rig: Rig) -> None:
    code = (rig.fleet.folder / "main.tf").read_text()
    lost = Stack(rig.cloud, rig.cloud.folder / "lost/fleet").as_installed().write(code).init()
    plugins = ("--plugin-dir", tools.plugin_dir())
    with rig.distant():
        scan = rig.run(rig.cli, "drift", rig.fleet.state_file, *plugins, times=3)
        found = rig.run(rig.cli, "adopt", *plugins, cwd=lost.folder, times=3)
    if "Found 1000 resources to import" not in found.output:
        raise RuntimeError(found.output[-2000:])
    measured = f"{found.seconds:.1f} s against {scan.seconds:.1f} s: {found.seconds / scan.seconds:.2f} times"
    rig.row("`adopt` of 1,000 resources, beside a scan of them", measured, "2 times")
