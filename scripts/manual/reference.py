"""The reference pages, made from the CLI's help, the configuration's types and the module."""

import re
from pathlib import Path

from harness import environment, tools
from harness.deployment import tfwarden

MADE = "`make docs` writes this page from {}, so edit that and not this page.\n"


def help_of(*command: str) -> str:
    text = tfwarden(environment.isolated("http://127.0.0.1:9"), *command, "-h").stdout
    return "\n".join(line.rstrip() for line in text.splitlines()) + "\n"


def commands() -> str:
    overview = help_of()
    page = f"# Commands\n\n{MADE.format('the help of the CLI')}\n```text\n{overview}```\n"
    for name in re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE):
        own = re.sub(r"Global options:\n(?:.+\n)+\n", "", help_of(name))
        page += f"\n## `{name}`\n\n```text\n{own}```\n"
    return page


def module() -> str:
    page = f"# The module\n\n{MADE.format('the variables and outputs of the module')}"
    for kind in ("variable", "output"):
        page += f"\n## {kind.capitalize()}s\n"
        source = (tools.ROOT / f"terraform/{kind}s.tf").read_text()
        for name, body in re.findall(rf'^{kind} "(\w+)" \{{\n(.*?)^\}}', source, re.DOTALL | re.MULTILINE):
            [description] = re.findall(r'^  description += "(.*)"', body, re.MULTILINE)
            page += f"\n### `{name}`\n\n{description}\n"
            if kind == "variable":
                declared = re.sub(
                    r"^  (description|nullable).*\n", "", body.split("\n  validation {")[0], flags=re.MULTILINE
                )
                page += f"\n```text\n{re.sub(r'(?m)^  ', '', declared)}```\n"
    return page


FIELD = re.compile(r"((?:    (?:///|#\[).*\n)*)    pub (\w+): (.*),\n")


def settings() -> str:
    source = "".join((tools.ROOT / f"crates/rules/src/config/{name}.rs").read_text() for name in ("document", "routes"))
    structs = dict(re.findall(r"^pub struct (\w+) \{\n(.*?)^\}", source, re.DOTALL | re.MULTILINE))
    page = f"# Settings\n\n{MADE.format('the types of the configuration')}"
    page += "[Configuration](configuration.md) says where these go.\n"
    for _, section, declared in FIELD.findall(structs["Config"]):
        if section == "deployment":
            continue
        title = {"Vec": f"[[{section}]]", "BTreeMap": f'[{section}."NAMESPACE/NAME"]'}.get(declared.split("<")[0])
        page += f"\n## `{title or f'[{section}]'}`\n\n| Key | What it sets |\n|---|---|\n"
        for above, name, _ in FIELD.findall(structs[re.findall(r"\w+", declared)[-1]]):
            if "serde(skip)" not in above:
                [key, *_] = [*re.findall(r'rename = "(\w+)"', above), name]
                page += f"| `{key}` | {' '.join(re.findall(r'/// (.*)', above))} |\n"
    return page


def pages() -> dict[Path, str]:
    return {tools.ROOT / f"docs/{make.__name__}.md": make() for make in (commands, settings, module)}
