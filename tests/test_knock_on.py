"""`drift --code` follows an edit as far as a plan does, and tells a replacement from an update."""

import json
import shutil

from harness import tools
from harness.stack import Stack
from support import drift

# The words of a finding for each of a plan's actions.
WORDS = {"update": "would change", "replace": "would replace", "create": "not in the state", "delete": "left the code"}


def test_each_knock_on_change_is_found_with_the_plans_action(cloud, tmp_path):
    stack = Stack(cloud, shutil.copytree(tools.ROOT / "tests/estates/knock-on", tmp_path / "estate"))
    variables = stack.folder / "terraform.tfvars"
    variables.write_text("release = 1")
    stack.init().apply()
    assert drift(cloud.env, "--code", stack.folder, code=0)["findings"] == []

    variables.write_text("release = 2")
    messages = map(json.loads, stack.run("plan", "-refresh=false", "-json").splitlines())
    changes = [one["change"] for one in messages if one["type"] == "planned_change"]
    planned = {change["resource"]["addr"]: change["action"] for change in changes if change["action"] != "read"}
    assert planned["aws_cloudwatch_log_stream.replaced_in_turn"] == "replace"
    assert planned["module.waiting.module.inner.terraform_data.reads"] == "replace"
    assert 'terraform_data.reads["by_reference"]' in planned
    assert 'terraform_data.reads["through_a_local"]' not in planned

    findings = drift(cloud.env, "--code", stack.folder, code=2)["findings"]
    said = {one["address"]: [action for action in WORDS if WORDS[action] in one["message"]] for one in findings}
    assert said == {address: [action] for address, action in planned.items()}
