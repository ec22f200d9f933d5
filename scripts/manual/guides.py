"""The `console` blocks of the guides. A comment before one names what must happen to the team first."""

import re
from collections.abc import Callable

from harness import tools

from .acme import FINDING_ID, UUID, Acme

# Each goes on from where the last one left the team.
PAGES = [tools.ROOT / name for name in ("docs/first-hour.md", "README.md", "docs/backlog.md", "docs/runbook.md")]
BLOCK = re.compile(r"(<!-- first: (\w+) -->\n)?```console\n(.*?)```", re.DOTALL)
VARYING = [
    UUID,
    FINDING_ID,
    r"\b(?:sg|vpc)-[0-9a-f]+",
    r"\b\d{8}-\d{6}-[0-9a-f]+",
    r"(?<=--item )[0-9a-f]+",
    r"(?<=serial )\d+",
    r"\d{4}-\d\d-\d\d(?:T[\d:.]+Z)?",
    r"\b(?:\d+m )?\d+[sm]\b",
]


def with_todays_output(acme: Acme, page: str, after_staging: Callable[[str], None] = lambda _: None) -> str:
    """Runs every command. Only what tfwarden prints is shown."""

    def run(block: re.Match[str]) -> str:
        if block[2]:
            getattr(acme, block[2])()
            after_staging(block[2])
        shown = ""
        for written in re.findall(r"^\$ (.*)", block[3], re.MULTILINE):
            command = acme.with_real_ids(written)
            output = acme.shell(command)
            shown += f"$ {command}\n" + (output.rstrip() + "\n" if "tfwarden" in command and output else "")
        return f"{block[1] or ''}```console\n{shown}```"

    return BLOCK.sub(run, page)


def comparable(page: str) -> list[str]:
    """Without the ids and times that differ from run to run."""
    return [" ".join(re.sub("|".join(VARYING), "…", line).split()) for line in page.splitlines()]
