"""Bad input gives one clear line, and input as people save it gives the same result as clean input."""

import json
import os
import subprocess

import pytest

from harness import build, environment, tools
from harness.deployment import tfwarden
from support import kinds, report, state

LOG_GROUP = {
    "mode": "managed",
    "type": "aws_cloudwatch_log_group",
    "name": "x",
    "provider": "provider.aws",
    "instances": [{"attributes": {"id": "x"}}],
}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("inspect absent.tfstate", "does not exist"),
        ("inspect notes.txt", "not valid JSON"),
        ("inspect .", "is a folder"),
        ("check notes.txt aws.tfstate", "no state"),
        ("check notes.txt", "no state"),
        ("locks s3://no-such-bucket", "does not exist"),
        ("drift s3://no-such-bucket/k", "does not exist"),
        ("drift aws.tfstate --plugin-dir .", "hashicorp/aws is not in"),
        ("inspect aws.tfstate --config typo.toml", "warn_afer"),
        ("inspect aws.tfstate --config commented.json", "not valid JSON: expected value at line 1 column 1"),
        ("status", "needs a deployment"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(cloud, tmp_path, arguments, cause):
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "typo.toml").write_text("[locks]\nwarn_afer = '1h'")
    (tmp_path / "commented.json").write_text("// Ours\n{}")
    (tmp_path / "aws.tfstate").write_text(json.dumps({"version": 4, "resources": [LOG_GROUP]}))
    done = tfwarden(cloud.env, *arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


def test_no_credentials_is_one_line(cloud):
    env = cloud.env | {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    piped = json.dumps({"version": 4, "resources": [LOG_GROUP]})
    for arguments in (["locks", "s3://bucket"], ["drift", "-", "--plugin-dir", tools.plugin_dir()]):
        done = tfwarden(env, *arguments, stdin=piped)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "no AWS credentials" in done.stderr


@pytest.mark.parametrize("arguments", ["targets", "targets --config absent.toml", "targets --no-such-flag"])
def test_a_failed_targets_never_leaves_an_empty_list(cloud, tmp_path, arguments):
    done = tfwarden(cloud.env, *arguments.split(), cwd=tmp_path)
    assert done.returncode == 1 and done.stdout.startswith("-target=terraform_data.")


@pytest.mark.parametrize("arguments", ["inspect absent.tfstate", "targets absent.tfstate", "--no-such-flag"])
def test_a_closed_standard_error_changes_no_exit_code(cloud, arguments):
    read, write = os.pipe()
    os.close(read)
    command = [build.for_this_machine() / "tfwarden", *arguments.split()]
    assert subprocess.run(command, env=cloud.env, stdout=write, stderr=write).returncode == 1


def test_a_usage_error_exits_1(cloud):
    done = tfwarden(cloud.env, "reap", "s3://b", "--older-than", "90")
    assert done.returncode == 1 and "no unit" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_saved_on_windows_can_be_read_but_not_by_terraform(cloud, tmp_path, encoding):
    (tmp_path / "saved").write_text(state(1), encoding=encoding, newline="\r\n")
    assert (
        report(cloud.env, "inspect", tmp_path / "saved")["addresses"]
        == report(cloud.env, "inspect", "-", stdin=state(1))["addresses"]
    )
    assert report(cloud.env, "diff", "-", tmp_path / "saved", stdin=state(1), code=0)["changed"] == []
    [finding] = report(cloud.env, "check", "-", tmp_path / "saved", stdin=state(1), code=2)["findings"]
    assert finding["kind"] == "state_corrupt" and encoding[:5].upper() in finding["message"]


def test_a_state_past_the_nesting_limit_is_unchecked(cloud, tmp_path):
    (tmp_path / "deep").write_text(state(2).replace('"i0"', "[" * 5000 + "]" * 5000))
    assert kinds(report(cloud.env, "check", "-", tmp_path / "deep", stdin=state(1), code=3)) == ["unchecked"]


def test_the_harness_refuses_an_environment_that_could_reach_aws(cloud):
    for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED", "CHECKPOINT_DISABLE", "AWS_ACCESS_KEY_ID"):
        with pytest.raises(RuntimeError, match=name):
            environment.guarded({key: value for key, value in cloud.env.items() if key != name})


def test_a_state_that_links_to_itself_is_unchecked_and_the_others_are_checked(cloud, tmp_path):
    (tmp_path / "good.tfstate").write_text(state(1))
    (tmp_path / "x.tfstate").symlink_to("x.tfstate")
    parsed = report(cloud.env, "audit", tmp_path, code=3)
    [unread] = parsed["findings"]
    assert unread["state"].endswith("x.tfstate") and parsed["summary"]["checked"] == 1
