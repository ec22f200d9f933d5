"""Finds Rust files or folders of one crate that import each other, directly or through others."""

import graphlib
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

Module = tuple[str, ...]
Graph = dict[Module, set[Module]]

USE = re.compile(r"\b(pub(?:\([a-z]+\))? )?use ([^;]+);")
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def expanded(tree: str) -> Iterator[str]:
    """Each path in `a::{b, c::{d, e}}`."""
    group = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if not group:
        yield from (path.split(" as ")[0].strip().removesuffix("::self") for path in tree.split(",") if path.strip())
        return
    paths = ",".join(group[1] + part.strip() for part in group[2].split(",") if part.strip())
    yield from expanded(tree[: group.start()] + paths + tree[group.end() :])


class Crate:
    def __init__(self, source: Path) -> None:
        self.texts: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            code = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]")[0])
            self.texts[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = code

    def defining(self, module: Module, path: str) -> Module | None:
        """The file that defines what `path` names in `module`, through any re-exports. `None` for another crate."""
        names = path.split("::")
        if names[0] not in ("crate", "super") and (*module, names[0]) not in self.texts:
            return None
        for name in names:
            if name in ("crate", "super"):
                module = () if name == "crate" else module[:-1]
            elif (*module, name) in self.texts:
                module = (*module, name)
            else:
                exported = (one for public, tree in USE.findall(self.texts[module]) if public for one in expanded(tree))
                source = next((one for one in exported if one.endswith(f"::{name}")), None)
                return self.defining(module, source) if source else module
        return module

    def imports(self, module: Module) -> set[Module]:
        text = self.texts[module]
        paths = [path for _, tree in USE.findall(text) for path in expanded(tree)] + INLINE_PATH.findall(
            USE.sub("", text)
        )
        return {found for path in paths if (found := self.defining(module, path)) is not None and found != module}


def by_folder(imports: Graph) -> Graph:
    """Each import as one between the two entries of the deepest folder that holds both files.

    A folder's own `mod.rs` is no such entry, so the check of files covers it.
    """
    folders: Graph = {}
    for module, imported in imports.items():
        for other in imported:
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(module, other, strict=False))))
            if shared < min(len(module), len(other)):
                folders.setdefault(module[: shared + 1], set()).add(other[: shared + 1])
    return folders


def cycles(root: Path) -> Iterator[str]:
    for source in sorted([*root.glob("crates/*/src"), *root.glob("functions/*/src")]):
        crate = Crate(source)
        files = {module: crate.imports(module) for module in crate.texts}
        for graph in (files, by_folder(files)):
            try:
                graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                names = ("::".join(module) or "crate" for module in error.args[1])
                yield f"{source.relative_to(root)}: {' <- '.join(names)}"
