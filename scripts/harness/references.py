"""Holds the references that tfwarden finds in code to `terraform graph`, and to those that a plan lists."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import build, environment
from .stack import Stack

NO_BLOCK = ("each", "count", "self", "path", "terraform")


@dataclass(frozen=True)
class Reference:
    user: str
    used: str


def block_named_by(reference: str) -> str | None:
    """`None` for what is no block. A plan lists a module beside each of its outputs, and only the outputs count."""
    names = re.sub(r"\[[^]]*]", "", reference).split(".")
    if names[0] == "module":
        return f"module.{names[1]}.output.{names[2]}" if len(names) > 2 else None
    return None if names[0] in NO_BLOCK else ".".join(names[: 3 if names[0] in ("data", "ephemeral") else 2])


def listed_in(expressions: Any) -> Iterator[str]:
    if isinstance(expressions, dict):
        yield from expressions.get("references", []) if isinstance(expressions.get("references"), list) else []
        for name, inner in expressions.items():
            yield from listed_in(inner) if name != "constant_value" else []
    elif isinstance(expressions, list):
        for inner in expressions:
            yield from listed_in(inner)


def in_the_plan(module: dict[str, Any], prefix: str = "") -> Iterator[Reference]:
    blocks = {resource["address"]: resource for resource in module.get("resources", [])}
    blocks |= {f"output.{name}": output for name, output in module.get("outputs", {}).items()}
    for name, call in module.get("module_calls", {}).items():
        blocks |= {f"module.{name}.var.{variable}": given for variable, given in call.get("expressions", {}).items()}
        blocks[f"module.{name}"] = [call.get("count_expression"), call.get("for_each_expression")]
        yield from in_the_plan(call["module"], f"{prefix}module.{name}.")
    for address, block in blocks.items():
        for used in filter(None, map(block_named_by, listed_in(block))):
            yield Reference(prefix + address, prefix + used)


def in_the_graph(stack: Stack) -> list[Reference]:
    return [Reference(*edge) for edge in re.findall(r'"(.+)" -> "(.+)";', stack.run("graph"))]


def missed(stack: Stack, *plan_flags: str) -> tuple[int, set[Reference]]:
    """How many references Terraform knows of, and those that tfwarden's graph does not follow."""
    example = build.for_this_machine() / "examples/references"
    printed = subprocess.check_output([example], cwd=stack.folder, env=environment.guarded(stack.env))
    uses: dict[str, list[str]] = json.loads(printed)

    def is_followed(reference: Reference) -> bool:
        reached: set[str] = set()
        pending = [reference.user]
        while pending and reference.used not in reached:
            new = set(uses.get(pending.pop(), [])) - reached
            reached |= new
            pending += new
        return reference.used in reached

    stack.run("plan", "-refresh=false", "-lock=false", "-out=references", *plan_flags)
    configuration = json.loads(stack.run("show", "-json", "references"))["configuration"]["root_module"]
    known = {*in_the_plan(configuration), *in_the_graph(stack)}
    return len(known), {reference for reference in known if not is_followed(reference)}
