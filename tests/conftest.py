"""Each worker has an emulator for the CLI alone. The tests that share a deployment, or a file, share a worker."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import build, incidents
from harness.cloud import Cloud
from harness.deployment import Deployment
from harness.stack import Stack
from registry import VERSION, Registry
from support import Bucket

SHARED = ("deploying", "team")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        group = next((name for name in SHARED if name in item.fixturenames), item.path.stem)
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: ("deployment" in item.fixturenames, "deploying" in item.fixturenames))


@pytest.fixture(scope="session", autouse=True)
def built():
    build.for_this_machine()


@pytest.fixture(scope="session")
def deploying(request, tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("deployed")) as cloud:
        deployment = Deployment(cloud)
        if not any("staged" in item.fixturenames for item in request.session.items):
            yield deployment, None
            return
        staged = incidents.Incidents(deployment.apply(**incidents.VARIABLES), cloud.folder / "demo")
        with ThreadPoolExecutor(1) as pool:
            reaped = pool.submit(staged.kill_an_apply)
            staged.ordinary_work()
            alerted = [staged.force_push(), staged.open_port_22(), reaped.result()]
        yield deployment, (staged, alerted)


@pytest.fixture(scope="session")
def staged(deploying):
    return deploying[1]


@pytest.fixture(scope="session")
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture(scope="session")
def deployment(deploying, registry):
    """Applied again with production's schedules and lock limits but no notice before a release, and with an old bucket attached."""
    deployment = deploying[0]
    old = Bucket(deployment.cloud, "old-states")
    old.s3.put_bucket_notification_configuration(
        Bucket=old.name, NotificationConfiguration={"EventBridgeConfiguration": {}}
    )
    owners = [f"owner{n}" for n in range(21)]
    return deployment.apply(
        cloudtrail={"enabled": True},
        attach=[{"bucket": old.name, "lock_table": old.table, "events": "eventbridge", "exclude": ["*.zip"]}],
        settings={
            "providers": {"hashicorp/random": {"version": VERSION, "registry": registry.url}},
            "states": [
                {"match": "team/*", "owner": "sre"},
                {"match": "kept/*", "locks": {"warn_after": "0", "release_after": "0"}},
                *({"match": f"owners/{n}", "owner": owner, "channel": owner} for n, owner in enumerate(owners)),
            ],
            "slack": [
                {"webhook": deployment.webhook("pager"), "state": "pager/*", "min_severity": "critical"},
                *({"webhook": deployment.webhook(owner), "channel": owner} for owner in owners),
            ],
            "revert": [
                {"state": "self-healing/*", "max_per_run": 2},
                {"state": "self-healing/dry", "dry_run": True},
                {"state": "self-healing/exempt", "exempt_roles": "arn:aws:iam::000000000000:role/sso/on-call"},
            ],
            "locks": {"notice": "0"},
            "drift": {"shard_size": 12, "reads_per_second": {"default": 200}},
        },
    )


@pytest.fixture(scope="session")
def cloud(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("cloud")) as cloud:
        yield cloud


@pytest.fixture
def bucket(cloud, request):
    return Bucket(cloud, re.sub("[^a-z0-9]+", "-", request.node.name[-50:].lower()).strip("-"))


@pytest.fixture
def stack(cloud, tmp_path):
    return Stack(cloud, tmp_path / "stack")
