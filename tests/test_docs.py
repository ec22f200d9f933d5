"""The manual names only what exists, and leaves out no command, key or kind."""

import functools
import json
import re

import pytest

from harness import environment, tools
from harness.deployment import tfwarden

PAGES = [tools.ROOT / "README.md", tools.ROOT / "CHANGELOG.md", *sorted((tools.ROOT / "docs").glob("*.md"))]
ENV = environment.isolated("http://127.0.0.1:9")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def source(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in tools.ROOT.glob(pattern))


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def spans(text):
    return [
        " ".join(span.split()) for span in re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL))
    ]


@functools.cache
def flags():
    """By command."""
    commands = re.findall(r"^  ([a-z]+) ", tfwarden(ENV, "--help").stdout, re.MULTILINE)
    return {name: set(re.findall(r"--[a-z-]+", tfwarden(ENV, name, "--help").stdout)) for name in commands}


def config_error(folder, document):
    (folder / "config").write_text(document if isinstance(document, str) else json.dumps(document))
    return tfwarden(ENV, "inspect", "-", "--config", folder / "config", stdin='{"version": 4}').stderr


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """By section. The error for an unknown key lists the known ones."""
    folder, unknown = tmp_path_factory.mktemp("docs"), {"?": 1}

    def expected(*documents):
        errors = (config_error(folder, document) for document in documents)
        error = next(error for error in errors if "unknown field `?`" in error)
        return set(re.findall(r"`(\w+)`", error.split("expected")[1]))

    return {
        name: expected({name: unknown}, {name: [unknown]}, {name: {"a/b": unknown}})
        if name != "providers"
        else expected({name: {"a/b": unknown}})
        for name in expected(unknown)
    }


def kinds():
    [variants] = re.findall(r"pub enum Kind \{(.*?)\}", source("crates/rules/src/finding/model.rs"), re.DOTALL)
    return {
        re.sub(r"(?<!^)([A-Z])", r"_\1", name).lower() for name in re.findall(r"^    (\w+),", variants, re.MULTILINE)
    }


@each_page
def test_every_command_and_flag_exists(page):
    text, every_flag = page.read_text(), set().union(*flags().values())
    lines = [line.split(" #")[0] for block in blocks(text, "sh") for line in block.splitlines()]
    for written in spans(text) + lines:
        for name, rest in re.findall(r"(?:^|[ (])tfwarden ([a-z]+)(.*?)(?: -- |&&|\||$)", written):
            assert name in flags() and set(re.findall(r"--[a-z-]+", rest)) <= flags()[name], written
        first = written.split(" ")[0]
        if first in flags() or first.startswith("--"):
            assert set(re.findall(r"--[a-z][a-z-]*", written.split("-- ")[0])) <= flags().get(first, every_flag), (
                written
            )
        for target in re.findall(r"(?:^|&& )make ([a-z-]+)", written):
            assert f"\n{target}:" in source("Makefile"), written


@each_page
def test_every_key_exists_and_each_example_of_a_configuration_loads(page, keys, tmp_path):
    text, module = page.read_text(), source("terraform/variables.tf")
    for example in blocks(text, "toml"):
        assert config_error(tmp_path, example) == ""
    for span in spans(text):
        if section := re.fullmatch(r"\[\[?(\w+)\]\]?", span):
            assert section[1] in keys, span
        elif (key := re.match(r"([a-z_]+)\.([a-z_]+)(?: =|$)", span)) and key[2] != "toml":
            if key[1] in keys:
                assert key[2] in keys[key[1]], span
            elif variable := re.search(rf'^variable "{key[1]}" \{{.*?^\}}', module, re.DOTALL | re.MULTILINE):
                assert re.search(rf"\b{key[2]} +=", variable[0]), span
    known = set().union(keys, *keys.values(), re.findall(r'(\w+)(?: +=|" \{)', module), ["source"])
    assert {name for example in blocks(text, "hcl") for name in re.findall(r"(\w+) +=", example)} <= known


@each_page
def test_every_kind_and_other_name_is_one_that_the_product_has(page):
    code = source("crates/*/src/**/*.rs", "crates/*/src/**/*.toml", "terraform/**/*.tf", "docs/alert.schema.json")
    words = {word.replace("_", "").lower() for word in re.findall(r"\w+", code)}
    names = {span for span in spans(page.read_text()) if re.fullmatch(r"[a-z]+(_[a-z]+)+", span)}
    terraforms_own = {"dynamodb_table", "use_lockfile", "random_id"}
    assert {name for name in names - terraforms_own if name.replace("_", "") not in words} == set()


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor


def test_no_command_key_or_kind_is_left_out(keys):
    assert flags().keys() <= set(spans(source("docs/commands.md")))
    named = {word for span in spans(source("docs/*.md")) for word in re.findall(r"\w+", span)}
    assert set().union(keys, *(names for section, names in keys.items() if section != "deployment")) <= named
    entries = set(re.findall(r"^### `([a-z_]+)`$", source("docs/runbook.md"), re.MULTILINE))
    assert entries == kinds() and len(entries) > 30
    assert all(len(tfwarden(ENV, "help", kind).stdout.split()) > 10 for kind in entries)
