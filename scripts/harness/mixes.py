"""Random mixes of edits, drift and deletions, each planned with `--changed` and in full."""

import difflib
import random
import re
import shutil
import subprocess
from pathlib import Path

from . import tools
from .deployment import Deployment, tfwarden
from .stack import Stack

SOURCE = Path(__file__).parent / "edited"
VARIABLES = "-var-file=given.tfvars"
SHELL_TAG = "TF_AWS_DEFAULT_TAGS_shell"
RENAMED = 'resource "terraform_data" "renamed" {'
MOVED = 'moved {\nfrom = terraform_data.renamed\nto = terraform_data.named\n}\nresource "terraform_data" "named" {'
FORGOTTEN = 'resource "terraform_data" "forgotten" { input = "forgotten" }'
REMOVED = "removed {\nfrom = terraform_data.forgotten\nlifecycle {\ndestroy = false\n}\n}"
IMPORTED = 'resource "aws_ssm_parameter" "i" {\nname = "/edited/outside"\ntype = "String"\nvalue = "x"\n}\n'
IMPORT = 'import {\nto = aws_ssm_parameter.i\nid = "/edited/outside"\n}\n'
SECOND_FOLLOWER = '{"resource": {"terraform_data": {"json": {"input": "${terraform_data.lone.output}"}}}}'

# A file, the text to replace, and what with. With no text, the file is new.
TARGETED = {
    "a literal": ("main.tf", 'input = "lone"', 'input = "edited"'),
    "a comment": ("main.tf", "locals {", "# A comment.\nlocals   {"),
    "a default": ("main.tf", "default = 7", "default = 14"),
    "a var-file": ("given.tfvars", "world", "moon"),
    "an automatic var-file": ("new.auto.tfvars", "", "days = 30"),
    "a local": ("main.tf", '"hello', '"goodbye'),
    "an unused local": ("main.tf", '"unused"', '"still unused"'),
    "a template": ("note.txt", "note", "memo"),
    "a module's file": ("part/text.txt", "text", "other"),
    "a module's code": ("part/main.tf", "input = var.value", "input = upper(var.value)"),
    "a module's output": ("part/main.tf", "terraform_data.given.output", '"${terraform_data.given.output}!"'),
    "one call": ("main.tf", 'value  = "first"', 'value  = "earliest"'),
    "a call's keys": ("main.tf", 'toset(["a", "b"])', 'toset(["a", "c"])'),
    "a new call": ("call.tf", "", 'module "late" {\nsource = "./part"\nvalue = module.apart.result\n}'),
    "a count": ("main.tf", "count             = 3", "count = 2"),
    "a deleted block": ("main.tf", 'resource "terraform_data" "doomed" { input = "doomed" }', ""),
    "a block in JSON": ("new.tf.json", "", SECOND_FOLLOWER),
    "an override": ("override.tf", "", 'resource "terraform_data" "follower" { triggers_replace = 1 }'),
    "moved": ("main.tf", RENAMED, MOVED),
    "removed": ("main.tf", FORGOTTEN, REMOVED),
    "import": ("import.tf", "", IMPORTED + IMPORT),
    "an impure function": ("main.tf", "{ n = 1 }", "{ n = timestamp() }"),
    "a directive's collection": ("main.tf", '["a", "b"] }', '["a", "b", "c"] }'),
    "an output": ("main.tf", "module.apart.result]", "module.apart.result, 1]"),
}
NEED_A_FULL_PLAN = {
    "a plain output": ("main.tf", 'value = "plain"', 'value = "fancy"'),
    "a deleted output": ("main.tf", 'output "all"', 'output "every"'),
    "the provider": ("main.tf", 'estate = "edited"', 'estate = "other"'),
}
FAIL_OR_WARN = {
    "a validation": ("guarded.auto.tfvars", "", "guarded = 9"),
    "a check": ("checked.auto.tfvars", "", "guarded = 4"),
    "a precondition": ("main.tf", "size   = 1", "size = 9"),
    "an unused local that fails": ("short.auto.tfvars", "", 'names = ["a"]'),
}
EDITS = TARGETED | NEED_A_FULL_PLAN | FAIL_OR_WARN
OUTSIDE = ("drift", "a deletion", "a data source")
RARE = (*NEED_A_FULL_PLAN, *FAIL_OR_WARN, "a postcondition", "default tags from the shell")


def planned_changes(output: str) -> str:
    """What a plan prints of resources and outputs, without what it says of drift and of targeting."""
    found = re.search(
        r"(will perform the following actions|Changes to Outputs):.*?(?=\nWarning:|\n─|\nYou can|\Z)", output, re.S
    )
    # Outputs are lined up with the unchanged ones too.
    return re.sub(" +=", " =", found[0].strip()) if found else ""


class Mixes:
    def __init__(self, deployment: Deployment, folder: Path, key: str) -> None:
        self.deployment, self.folder, self.url = deployment, folder, deployment.url(key)
        self.logs, self.ssm = deployment.cloud.client("logs"), deployment.cloud.client("ssm")
        self.stack = Stack(deployment.cloud, folder)
        self.env = deployment.env | {"PATH": f"{tools.program('terraform').parent}:{deployment.env['PATH']}"}
        self.ssm.put_parameter(Name="/edited/outside", Type="String", Value="x")
        self.set_guard("open")
        self.put_back()
        self.stack.init(**deployment.backend(key)).apply(VARIABLES)
        self.record()

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return tfwarden(self.env, *arguments, cwd=self.folder, profile=self.deployment.profile)

    def set_guard(self, value: str) -> None:
        self.ssm.put_parameter(Name="/edited/guard", Type="String", Value=value, Overwrite=True)

    def record(self) -> str:
        done = self.run("record", "--", VARIABLES)
        if done.returncode:
            raise RuntimeError(done.stderr)
        self.run("scan", self.url, "--wait")
        return done.stdout

    def put_back(self) -> None:
        shutil.copytree(SOURCE, self.folder, dirs_exist_ok=True)
        for name, old, _ in EDITS.values():
            if not old:
                (self.folder / name).unlink(missing_ok=True)

    def edit(self, *names: str) -> None:
        for name in names:
            file, old, new = EDITS[name]
            text = (self.folder / file).read_text() if old else ""
            if old not in text:
                raise RuntimeError(f"{name} does not fit the code")
            (self.folder / file).write_text(text.replace(old, new, 1))
        if "a new call" in names:
            self.stack.run("get")

    def compare(self, names: list[str]) -> str:
        """Raises if the two plans differ. Returns what tfwarden said."""
        self.edit(*(name for name in names if name in EDITS))
        if "drift" in names:
            self.logs.put_retention_policy(logGroupName="/edited/1", retentionInDays=1)
        if "a deletion" in names:
            self.logs.delete_log_group(logGroupName="/edited/0")
        if "a data source" in names:
            self.ssm.put_parameter(Name="/edited/outside", Type="String", Value="x", Overwrite=True)
        if "a postcondition" in names:
            self.set_guard("closed")
        self.run("scan", self.url, "--wait")
        if "default tags from the shell" in names:
            self.env[SHELL_TAG] = self.stack.env[SHELL_TAG] = "yes"
        flags = [VARIABLES, "-no-color", "-detailed-exitcode"]
        ours, full = self.run("plan", "--changed", "--", *flags), self.stack.attempt("plan", *flags)
        self.undo(names)
        got, expected = (planned_changes(one.stdout).splitlines() for one in (ours, full))
        warned = {"Check block assertion failed" in one.stdout for one in (ours, full)}
        if ours.returncode != full.returncode or len(warned) > 1 or (full.returncode != 1 and got != expected):
            difference = "\n".join(difflib.unified_diff(expected, got, "a full plan", "ours", lineterm=""))
            raise RuntimeError(f"after {names}:\n{difference}\n{ours.stderr}{full.stderr}")
        return ours.stderr

    def undo(self, names: list[str]) -> None:
        self.put_back()
        self.set_guard("open")
        self.env.pop(SHELL_TAG, None)
        self.stack.env.pop(SHELL_TAG, None)
        if "a deletion" in names:
            self.logs.create_log_group(logGroupName="/edited/0", tags={"estate": "edited"})
        if "a data source" in names:
            self.ssm.delete_parameter(Name="/edited/outside")
            self.ssm.put_parameter(Name="/edited/outside", Type="String", Value="x")
        for number in range(2):
            self.logs.put_retention_policy(logGroupName=f"/edited/{number}", retentionInDays=7)


def mix(seed: int) -> list[str]:
    dice = random.Random(seed)
    rare = [name for name in RARE if dice.random() < 0.03]
    return dice.sample([*TARGETED, *OUTSIDE], dice.randint(1, 4)) + rare
