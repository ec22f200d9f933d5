"""`check`, `history`, `restore` and `doctor`, on states that real Terraform and OpenTofu wrote."""

import json
import shlex

import pytest

from harness.deployment import tfwarden
from harness.faults import Fault
from harness.stack import Stack
from support import NOTES, kinds, report, state

ENCRYPTION = """
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "a passphrase only for tests"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
"""


def verdicts(cloud, url):
    return [version["verdict"] for version in report(cloud.env, "history", url)["versions"]]


@pytest.mark.parametrize("tool", ["terraform", "tofu"])
def test_ordinary_work_is_silent(cloud, bucket, tmp_path, tool):
    stack = Stack(cloud, tmp_path, tool).write(NOTES).init().apply()
    stack.run("workspace", "new", "blue")
    stack.apply().init("-force-copy", **bucket.backend("a b+é/state"))
    stack.write(
        NOTES.replace('"note"', '"memo"') + "moved {\n from = terraform_data.note\n to = terraform_data.memo\n}"
    ).apply()
    stack.run("state", "mv", "terraform_data.memo", "terraform_data.note")
    stack.write(NOTES + 'resource "terraform_data" "imported" {}').run("import", "terraform_data.imported", "x")
    pulled = json.loads(stack.run("state", "pull"))
    (tmp_path / "ahead").write_text(
        json.dumps(pulled | {"serial": 50, "outputs": {"o": {"value": "x" * (6 << 20), "type": "string"}}})
    )
    stack.run("state", "push", "ahead")
    stack.run("workspace", "new", "unused")
    stack.run("workspace", "select", "blue")
    stack.run("workspace", "delete", "unused")
    assert verdicts(cloud, bucket.url("env:/blue/a b+é/state")) == ["ok"] * 6
    assert verdicts(cloud, bucket.url("env:/unused/a b+é/state")) == ["deleted", "ok"]
    assert report(cloud.env, "inspect", bucket.url("env:/blue/a b+é/state"))["addresses"] == sorted(
        stack.run("state", "list").split()
    )


def test_a_change_of_tool_is_no_downgrade(cloud, bucket, tmp_path):
    for n, tool in enumerate(["terraform", "tofu"], 6):
        Stack(cloud, tmp_path / tool, tool).write(NOTES).init(**bucket.backend("k")).apply(f"-var=n={n}")
    assert verdicts(cloud, bucket.url("k")) == ["ok", "ok"]


def test_the_suggested_restore_brings_back_a_destroyed_and_then_a_deleted_state(cloud, bucket, stack):
    key = cloud.client("kms").create_key()["KeyMetadata"]["Arn"]
    stack.write(NOTES).init(**bucket.backend("it's"), encrypt=True, kms_key_id=key).apply()
    url, table = bucket.url("it's"), ["--lock-table", bucket.table]
    stack.run("state", "rm", "terraform_data.note")
    [finding] = report(cloud.env, "check", url, *table, code=2)["findings"]
    assert (finding["kind"], len(finding["removed"])) == ("mass_removal", 6)
    good = finding["previous_version"]
    refused = tfwarden(cloud.env, "restore", url, "--version", good, "--apply")
    assert refused.returncode == 1 and "--no-lock-table" in refused.stderr
    assert not report(cloud.env, "restore", url, "--version", good)["applied"] and len(verdicts(cloud, url)) == 2

    command = shlex.split(finding["next_steps"][-1].split(": ", 1)[1])
    assert tfwarden(cloud.env, *command[1:]).returncode == 0
    assert [f["severity"] for f in report(cloud.env, "check", url, *table, code=0)["findings"]] == ["info"]
    bucket.s3.delete_object(Bucket=bucket.name, Key="it's")
    assert "not " + finding["version"] in tfwarden(cloud.env, *command[1:]).stderr
    report(cloud.env, "restore", url, "--version", good, *table, "--apply", code=0)
    stack.run("plan", "-detailed-exitcode")
    assert verdicts(cloud, url) == ["restored", "state_deleted", "restored", "mass_removal", "ok"]
    assert bucket.s3.head_object(Bucket=bucket.name, Key="it's")["SSEKMSKeyId"] == key

    applying = stack.start_slow_apply()
    blocked = tfwarden(cloud.env, "restore", url, "--version", finding["version"], *table, "--apply")
    stack.finish_slow_apply()
    applying.communicate()
    assert (blocked.returncode, applying.returncode) == (1, 0) and "is locked by" in blocked.stderr


def test_an_encrypted_state_is_checked_and_restored_but_not_scanned(cloud, bucket, tmp_path):
    stack = Stack(cloud, tmp_path, "tofu").write(NOTES + ENCRYPTION).init(**bucket.backend("k", table=False)).apply()
    first = bucket.s3.get_object(Bucket=bucket.name, Key="k")["Body"].read()
    stack.apply("-var=n=7")
    bucket.put("k", first)
    [finding] = report(cloud.env, "check", bucket.url("k"), code=2)["findings"]
    assert finding["kind"] == "serial_regressed"
    report(
        cloud.env, "restore", bucket.url("k"), "--version", finding["previous_version"], "--no-lock-table", "--apply"
    )
    stack.run("plan", "-var=n=7", "-detailed-exitcode")
    assert [f["cause"] for f in report(cloud.env, "drift", bucket.url("k"), code=3)["findings"]] == ["encrypted"]


def test_leaving_dynamodb_and_coming_back(cloud, bucket, stack):
    def doctor(*flags):
        parsed = report(cloud.env, "doctor", bucket.url(), "--lock-table", bucket.table, *flags)
        return parsed["ready_to_leave_dynamodb"], [
            f["status"] for f in parsed["findings"] if f["kind"] == "digest_mismatch"
        ]

    stack.write(NOTES).init(**bucket.backend("k", lockfile=False)).apply()
    assert doctor() == (False, [])
    stack.init("-reconfigure", **bucket.backend("k")).apply("-var=n=7")
    assert doctor() == (True, [])
    stack.init("-reconfigure", **bucket.backend("k", table=False)).apply("-var=n=8")
    assert kinds(report(cloud.env, "check", bucket.url("k"), "--lock-table", bucket.table, code=0)) == []
    with pytest.raises(RuntimeError, match="does not have the expected content"):
        stack.init("-reconfigure", **bucket.backend("k"))
    assert doctor("--apply") == (True, ["resolved"])
    stack.init("-reconfigure", **bucket.backend("k")).run("plan", "-var=n=8", "-detailed-exitcode")


def test_the_digest_of_a_missing_state_goes_only_when_its_key_is_named(cloud, bucket):
    bucket.row(f"{bucket.name}/gone-md5", Digest="0" * 32)
    whole = report(cloud.env, "doctor", bucket.url(), "--lock-table", bucket.table, "--apply", code=2)
    assert "digest_mismatch" in kinds(whole) and len(bucket.rows()) == 1
    assert {guard["name"]: guard["on"] for guard in whole["safeguards"]}.items() >= {
        "Versioning": True,
        "TLS only": False,
    }.items()
    report(cloud.env, "doctor", bucket.url("gone"), "--lock-table", bucket.table, "--apply")
    assert bucket.rows() == []


def test_versions_within_one_second_keep_their_order(cloud, bucket):
    bucket.put("k.longer", state(1))
    for body in [state(1), state(2), None, state(2), "", "{", state(3)]:
        bucket.s3.delete_object(Bucket=bucket.name, Key="k") if body is None else bucket.put("k", body)
    assert verdicts(cloud, bucket.url("k"))[::-1] == [
        "ok",
        "ok",
        "state_deleted",
        "restored",
        "state_emptied",
        "state_corrupt",
        "restored",
    ]


def test_a_version_that_is_denied_is_unchecked(cloud, bucket):
    versions = [bucket.put("k", state(serial)) for serial in (1, 2)]
    with cloud.faults(Fault("deny", "s3:GET", f"versionId={versions[1]}")):
        assert kinds(report(cloud.env, "check", bucket.url("k"), code=3)) == ["unchecked"]


def test_a_local_state_has_its_backup_as_the_version_before(cloud, stack):
    stack.write(NOTES).init().apply().apply("-var=n=0")
    assert kinds(report(cloud.env, "check", stack.state_file, code=2)) == ["mass_removal"]
    report(cloud.env, "restore", stack.state_file, "--version", "backup", "--apply", code=0)
    stack.run("plan", "-detailed-exitcode")


def test_history_names_what_each_version_dropped(cloud, bucket):
    bucket.put("k", state(1, 22))
    bucket.put("k", state(2, 20))
    assert report(cloud.env, "history", bucket.url("k"), code=0)["versions"][0]["removed"] == [
        "terraform_data.r20",
        "terraform_data.r21",
    ]
    assert "- terraform_data.r21" in tfwarden(cloud.env, "history", bucket.url("k")).stdout


def test_a_version_after_an_archived_one_is_not_clean(cloud, bucket):
    bucket.put("k", state(1, 20), StorageClass="GLACIER")
    bucket.put("k", state(2, 0))
    [finding] = report(cloud.env, "check", bucket.url("k"), code=3)["findings"]
    assert "could not be compared" in finding["message"] and "archived" in finding["message"]


@pytest.mark.parametrize("key", ["k", "k.tfstate"])
@pytest.mark.parametrize("content", ["", "notes", "{}", "[" * 9 + "]" * 9, '{"version": 5}', None])
def test_a_key_that_holds_no_state_is_never_clean(cloud, bucket, key, content):
    bucket.put(key, content or "")
    if content is None:
        bucket.s3.delete_object(Bucket=bucket.name, Key=key)
    for command in ("check", "history", "inspect", "drift", "targets"):
        assert tfwarden(cloud.env, command, bucket.url(key)).returncode in (1, 3), command


def test_a_refused_state_is_corrupt_even_as_the_first_and_can_still_be_read(cloud, bucket, tmp_path):
    refused, sound = tmp_path / "refused", tmp_path / "sound"
    refused.write_text(state(1).replace('"1.9.0"', '"1.x"'))
    sound.write_text(state(2, 7))
    bucket.put("k", refused.read_bytes())
    assert kinds(report(cloud.env, "check", bucket.url("k"), code=2)) == ["state_corrupt"]
    assert "terraform_version" in report(cloud.env, "inspect", refused, code=0)["refusal"]
    assert report(cloud.env, "diff", refused, sound)["added"] == ["terraform_data.r6"]
    report(cloud.env, "check", refused, sound, code=0)


def test_our_own_lock_file_does_not_make_a_bucket_ready(cloud, bucket, stack):
    doctor = ["doctor", bucket.url(), "--lock-table", bucket.table]
    assert not report(cloud.env, *doctor)["ready_to_leave_dynamodb"]
    stack.write(NOTES).init(**bucket.backend("k", lockfile=False)).apply().apply("-var=n=7")
    first = report(cloud.env, "history", bucket.url("k"))["versions"][1]["version"]
    report(cloud.env, "restore", bucket.url("k"), "--version", first, *doctor[2:], "--apply", code=0)
    assert not report(cloud.env, *doctor)["ready_to_leave_dynamodb"]


@pytest.mark.parametrize("keys", [{"lockid": "S"}, {"LockID": "N"}, {"LockID": "S", "sort": "S"}], ids=str)
def test_a_table_that_terraform_cannot_use_is_named(cloud, bucket, keys):
    bucket.dynamodb.create_table(
        TableName=bucket.name,
        KeySchema=[
            {"AttributeName": name, "KeyType": kind} for name, kind in zip(keys, ["HASH", "RANGE"], strict=False)
        ],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": kind} for name, kind in keys.items()],
        BillingMode="PAY_PER_REQUEST",
    )
    parsed = report(cloud.env, "doctor", bucket.url(), "--lock-table", bucket.name, code=2)
    assert not parsed["ready_to_leave_dynamodb"] and any("LockID" in one["message"] for one in parsed["findings"])
