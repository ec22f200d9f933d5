"""The environment of every process that the harness starts. It points at the emulator and at nothing else."""

import os
from urllib.parse import urlsplit

from .tools import TOOLS

REGION = "us-east-1"
ACCOUNT = "000000000000"
KEPT = ("PATH", "HOME", "USER", "LANG", "TMPDIR", "TERM")


def for_functions(endpoint: str) -> dict[str, str]:
    """What a function needs beyond what Lambda gives it."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        # The provider reads bucket tags from a host named after the account, which only the relay can reach.
        "HTTP_PROXY": endpoint,
        "HTTPS_PROXY": endpoint,
        "NO_PROXY": "127.0.0.1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
    }


def for_administrator(endpoint: str) -> dict[str, str]:
    return for_functions(endpoint) | {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
    }


def isolated(endpoint: str) -> dict[str, str]:
    """A whole environment, with none of the caller's credentials, profiles or Terraform settings."""
    kept = {name: os.environ[name] for name in KEPT if name in os.environ}
    return (
        kept
        | for_administrator(endpoint)
        | {
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "TF_CLI_CONFIG_FILE": os.devnull,
            "TF_IN_AUTOMATION": "1",
            "XDG_CACHE_HOME": str(TOOLS / "cache"),
            "XDG_STATE_HOME": str(TOOLS / "state"),
        }
    )


def guarded(env: dict[str, str]) -> dict[str, str]:
    """Returns `env`, or refuses it if a process that had it could look beyond loopback."""
    problems = [
        name
        for name, holds in {
            "AWS_ENDPOINT_URL": urlsplit(env.get("AWS_ENDPOINT_URL", "")).hostname == "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": env.get("AWS_EC2_METADATA_DISABLED") == "true",
            "CHECKPOINT_DISABLE": env.get("CHECKPOINT_DISABLE") == "1",
            "AWS_SHARED_CREDENTIALS_FILE": "AWS_SHARED_CREDENTIALS_FILE" in env,
            "AWS_ACCESS_KEY_ID": "AWS_ACCESS_KEY_ID" in env,
        }.items()
        if not holds
    ]
    if problems:
        raise RuntimeError(f"refusing to start a process that could reach real AWS: check {', '.join(problems)}")
    return env
