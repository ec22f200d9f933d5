"""A Terraform or OpenTofu configuration in a folder, run against the emulator."""

import json
import subprocess
from pathlib import Path
from typing import Any

from . import environment, tools
from .cloud import Cloud, kill_all, wait_for

REQUIRED = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
"""
PROVIDER = REQUIRED + 'provider "aws" {\n  s3_use_path_style = true\n}\n'


class Stack:
    def __init__(self, cloud: Cloud, folder: Path, tool: str = "terraform", provider: str = "aws6") -> None:
        self.cloud, self.folder, self.tool, self.provider = cloud, folder, tool, provider
        self.env, self.plugins = cloud.env | {"GOGC": "400"}, tools.launcher_dir(provider)
        folder.mkdir(parents=True, exist_ok=True)

    def as_installed(self) -> "Stack":
        """With none of the settings that make tests quick."""
        self.env, self.plugins = dict(self.cloud.env), tools.plugin_dir(self.provider)
        return self

    def write(self, code: str) -> "Stack":
        (self.folder / "main.tf").write_text(code)
        return self

    def init(self, *flags: str, **s3_backend: Any) -> "Stack":
        if s3_backend:
            # It never asks the account's id, which the backend does not need.
            settings = {"region": self.cloud.region, "use_path_style": True, "skip_requesting_account_id": True}
            if self.tool == "terraform-1.5":
                endpoints = dict.fromkeys(("endpoint", "dynamodb_endpoint", "sts_endpoint"), self.cloud.endpoint)
                unasked = {"skip_credentials_validation": True, "skip_metadata_api_check": True}
                settings = {"region": self.cloud.region, "force_path_style": True} | endpoints | unasked
                del s3_backend["use_lockfile"]
            backend = {"terraform": {"backend": {"s3": settings | s3_backend}}}
            (self.folder / "backend.tf.json").write_text(json.dumps(backend))
        self.run("init", "-input=false", f"-plugin-dir={self.plugins}", *flags)
        return self

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        env = environment.guarded(self.env | {"TF_CLI_ARGS": "-no-color"})
        pipe, command = subprocess.PIPE, [str(tools.program(self.tool)), *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=env, text=True, stdin=pipe, stdout=pipe, stderr=pipe)

    def attempt(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        process = self.start(*arguments)
        try:
            out, err = process.communicate()
        except BaseException:
            kill_all([process.pid])
            raise
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def run(self, *arguments: str) -> str:
        done = self.attempt(*arguments)
        if done.returncode:
            raise RuntimeError(
                f"{self.tool} {' '.join(arguments)} failed:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
            )
        return done.stdout

    def apply(self, *flags: str) -> "Stack":
        self.run("apply", "-auto-approve", "-input=false", *flags)
        return self

    def outputs(self) -> dict[str, Any]:
        return {name: output["value"] for name, output in json.loads(self.run("output", "-json")).items()}

    @property
    def state_file(self) -> Path:
        return self.folder / "terraform.tfstate"

    def start_slow_apply(self) -> subprocess.Popen[str]:
        """Returns once the apply holds its lock and is in a step that lasts until `finish_slow_apply`."""
        (self.folder / "slow.tf").write_text(
            'resource "terraform_data" "slow" {\n  provisioner "local-exec" {\n'
            '    command = "touch started; until [ -e finish ]; do sleep 0.1; done"\n  }\n}\n'
        )
        process = self.start("apply", "-auto-approve", "-input=false")
        try:
            wait_for("the apply to begin", (self.folder / "started").exists)
        except BaseException:
            kill_all([process.pid])
            raise
        return process

    def finish_slow_apply(self) -> None:
        (self.folder / "finish").touch()

    def kill_an_apply(self) -> None:
        process = self.start_slow_apply()
        kill_all([process.pid])
        process.communicate()
        (self.folder / "slow.tf").unlink()
