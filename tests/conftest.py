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

# One deployment would take longer than all else together, so these files have a second one, which begins as the demo.
WITH_THE_DEMO = ("test_deployment", "test_alerts", "test_changed")
LONGEST_FIRST = (
    "team",
    "demo",
    "deployed",
    "test_allow_list",
    "test_revert_trials",
    "test_accept",
    "test_estate",
    "test_manual",
    "test_second_cloud",
    "test_adopt",
    "test_backends",
)


def group_of(item):
    if "unapplied" in item.fixturenames:
        return "demo" if item.path.stem in WITH_THE_DEMO else "deployed"
    return "team" if "team" in item.fixturenames else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def order(item):
        group = group_of(item)
        rank = LONGEST_FIRST.index(group) if group in LONGEST_FIRST else len(LONGEST_FIRST)
        return rank, "staged" not in item.fixturenames, item.path.stem == "test_permissions"

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=order)


@pytest.fixture(scope="session", autouse=True)
def built():
    build.for_this_machine()


@pytest.fixture(scope="session")
def unapplied(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("deployed")) as cloud:
        yield Deployment(cloud)


@pytest.fixture(scope="session")
def staged(unapplied):
    staged = incidents.Incidents(unapplied.apply(**incidents.VARIABLES), unapplied.cloud.folder / "demo")
    with ThreadPoolExecutor(1) as pool:
        reaped = pool.submit(staged.kill_an_apply)
        staged.ordinary_work()
        return staged, [staged.force_push(), staged.open_port_22(), reaped.result()]


@pytest.fixture(scope="session")
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture(scope="session")
def deployment(unapplied, registry):
    """Applied with production's schedules and lock limits but no notice before a release, and with an old bucket attached."""
    deployment = unapplied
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
