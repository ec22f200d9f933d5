"""Edits one input of each of some services, applies that, takes the edit back, and has `accept` find one like it."""

import copy
import json
import random
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import environment, tools
from .cloud import Cloud
from .deployment import tfwarden
from .stack import PROVIDER

Inputs = dict[str, Any]
Services = dict[str, Inputs]

LAYOUTS = ("workspaces", "roots", "terragrunt", "yaml")
NETWORK = 'resource "aws_vpc" "this" {\n  cidr_block = "10.0.0.0/16"\n}\n'
DEFAULTS: Inputs = {
    "tags": {},
    "role_tags": {},
    "retention_days": 7,
    "session_hours": 1,
    "purpose": "serving",
    "display_name": None,
    "immutable_images": False,
    "statements": [{"actions": ["logs:PutLogEvents"]}],
    "policies": {},
    "ingress_rules": [],
}
ACTIONS = ["s3:GetObject", "s3:PutObject", "sqs:SendMessage", "sns:Publish", "kms:Decrypt"]


def some_inputs(dice: random.Random) -> Inputs:
    optional = {
        "role_tags": {"tier": "app"},
        "retention_days": dice.choice([14, 30]),
        "session_hours": 2,
        "purpose": "orders",
        "display_name": "Orders",
        "immutable_images": dice.random() < 0.5,
        "policies": {"read": "arn:aws:iam::aws:policy/ReadOnlyAccess"},
    }
    return {name: value for name, value in optional.items() if dice.random() < 0.5} | {
        "tags": {"team": "web", "cost": "shop"},
        "statements": [
            {"actions": ACTIONS[:2]},
            {"sid": "Queue", "actions": ACTIONS[2:3], "resources": ["arn:aws:sqs:*:*:jobs"]},
        ],
        "ingress_rules": [{"port": 443, "cidrs": "10.1.0.0/16,10.2.0.0/16"}, {"port": 8080}],
    }


def merging(name: str, more: Inputs) -> Callable[[Inputs], Any]:
    return lambda inputs: inputs.update({name: inputs.get(name, {}) | more})


EDITS: dict[str, Callable[[Inputs], Any]] = {
    "a number": lambda inputs: inputs.update(retention_days=90),
    "a factor": lambda inputs: inputs.update(session_hours=4),
    "a part of a text": lambda inputs: inputs.update(purpose="billing"),
    "a text with a fallback": lambda inputs: inputs.update(display_name="Billing"),
    "a switch": lambda inputs: inputs.update(immutable_images=not inputs.get("immutable_images")),
    "a new tag": merging("tags", {"on call": "blue"}),
    "a changed tag": merging("tags", {"team": "api"}),
    "a removed tag": lambda inputs: inputs["tags"].pop("cost"),
    "one resource's tag": merging("role_tags", {"team": "security"}),
    "a new rule": lambda inputs: inputs["ingress_rules"].append(
        {"port": 53, "protocol": "udp", "cidrs": "10.9.0.0/16"}
    ),
    "a removed rule": lambda inputs: inputs["ingress_rules"].pop(),
    "a rule's port": lambda inputs: inputs["ingress_rules"][0].update(port=8443),
    "a rule's range": lambda inputs: inputs["ingress_rules"][0].update(cidrs="10.1.0.0/16,10.2.0.0/16,10.3.0.0/16"),
    "a rule's default": lambda inputs: inputs["ingress_rules"][1].update(to_port=8090),
    "a new action": lambda inputs: inputs["statements"][0]["actions"].append(ACTIONS[4]),
    "a removed action": lambda inputs: inputs["statements"][0]["actions"].pop(),
    "a new statement": lambda inputs: inputs["statements"].append({"sid": "Topic", "actions": ACTIONS[3:4]}),
    "a removed statement": lambda inputs: inputs["statements"].pop(),
    "a statement's resource": lambda inputs: inputs["statements"][0].update(resources=["arn:aws:s3:::data/*"]),
    "a new policy": merging("policies", {"audit": "arn:aws:iam::aws:policy/SecurityAudit"}),
}


def hcl(value: Any, indent: str = "") -> str:
    if isinstance(value, dict) and value:
        lines = [
            f"{indent}  {key if key.isidentifier() else json.dumps(key)} = {hcl(inner, indent + '  ')}\n"
            for key, inner in value.items()
        ]
        return "{\n" + "".join(lines) + indent + "}"
    if isinstance(value, list):
        return "[" + ", ".join(hcl(item, indent) for item in value) + "]"
    return json.dumps(value)


def yaml(value: Any, indent: str = "") -> str:
    if isinstance(value, dict) and value:
        return "".join(f"\n{indent}{key}:{yaml(inner, indent + '  ')}" for key, inner in value.items())
    if isinstance(value, list) and value:
        return "".join(f"\n{indent}- {yaml(item, indent + '  ').lstrip()}" for item in value)
    return " " + json.dumps(value)


def calls_for_each(collection: str, prefix: str, source: str) -> str:
    arguments = "".join(
        f"  {name} = try(each.value.{name}, {hcl(default, '  ')})\n" for name, default in DEFAULTS.items()
    )
    start = f'  source = "{source}"\n  for_each = {collection}\n  name = "{prefix}-${{each.key}}"\n  vpc_id = aws_vpc.this.id\n'
    return PROVIDER + NETWORK + f'module "service" {{\n{start}{arguments}}}\n'


@dataclass
class Case:
    layout: str
    edit: str
    ends_with_an_empty_plan: bool
    reasons: list[str]


class RoundTrip:
    """A repository with the environments dev and prod. Only dev is applied, and prod's plan would create all."""

    def __init__(self, cloud: Cloud, folder: Path, seed: int, size: int, profile: str = "debug") -> None:
        self.folder, self.profile, self.name = folder, profile, f"trip{seed}"
        self.layout, self.dice = LAYOUTS[seed % len(LAYOUTS)], random.Random(seed)
        self.services: Services = {f"s{n}": some_inputs(self.dice) for n in range(size)}
        programs = ":".join(str(tools.program(name).parent) for name in ("terraform", "terragrunt"))
        self.env = cloud.env | {
            "PATH": f"{programs}:{cloud.env['PATH']}",
            "GOGC": "400",
            "TG_TF_PATH": "terraform",
            "TG_TF_FORWARD_STDOUT": "true",
            "TF_CLI_ARGS_init": f"-plugin-dir={tools.launcher_dir()}",
        }

    def files(self, services: Services) -> dict[str, str]:
        both = {"dev": services, "prod": dict(list(self.services.items())[:2])}
        variable = 'variable "services" { type = any }\n'
        if self.layout == "workspaces":
            root = variable + calls_for_each(
                "var.services", f"{self.name}-${{terraform.workspace}}", "../modules/service"
            )
            return {"live/main.tf": root} | {
                f"live/{env}.tfvars": f"services = {hcl(all)}\n" for env, all in both.items()
            }
        if self.layout == "yaml":
            services_in_file = 'yamldecode(file("${path.module}/services/${terraform.workspace}.yaml"))'
            root = calls_for_each(services_in_file, f"{self.name}-${{terraform.workspace}}", "../modules/service")
            return {"live/main.tf": root} | {
                f"live/services/{env}.yaml": f"# By name.{yaml(all)}\n" for env, all in both.items()
            }
        if self.layout == "terragrunt":
            state = 'config = { path = "${get_terragrunt_dir()}/terraform.tfstate" }'
            generate = 'generate = { path = "backend.tf", if_exists = "overwrite" }'
            shared = f'remote_state {{\n  backend = "local"\n  {state}\n  {generate}\n}}\ninputs = {{ env = basename(get_terragrunt_dir()) }}\n'
            unit = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\nterraform {\n  source = "../modules//all"\n}\n'
            module = (
                variable
                + 'variable "env" {}\n'
                + calls_for_each("var.services", f"{self.name}-${{var.env}}", "../service")
            )
            units = {f"{env}/terragrunt.hcl": f"{unit}inputs = {hcl({'services': all})}\n" for env, all in both.items()}
            return {"root.hcl": shared, "modules/all/main.tf": module} | units

        def call(env: str, key: str, inputs: Inputs) -> str:
            arguments = hcl({"source": "../modules/service", "name": f"{self.name}-{env}-{key}"} | inputs)
            return f'module "{key}" {arguments[:-1]}  vpc_id = aws_vpc.this.id\n}}\n'

        return {
            f"{env}/main.tf": PROVIDER + NETWORK + "".join(call(env, *one) for one in all.items())
            for env, all in both.items()
        }

    def write(self, services: Services) -> None:
        for path, text in self.files(services).items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)

    def directory(self, env: str) -> Path:
        return self.folder / ("live" if self.layout in ("workspaces", "yaml") else env)

    def var_files(self, env: str) -> list[str]:
        return [f"-var-file={env}.tfvars"] if self.layout == "workspaces" else []

    def run(self, env: str, *arguments: str) -> str:
        program = "terragrunt" if self.layout == "terragrunt" else "terraform"
        workspace = (
            {"TF_WORKSPACE": env}
            if self.directory(env).name == "live" and arguments[0] not in ("init", "workspace")
            else {}
        )
        settings = environment.guarded(self.env | workspace)
        done = subprocess.run(
            [program, *arguments], cwd=self.directory(env), env=settings, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{program} {arguments[0]} failed:\n{done.stdout[-2000:]}\n{done.stderr[-3000:]}")
        return done.stdout

    def apply(self, services: Services) -> None:
        self.write(services)
        self.run("dev", "apply", "-auto-approve", "-parallelism=40", *self.var_files("dev"))

    def plan(self, env: str) -> dict[str, Any]:
        saved = str(self.folder.parent / f"{self.name}.plan")
        self.run(env, "plan", f"-out={saved}", "-parallelism=40", *self.var_files(env))
        changes = json.loads(self.run(env, "show", "-json", saved)).get("resource_changes", [])
        return {one["address"]: one["change"] for one in changes if one["change"]["actions"] != ["no-op"]}

    def set_up(self) -> None:
        shutil.copytree(Path(__file__).parent / "service", self.folder / "modules/service")
        subprocess.run(["git", "init", "--quiet"], cwd=self.folder, check=True)
        self.write(self.services)
        for env in ("prod", "dev"):
            self.run(env, "init")
            if self.directory(env).name == "live":
                self.run(env, "workspace", "new", env)
        self.apply(self.services)

    def hold(self) -> list[Case]:
        """It fails if prod's plan has changed."""
        self.set_up()
        prod = self.plan("prod")
        names = self.dice.sample(list(EDITS) * (len(self.services) // len(EDITS) + 1), len(self.services))
        edits, edited = dict(zip(self.services, names, strict=True)), copy.deepcopy(self.services)
        for key, name in edits.items():
            EDITS[name](edited[key])
        [state] = [
            path
            for path in self.directory("dev").rglob("terraform.tfstate")
            if ".terraform" not in path.parts and path.stat().st_size > 1000
        ]
        applied = state.read_bytes()
        self.apply(edited)
        self.write(self.services)
        state.write_bytes(applied)

        flags = ["--apply", "--format", "json", "--plugin-dir", tools.plugin_dir(), "--", *self.var_files("dev")]
        done = tfwarden(self.env, "accept", state, "--code", self.directory("dev"), *flags, profile=self.profile)
        if done.returncode == 1:
            raise RuntimeError(done.stderr)
        if self.plan("prod") != prod:
            raise RuntimeError(f"Prod's plan has changed:\n{json.loads(done.stdout)['diff']}")
        tasks, left = json.loads(done.stdout)["accepts"], self.plan("dev")

        def case(key: str) -> Case:
            own = [task for task in tasks if re.search(rf"\b{key}\b", task["address"])]
            is_empty = bool(own) and not any(re.search(rf"\b{key}\b", address) for address in left)
            reasons = [task["reason"] for task in own if task["reason"]]
            return Case(self.layout, edits[key], is_empty and not reasons, reasons)

        return [case(key) for key in edits]
