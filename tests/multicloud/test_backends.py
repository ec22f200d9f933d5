"""One behaviour, whichever backend holds the state."""

import json
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from gcs_server import Gcs
from stores import AZURE_KEY, AzureStore, GcsStore, LocalStore, S3Store

from harness import tools
from harness.cloud import DIRECT, free_port, wait_for
from harness.deployment import Deployment, tfwarden
from harness.stack import Stack
from support import NOTES, Bucket, kinds, lock_record, report, state

REMOTE = ["s3", "gcs", "azure"]


@pytest.fixture(scope="module")
def stores(cloud, tmp_path_factory):
    port, azurite = free_port(), tools.azurite()
    flags = [
        "--blobHost",
        "127.0.0.1",
        "--blobPort",
        str(port),
        "--disableTelemetry",
        "--inMemoryPersistence",
        "--skipApiVersionCheck",
    ]
    cloud.spawn("azurite", [*azurite, *flags], {"AZURITE_ACCOUNTS": f"local:{AZURE_KEY}"})
    with Gcs() as gcs:
        yield {
            "s3": S3Store(cloud, Bucket(cloud, "states")),
            "gcs": GcsStore(cloud, gcs),
            "azure": AzureStore(cloud, port),
            "local": LocalStore(cloud, tmp_path_factory.mktemp("local")),
        }
        gcs.shutdown()


@pytest.fixture(params=[*REMOTE, "local"])
def store(request, stores):
    return stores[request.param]


def record():
    return lock_record(99, lock_id=str(uuid.uuid4()))


def test_a_bad_write_is_found_shown_and_undone(store):
    key = "undo/a b+é.tfstate"
    url = store.url(key)
    store.put(key, state(1))
    store.put(key, state(2, count=0))
    [finding] = report(store.env, "check", url, code=2)["findings"]
    assert (finding["kind"], [row["serial"] for row in report(store.env, "history", url)["versions"]]) == (
        "mass_removal",
        [2, 1],
    )
    assert len(report(store.env, "diff", f"{url}?versionId={finding['previous_version']}", url, code=2)["removed"]) == 6
    report(store.env, "restore", url, "--version", finding["previous_version"], "--no-lock-table", "--apply", code=0)
    assert len(report(store.env, "inspect", url)["addresses"]) == 6
    assert report(store.env, "check", url, code=0) and report(store.env, "locks", url)["locks"] == []
    assert report(store.env, "drift", store.url("undo/"), code=0)["summary"]["skipped"] == 6


def test_only_an_idle_lock_with_a_record_is_released(store):
    key = store.in_workspace.format("reap/app")
    scope = store.url(key.rsplit("/", 1)[0])
    unreadable = f"{key.rsplit('/', 1)[0]}/garbled.tfstate"
    for one, content in [(key, record()), (unreadable, "{")]:
        store.put(one, state(1))
        store.lock(one, content)
    assert kinds(report(store.env, "reap", scope, "--older-than", "1h", "--apply")) == ["lock_unreadable"]
    [stale] = [
        finding
        for finding in report(store.env, "reap", scope, "--older-than", "0")["findings"]
        if finding["kind"] == "lock_stale"
    ]
    assert "TF_WORKSPACE=blue terraform force-unlock" in stale["next_steps"][0]
    assert sorted(kinds(report(store.env, "reap", scope, "--older-than", "0", "--apply"))) == [
        "lock_reaped",
        "lock_unreadable",
    ]
    assert [lock["state"] for lock in report(store.env, "locks", scope)["locks"]] == [store.url(unreadable)]


@pytest.mark.parametrize("name", REMOTE)
def test_a_lock_that_changes_hands_is_kept_and_blocks_a_restore(stores, name):
    store, key = stores[name], "race/k.tfstate"

    def relay(**changes):
        with DIRECT.open(urllib.request.Request(f"{store.relay}/_relay", json.dumps(changes).encode())) as answer:
            return json.load(answer)["calls"]

    for serial in (1, 2):
        store.put(key, state(serial))
    store.lock(key, record())
    relay(faults=[{"kind": "slow", "call": store.deleting, "wait": 1, "times": 1}], reset_calls=True)
    with ThreadPoolExecutor() as pool:
        reaper = pool.submit(report, store.env, "reap", store.url("race"), "--older-than", "0", "--apply")
        wait_for("the release to be on its way", lambda: store.deleting in relay(), pause=0.01)
        store.lock(key, record())
        assert kinds(reaper.result()) == []
    oldest = report(store.env, "history", store.url(key))["versions"][-1]["version"]
    blocked = tfwarden(store.env, "restore", store.url(key), "--version", oldest, "--no-lock-table", "--apply")
    assert blocked.returncode == 1 and "is locked by ci@runner" in blocked.stderr


def test_a_released_lease_keeps_the_blobs_other_metadata(stores):
    azure = stores["azure"]
    azure.put("meta", state(1))
    azure.lock("meta", record())
    report(azure.env, "reap", azure.url("meta"), "--older-than", "0", "--apply")
    assert azure.container.get_blob_client("meta").get_blob_properties().metadata == {"team": "web"}


def test_real_terraform_on_gcs_is_unblocked_and_restored(cloud, stores, tmp_path):
    gcs = stores["gcs"]
    backend = (
        f'bucket = "states"\nprefix = "real"\naccess_token = "x"\nstorage_custom_endpoint = "{gcs.relay}/storage/v1/"'
    )
    stack = Stack(cloud, tmp_path).write(NOTES + 'terraform {\n backend "gcs" {\n' + backend + "\n}\n}").init().apply()
    url = gcs.url("real/default.tfstate")
    assert {row["verdict"] for row in report(gcs.env, "history", url)["versions"]} == {"ok"}
    stack.kill_an_apply()
    [lock] = report(gcs.env, "locks", url)["locks"]
    assert lock["id"] in stack.attempt("plan").stderr
    assert kinds(report(gcs.env, "reap", gcs.url("real"), "--older-than", "0", "--apply")) == ["lock_reaped"]
    stack.apply()
    gcs.server.delete("real/default.tfstate")
    [finding] = report(gcs.env, "check", url, code=2)["findings"]
    report(gcs.env, "restore", url, "--version", finding["previous_version"], "--apply")
    stack.run("plan", "-detailed-exitcode")


def test_the_scheduled_functions_sweep_both_clouds(cloud, stores):
    azure, gcs, ssm = stores["azure"], stores["gcs"], cloud.client("ssm")
    ssm.put_parameter(Name="/azure/connection", Type="SecureString", Value=azure.connection)
    secret = ssm.get_parameter(Name="/azure/connection")["Parameter"]["ARN"]
    deployment = Deployment(cloud, tool="tofu").apply(
        attach_elsewhere=[{"url": azure.url("swept"), "credentials_arn": secret}, {"url": gcs.url("swept")}],
        settings={"locks": {"warn_after": "0", "release_after": "0", "notice": "0"}},
        functions={"environment": {"STORAGE_EMULATOR_HOST": gcs.relay}},
    )
    for serial in (2, 1):
        for store in (azure, gcs):
            store.put("swept/k.tfstate", state(serial))
        deployment.invoke("state-check", {"job": "sweep"})
    assert report(deployment.env, "scan", "--wait", "--timeout", "1m")["summary"]["skipped"] == 12
    for store in (azure, gcs):
        store.lock("swept/k.tfstate", record())
    for _ in range(2):
        deployment.invoke("lock-reaper", {})
    for store in (azure, gcs):
        assert [finding["kind"] for finding in deployment.findings(store.url("swept/k.tfstate"))] == [
            "serial_regressed",
            "lock_stale",
            "lock_reaped",
        ]
