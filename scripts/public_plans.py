"""Reviews a folder of plans that were made against AWS: what its expected.json calls noise must raise no warning,
and what it calls a change must raise something."""

import json
import sys
from collections import Counter
from pathlib import Path

from harness import environment, tools
from harness.deployment import tfwarden


def main(folder: Path) -> None:
    problems: list[str] = []
    counts: Counter[str] = Counter()
    for name, entries in json.loads((folder / "expected.json").read_text())["plans"].items():
        env = environment.isolated("http://127.0.0.1:9")
        done = tfwarden(env, "review", folder / name, "--plugin-dir", tools.plugin_dir(), "--format", "json")
        findings = json.loads(done.stdout)["findings"]
        for address, entry in entries.items():
            own = [finding for finding in findings if finding["address"] == address]
            counts[entry["label"]] += 1
            if entry["label"] == "noise" and any(finding["severity"] != "info" for finding in own):
                problems.append(f"{name}: a false alarm for {address}")
            if entry["label"] == "change" and not own:
                problems.append(f"{name}: {address} was missed")
        changes = [json.dumps(change) for finding in findings for change in finding["changes"]]
        counts["shown"] += len(changes)
        counts["masked"] += sum("(sensitive)" in change for change in changes)
    if problems or not counts["noise"]:
        raise SystemExit("\n".join(problems) or f"{folder} holds no plans")
    print(
        f"The public plans: no alarm for {counts['noise']} entries of noise, and a finding for each of "
        f"{counts['change']} changes. {counts['masked']} of {counts['shown']} differences have a part masked."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
