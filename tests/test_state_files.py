"""Terraform is the judge of a state file: real states are damaged at random, and both it and `check` are asked.

MUTATIONS and SEED in the environment make a longer or another run. The tool's answers are kept in `.tools/`,
so it is asked again only about a new file, or in a new version.
"""

import hashlib
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import tools
from harness.deployment import tfwarden
from harness.stack import Stack

CODE = """
resource "random_id" "one" { byte_length = 2 }
resource "terraform_data" "named" {
  for_each = toset(["a", "b.c"])
  input    = { open = random_id.one.hex, secret = sensitive(["x"]) }
  lifecycle {
    create_before_destroy = true
    postcondition {
      condition     = self.id != ""
      error_message = "No id."
    }
  }
}
module "child" {
  source = "./child"
  count  = 1
  value  = terraform_data.named["a"].id
}
output "mixed" { value = { n = 1.5, on = true, list = tolist(["a"]), map = tomap({ k = 1 }), tuple = [null, "x"] } }
output "secret" {
  value     = "s"
  sensitive = true
  precondition {
    condition     = random_id.one.hex != ""
    error_message = "No id."
  }
}
"""
CHILD = 'variable "value" {}\nresource "terraform_data" "inner" {\n  count = 1\n  input = var.value\n}\n'
SECOND = 'resource "random_id" "two" { byte_length = 2 }'
ANY = [None, True, 0, -1, 1.5, 2**64, "", "x", "true", "1", [], ["x"], [[]], [1], [{}], {}, {"x": 1}]
ADDRESSES = ["a", "a.b", "a.b[0]", "a.b.c", "data.a.b", "data.a", "1a.b", "module.a", "module.a.b.c", "var.a", "a. b"]
TEXTS = {
    "terraform_version": [
        "1.x",
        "v1.2",
        "1",
        "1.2.3-rc.1+b",
        "1.2.3beta",
        "1.2.3-",
        "1..2",
        " 1.2.3",
        "1.2.3.4",
        "1.2+",
    ],
    "module": [
        "a",
        "module",
        "module.a[",
        'module.a["k"]',
        "module.a[-1]",
        "module.a.b",
        "module.a.module.b",
        "module.1",
    ],
    "mode": ["Managed", "ephemeral", "data"],
    "provider": ["provider.random", "provider", "random", 'provider["a/b/c/d"]', 'provider["a_b/c"]', 'provider[""]'],
    "deposed": ["1", "abcdefgh", "123456789"],
    "status": ["tainted", "ready"],
    "private": ["bnVsbA==", "bnVsbA", "not base64!", "bnVs\nbA=="],
    "type": ["string", "number", "bool", "dynamic", "list", ["list", "string"], ["map"], ["object", {}], "index"],
    "dependencies": [[one] for one in ADDRESSES],
    "config_addr": ADDRESSES,
    "object_addr": ADDRESSES,
    "object_kind": ["resource", "output", "check", "var", "later"],
}
ABSENT = {
    "instances": ["deposed", "status", "private", "index_key", "attributes_flat", "dependencies"],
    "resources": ["each"],
}
# Whether a plan can go on with these depends on the provider or the code, and not on the file alone.
NOT_THE_FILES_FAULT = {"type", "mode", "name", "module", "provider", "schema_version", "attributes", "attributes_flat"}


class Pairs(list):
    """An object in which a name can repeat."""


def written(value):
    if isinstance(value, Pairs):
        return "{" + ", ".join(f"{json.dumps(name)}: {written(inner)}" for name, inner in value) + "}"
    return "[" + ", ".join(map(written, value)) + "]" if isinstance(value, list) else json.dumps(value)


def objects(value, name=""):
    """Every object of the format itself, with the name that it stands under. Attributes are the provider's."""
    if isinstance(value, Pairs):
        yield name, value
        yield from (one for key, inner in value if key != "attributes" for one in objects(inner, key))
    elif isinstance(value, list):
        yield from (one for inner in value for one in objects(inner, name))


def mutated(text, dice):
    """Returns the bytes, and the field that was changed."""
    kind = dice.choices(["drop", "retype", "respell", "repeat", "case", "twice", "bytes"], [3, 8, 8, 2, 1, 1, 2])[0]
    if kind == "bytes":
        at, raw = dice.randrange(len(text)), text.encode()
        saved = [text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le")]
        odd = [raw.replace(b'"s"', inside) for inside in (b'"\xff"', rb'"\ud800"', b'"\t"')]
        return dice.choice([raw[:at] or b" ", raw + b"x", raw + raw, raw.replace(b"\n", b"\r\n"), *saved, *odd]), ""
    state = json.loads(text, object_pairs_hook=Pairs)
    places = [(pairs, key) for name, pairs in objects(state) for key in [*dict(pairs), *ABSENT.get(name, [])]]
    wanted = {"respell": TEXTS, "twice": ("resources", "instances")}.get(kind)
    key = dice.choice(sorted({key for _, key in places if wanted is None or key in wanted}))
    pairs = dice.choice([pairs for pairs, name in places if name == key])
    old = dict(pairs).get(key)
    if kind != "repeat":
        pairs[:] = [pair for pair in pairs if pair[0] != key]
    new = {"respell": dice.choice(TEXTS.get(key, ANY)), "case": old}.get(kind, dice.choice(ANY))
    if kind == "repeat":
        pairs.insert(0, (key, new))
    elif kind != "drop":
        pairs.append((key.upper() if kind == "case" else key, old + old[:1] if kind == "twice" else new))
    return written(state).encode(), key


class Judge:
    def __init__(self, cloud, folder, tool):
        (folder / "child").mkdir()
        (folder / "child/main.tf").write_text(CHILD)
        self.stack = Stack(cloud, folder, tool, "random").write(CODE).init()
        self.kept = tools.TOOLS / "answers" / digest(tools.PINS[tool], tools.PINS["random"], CODE, CHILD, SECOND)
        self.kept.mkdir(parents=True, exist_ok=True)
        # Under Terraform's registry alone, Terraform would be the judge.
        self.text = self.once("state", lambda: self.stack.apply().write(CODE + SECOND).apply().state_file.read_text())
        self.stack.write(CODE + SECOND).state_file.write_text(self.text)

    def once(self, name, ask):
        if not (self.kept / name).exists():
            (self.kept / f"{name}.new").write_text(json.dumps(ask()))
            (self.kept / f"{name}.new").replace(self.kept / name)
        return json.loads((self.kept / name).read_text())

    def attempt(self, path, *arguments):
        def ask():
            done = self.stack.attempt(*arguments, f"-state={path}")
            return {"refused": done.returncode != 0, "out": done.stdout, "error": done.stderr[:300]}

        return self.once(digest(path.name, path.read_bytes(), arguments), ask)


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@pytest.mark.parametrize("tool", ["terraform", "tofu"])
def test_what_the_tool_refuses_is_corrupt_and_nothing_else_is(cloud, tmp_path, tool):
    judge = Judge(cloud, tmp_path, tool)

    def ask(number):
        path = tmp_path / f"{number}.tfstate"
        data, field = mutated(judge.text, random.Random(f"{os.environ.get('SEED', 1)} {number}"))
        path.write_bytes(data)
        listed = judge.attempt(path, "state", "list")
        check = tfwarden(cloud.env, "check", judge.stack.state_file, path, "--format", "json")
        found = {one["kind"]: one["message"] for one in json.loads(check.stdout)["findings"]}
        if listed["refused"]:
            is_right = "state_corrupt" in found or (field == "version" and check.returncode == 3)
        elif "state_corrupt" in found:
            is_right = judge.attempt(path, "plan", "-lock=false")["refused"]
        else:
            ours = json.loads(tfwarden(cloud.env, "inspect", path, "--format", "json").stdout).get("addresses")
            needs_plan = field.startswith(("identity", "sensitive", "private", "index_key")) or number % 10 == 0
            plans = not needs_plan or field in NOT_THE_FILES_FAULT or plan_loads(path)
            is_right = ours == sorted(set(listed["out"].splitlines())) and plans
        return listed["refused"], None if is_right else f"{path} {field}: {listed['error']!r} {found}"

    def plan_loads(path):
        return not judge.attempt(path, "plan", "-lock=false", "-refresh=false")["refused"]

    with ThreadPoolExecutor(2) as pool:
        refused, problems = zip(*pool.map(ask, range(int(os.environ.get("MUTATIONS", 100)))), strict=True)
    assert not any(problems), "\n".join(filter(None, problems))
    assert 0.2 < sum(refused) / len(refused) < 0.8
