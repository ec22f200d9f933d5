"""The CLI against moto, which other people wrote, on two estates of 53 types. The tests run in order."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cloud import Moto
from harness.stack import Stack
from support import (
    SSH,
    Bucket,
    drift,
    estate_in,
    ids_in,
    kinds,
    lock_record,
    report,
    state,
    with_provider,
    with_terraform,
)


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    with Moto(tmp_path_factory.mktemp("moto")) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def states(cloud):
    return Bucket(cloud, "states")


@pytest.fixture(scope="module")
def estates(cloud, states, tmp_path_factory):
    folders = {name: estate_in(tmp_path_factory.mktemp(name), name) for name in ("web", "platform")}
    (folders["web"] / "terraform.tfvars").write_text('name = "shop"')

    def apply(name):
        # moto drops the tags that a new bucket is given, until a second apply.
        stack = Stack(cloud, folders[name]).init(**states.backend(name))
        return name, stack.apply("-parallelism=40").apply("-parallelism=40")

    with ThreadPoolExecutor() as pool:
        return dict(pool.map(apply, folders))


def test_applied_estates_are_silent(cloud, states, estates):
    types = {one["type"] for stack in estates.values() for one in json.loads(stack.run("state", "pull"))["resources"]}
    parsed = drift(cloud.env, states.url())
    assert (parsed["findings"], parsed["summary"]["unchecked"]) == ([], 0) and len(types) >= 50


def test_an_open_port_is_found_and_reverted(cloud, states, estates):
    group, url = estates["platform"].outputs()["ids"]["group"], states.url("platform")
    cloud.client("ec2").authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)
    assert [one["severity"] for one in drift(cloud.env, url, code=2)["findings"]] == ["critical"]
    assert [task["outcome"] for task in with_provider(cloud.env, "revert", url, "--apply")["reverts"]] == ["done"]
    assert drift(cloud.env, url, code=0)["findings"] == []


def test_a_change_is_put_in_the_code(cloud, states, estates):
    web = estates["web"]
    cloud.client("iam").update_role(RoleName=ids_in(web)["aws_iam_role.shop"], MaxSessionDuration=7310)
    with_provider(
        with_terraform(web.env), "accept", states.url("web"), "--code", ".", "--apply", cwd=web.folder, code=0
    )
    assert "7310" in (web.folder / "main.tf").read_text()


def test_an_emptied_state_is_restored(cloud, states):
    good = states.put("notes", state(5))
    states.put("notes", "")
    assert kinds(report(cloud.env, "check", states.url("notes"), code=2)) == ["state_emptied"]
    report(cloud.env, "restore", states.url("notes"), "--version", good, "--lock-table", states.table, "--apply")
    assert len(json.load(states.s3.get_object(Bucket=states.name, Key="notes")["Body"])["resources"]) == 6


def test_both_kinds_of_lock_are_released_and_only_past_the_limit(cloud, states):
    states.put("notes.tflock", lock_record(30))
    states.row(f"{states.name}/notes", Info=lock_record(30))
    reap = ("reap", states.url("notes"), "--lock-table", states.table, "--apply")
    report(cloud.env, *reap, "--older-than", "2h")
    assert f"{states.name}/notes" in states.rows()
    assert kinds(report(cloud.env, *reap, "--older-than", "0")) == ["lock_reaped"]
    assert f"{states.name}/notes" not in states.rows()
    assert "Contents" not in states.s3.list_objects_v2(Bucket=states.name, Prefix="notes.tflock")
