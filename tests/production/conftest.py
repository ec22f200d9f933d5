"""One team's deployment: OpenTofu, GovCloud, two accounts, every option, and a copy of the module with zips in S3."""

import shutil
from pathlib import Path

import pytest
from team import Team

from harness import tools
from harness.cloud import Cloud


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("team"), "us-gov-west-1") as cloud:
        shutil.copytree(
            tools.ROOT / "terraform", cloud.folder / "module", ignore=shutil.ignore_patterns("dist", ".terraform*")
        )
        team = Team(cloud)
        shutil.copy(Path(__file__).with_name("team.tf"), team.deployment.stack.folder)
        team.deploy()
        yield team
