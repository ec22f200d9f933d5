"""Checks a folder of public states: each gives the addresses in its addresses.json, or says what it is instead."""

import json
import sys
from pathlib import Path

from harness import environment
from harness.deployment import tfwarden


def problem(path: Path, expected: list[str] | None) -> str | None:
    done = tfwarden(environment.isolated("http://127.0.0.1:9"), "inspect", path, "--format", "json")
    if expected is not None:
        actual = json.loads(done.stdout).get("addresses") if done.returncode == 0 else done.stderr
        return None if actual == expected else f"expected {expected}, got {actual}"
    explained = (
        done.stderr.count("\n") == 1
        if done.returncode == 1
        else done.returncode in (0, 3) and "type" in json.loads(done.stdout)
    )
    return None if explained else f"no explanation: {done.stderr}"


def main(folder: Path) -> None:
    addresses = json.loads((folder / "addresses.json").read_text())
    paths = sorted(folder.glob("*.tfstate"))
    problems = [f"{path.name}: {text}" for path in paths if (text := problem(path, addresses.get(path.name)))]
    if problems or not paths:
        raise SystemExit("\n".join(problems) or f"{folder} holds no states")
    print(f"{len(paths)} public states: {len(addresses)} give their addresses, and the rest say what they are.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
