"""Every row of what `revert` may change, and of what `accept` may add, against the real provider. They run in order."""

import json
import re
import shutil
import tomllib

import pytest

import outside_changes
from harness import permissions, tools
from harness.cloud import Cloud
from harness.stack import PROVIDER, Stack
from support import allowing, drift, estate_in, with_provider, with_terraform

TABLES = tools.ROOT / "crates/rules/src/resource_types"
CHILDREN = tomllib.loads((TABLES / "child_resources.toml").read_text())["child"]
REVERTIBLE = tomllib.loads((TABLES / "reverts.toml").read_text())["revertible"]
ROLE = f"""
module "reverter" {{
  source            = "{tools.ROOT}/terraform/modules/revert-role"
  function_role_arn = "arn:aws:iam::000000000000:root"
}}
output "role" {{ value = module.reverter.role_arn }}
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = estate_in(tmp_path_factory.mktemp("reverts"), "reverts")
    with Cloud(tmp_path_factory.mktemp("reverts-cloud")) as cloud:
        yield Stack(cloud, folder).init().apply("-parallelism=50")


def estate(stack):
    return outside_changes.Estate(stack.cloud, json.loads(stack.state_file.read_text()))


def type_of(address):
    return address.split(".")[0]


def paths_of(tasks):
    return {(type_of(t["address"]), re.sub(r"\[.*?\]", "", c["path"])) for t in tasks for c in t["changes"]}


def done_in(parsed, name="reverts"):
    """All else must wait for a person's word."""
    left = [task for task in parsed[name] if task["outcome"] != "done" and "item" not in task]
    assert not left, "\n".join(f"{task['address']}: {task['reason']}" for task in left)
    assert "canary" not in json.dumps(parsed)
    return paths_of(task for task in parsed[name] if task["outcome"] == "done")


def differences(stack):
    """A listener, a rule, a subscription and a function's URL come back under new names."""
    found = drift(stack.cloud.env, stack.state_file)["findings"]
    renamed = ("listeners", "rules", "subscriptions", "function_url")
    changes = [(one["address"], change) for one in found for change in one["changes"]]
    return sorted(f"{at} {one['path'] if one['path'] in renamed else json.dumps(one)}" for at, one in changes)


def changed_in(change):
    return [name for name, value in change["before"].items() if change["after"].get(name) != value]


def test_each_kind_of_child_is_accepted_as_a_resource_that_plans_only_its_import(stack, tmp_path):
    outside_changes.add_children(estate(stack))
    copy = Stack(stack.cloud, shutil.copytree(stack.folder, tmp_path / "copy", symlinks=True))
    accept = ["accept", copy.state_file, "--code", copy.folder]
    previewed = with_provider(copy.env, *accept, code=2)
    # The provider imports a queue's policy only by a URL of AWS's own form, so here that one is not offered.
    refused = {task["address"]: task["reason"] for task in previewed["accepts"] if task["reason"]}
    assert refused == {"aws_sqs_queue.bare": "The provider could not import it."}
    others = {task["address"] for task in previewed["accepts"] if not task["address"].startswith("aws_sqs_queue.")}
    addresses = [f"--address={address}" for address in others]
    done_in(with_provider(with_terraform(copy.env), *accept, *addresses, "--apply", code=0), "accepts")
    copy.run("fmt", "-check", "-diff")
    copy.run("plan", "-out=plan", "-parallelism=50")
    changes = json.loads(copy.run("show", "-json", "plan"))["resource_changes"]
    planned = {(one["type"], name) for one in changes for name in changed_in(one["change"]) if name != "tags_all"}
    assert planned == set()
    imported = {one["type"] for one in changes if "importing" in one["change"]}
    assert imported | {"aws_sqs_queue_policy"} == {row["type"] for row in CHILDREN}


def test_every_row_is_reverted_and_put_back_and_the_functions_role_can_revert_the_critical_ones(stack, tmp_path):
    env, state, of = stack.cloud.env, stack.state_file, estate(stack)
    role, before = (
        Stack(stack.cloud, tmp_path).write(PROVIDER + ROLE).init().apply().outputs()["role"],
        state.read_bytes(),
    )
    # The emulator takes every write to a function's URL for this one.
    also = allowing("lambda:CreateFunctionUrlConfig", None)
    of.do("iam.put_role_policy", RoleName=role.split("/")[-1], PolicyName="emulator", PolicyDocument=also)
    outside_changes.change_the_network(of)
    outside_changes.change_access(of)
    outside_changes.change_the_services(of)
    outside_changes.delete_settings(of)
    of.do("iam.detach_role_policy", RoleName="inline", PolicyArn=of("iam_policy"))
    drifted = differences(stack)

    def revert(*flags):
        return with_provider(env, "revert", *flags, "--apply")

    critical = revert(state, "--role", role)
    assert len({type_name for type_name, _ in done_in(critical)}) >= 27
    in_code = revert(state, "--code", stack.folder)
    named = revert(state, *(f"--item={task['item']}" for task in in_code["reverts"] if "item" in task))
    reverted = done_in(critical) | done_in(in_code) | done_in(named)
    assert differences(stack) == [] and state.read_bytes() == before

    rows = [(row["type"].split()[0], path) for row in REVERTIBLE for path in row.get("paths", "").split()]
    rows += [(row["type"].split()[0], "id") for row in REVERTIBLE if row.get("create")]
    rows += [(row["parents"].split()[0], row["attribute"]) for row in CHILDREN]
    untried = [
        (type_name, path)
        for type_name, path in rows
        if not any(t == type_name and f"{p}.".startswith(f"{path}.") for t, p in reverted)
    ]
    assert untried == []

    for earlier in (named, in_code, critical):
        done_in(revert("--undo", earlier["undo"]))
    assert differences(stack) == drifted


def test_an_independent_simulator_allows_every_call_that_the_revert_role_made(stack):
    made = permissions.calls_made(stack.cloud)
    assert len({call["action"] for call in made}) > 80 and permissions.refused(stack.cloud, made) == []
