"""Checks the Terraform module, its examples, the shell scripts, the workflows and the imports between Rust files."""

import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import import_cycles
from harness import environment, tools

# Nothing here calls AWS, and nothing listens on this port.
ENV = environment.isolated("http://127.0.0.1:9")


def run(tool: str, *arguments: str, folder: Path = tools.ROOT) -> None:
    print(f"{tool} {arguments[0]} in {folder.name}\n", end="", flush=True)
    done = subprocess.run(
        [tools.program(tool), *arguments],
        cwd=folder,
        env=environment.guarded(ENV),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)


def validate(folder: Path) -> None:
    run("terraform", "init", "-backend=false", f"-plugin-dir={tools.launcher_dir()}", folder=folder)
    run("terraform", "validate", folder=folder)


def main() -> None:
    if cycles := list(import_cycles.cycles(tools.ROOT)):
        raise SystemExit("These files or folders import each other:\n" + "\n".join(cycles))
    for shared in ("contents.yaml", "write-calls.yaml"):
        if len({path.read_text() for path in tools.ROOT.glob(f"terraform/modules/*/{shared}")}) != 1:
            raise SystemExit(f"The modules' copies of {shared} differ.")
    run("shellcheck", ".ci/run", "scripts/pack-release.sh", "terraform/examples/ci/plan-changed.sh")
    workflows = [*tools.ROOT.glob(".github/workflows/*.yml"), *tools.ROOT.glob("terraform/examples/ci/*.yml")]
    workflows.remove(tools.ROOT / "terraform/examples/ci/gitlab-ci.yml")
    run("actionlint", *(str(path.relative_to(tools.ROOT)) for path in workflows))
    run("terraform", "fmt", "-check", "-diff", "-recursive", "terraform", "tests", "scripts")
    with tempfile.TemporaryDirectory() as scratch:
        module = Path(
            shutil.copytree(
                tools.ROOT / "terraform",
                Path(scratch) / "terraform",
                ignore=shutil.ignore_patterns("dist", ".terraform*"),
            )
        )
        run("tflint", "--recursive", folder=module)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(validate, [module, *sorted((module / "examples").iterdir())]))


if __name__ == "__main__":
    main()
