"""Seeded edits to applied code. `terraform plan -refresh=false` judges what `drift --code` says of each."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from . import tools
from .deployment import tfwarden
from .stack import Stack

# Each is a pattern, and what a match becomes.
EDITS: list[tuple[str, Callable[[re.Match[str]], str]]] = [
    (r"(?<== )\d+$", lambda found: str(int(found[0]) + 1)),
    (r"(?<== )(true|false)\b", lambda found: "true" if found[0] == "false" else "false"),
    (r'(?<== ")[^"$\n]+(?=")', lambda found: found[0] + "x"),
    (r'(?<=\[")[^"$\n]+(?=")', lambda found: found[0][:-1]),
    (r"^ +\w+ += [^{[(<\n]+\n", lambda _: ""),
    (r"^  \w+ \{\n(    .*\n|\n)*?  \}\n", lambda _: ""),
    (r"^resource .*\{\n(  .*\n|\n)*?\}\n", lambda _: ""),
    (r'^resource "\w+" "\w+', lambda found: found[0] + "_renamed"),
    (r"^resource .*\{\n", lambda found: found[0] + '  tags = { added = "yes" }\n'),
    (r"^resource .*\{\n", lambda found: found[0] + "  count = 1\n"),
    (r'(?<== )"[^"$\n]+"$', lambda found: f'join("", [{found[0]}])'),
]


@dataclass
class Tally:
    """In addresses, except for `edits` and `without_effect`."""

    edits: int = 0
    without_effect: int = 0
    found: int = 0
    not_evaluated: list[str] = field(default_factory=list)
    called_clean: list[str] = field(default_factory=list)
    only_after_refresh: int = 0
    false_alarms: list[str] = field(default_factory=list)


def planned(stack: Stack, refresh: bool = False) -> set[str] | None:
    """What a plan changes. `None` if it fails."""
    done = stack.attempt("plan", f"-refresh={str(refresh).lower()}", "-lock=false", "-json")
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    changes = [one["change"] for one in messages if one["type"] == "planned_change"]
    outputs = [one["outputs"] for one in messages if one["type"] == "outputs"]
    addresses = {change["resource"]["addr"] for change in changes if change["action"] != "read"}
    addresses |= {f"output.{name}" for each in outputs for name, one in each.items() if one["action"] != "noop"}
    return None if done.returncode else addresses


def reported(stack: Stack, profile: str = "debug") -> tuple[set[str], set[str]]:
    """The addresses whose code is said to be unapplied, and those that could not be evaluated."""
    arguments = ["drift", "--code", stack.folder, "--plugin-dir", tools.plugin_dir(), "--format", "json"]
    done = tfwarden(stack.cloud.env, *arguments, profile=profile)
    findings = json.loads(done.stdout or done.stderr)["findings"]
    unapplied = {one["address"] for one in findings if one["kind"] == "code_unapplied"}
    return unapplied, {
        address for one in findings if one.get("cause") == "not_evaluated" for address in one["addresses"]
    }


def judge(stack: Stack, seeds: range, profile: str = "debug") -> Tally:
    """An edit that makes the plan fail is left out."""
    tally = Tally()
    for seed in seeds:
        dice = random.Random(seed)
        file = dice.choice([one for one in sorted(stack.folder.glob("*.tf")) if "resource " in one.read_text()])
        text = file.read_text()
        pattern, edited = dice.choice([one for one in EDITS if re.search(one[0], text, re.M)])
        place = dice.choice(list(re.finditer(pattern, text, re.M)))
        file.write_text(text[: place.start()] + edited(place) + text[place.end() :])
        try:
            if (expected := planned(stack)) is None:
                continue
            unapplied, not_evaluated = reported(stack, profile)
            # The provider sees that the last default tag has left the code only when it refreshes.
            extra = unapplied - expected
            confirmed = extra and extra & (planned(stack, refresh=True) or set())
        finally:
            file.write_text(text)
        tally.edits += 1
        tally.without_effect += not expected
        tally.found += len(expected & unapplied)
        tally.not_evaluated += [f"{seed}: {one}" for one in (expected - unapplied) & not_evaluated]
        tally.called_clean += [f"{seed}: {one}" for one in expected - unapplied - not_evaluated]
        tally.only_after_refresh += len(confirmed)
        tally.false_alarms += [f"{seed}: {one}" for one in extra - confirmed]
    return tally
