"""Objects, lock files, rows and workspaces are named as the real S3 backend names them."""

import base64

import pytest

from harness.deployment import tfwarden
from harness.stack import Stack
from support import NOTES, kinds, lock_record, paste, report, state


def keys(bucket):
    return [one["Key"] for one in bucket.s3.list_objects_v2(Bucket=bucket.name).get("Contents", [])]


def locks(cloud, bucket, *flags):
    return report(cloud.env, "reap", bucket.url(), "--lock-table", bucket.table, "--older-than", "0", *flags)


@pytest.mark.parametrize(
    ("tool", "key", "workspace", "prefix"),
    [
        ("terraform-1.5", "./a/b.tfstate", None, None),
        ("terraform-1.5", "a//x/../b", None, None),
        ("terraform", "./a/b.tfstate", None, None),
        ("terraform", "./a b+é%20/k-md5", "blue", "teams/all"),
        ("tofu", "a/k", "blue", ""),
    ],
)
def test_a_held_lock_stops_a_restore_and_the_digest_follows_one(cloud, bucket, tmp_path, tool, key, workspace, prefix):
    settings = bucket.backend(key, lockfile=False) | ({} if prefix is None else {"workspace_key_prefix": prefix})
    stack = Stack(cloud, tmp_path, tool).write(NOTES).init(**settings)
    if workspace:
        stack.run("workspace", "new", workspace)
    stack.apply().apply("-var=n=7")
    [url], table = map(bucket.url, keys(bucket)), ["--lock-table", bucket.table]
    rows = bucket.rows()
    assert report(cloud.env, "targets", cwd=tmp_path)["summary"]["skipped"] == 7
    restore = [
        "restore",
        url,
        "--version",
        report(cloud.env, "history", url)["versions"][1]["version"],
        *table,
        "--apply",
    ]

    stack.kill_an_apply()
    [lock] = locks(cloud, bucket)["locks"]
    refused = tfwarden(cloud.env, *restore)
    assert (lock["state"], refused.returncode) == (url, 1) and "is locked by" in refused.stderr
    assert kinds(locks(cloud, bucket, "--apply")) == ["lock_reaped"]
    report(cloud.env, *restore, code=0)
    stack.run("plan", "-detailed-exitcode")
    assert bucket.rows() == rows

    bucket.row(rows[0], Digest="0" * 32)
    [mismatch] = [one for one in report(cloud.env, "doctor", url, *table)["findings"] if one["kind"] != "misconfigured"]
    paste(cloud, mismatch["next_steps"][0], tmp_path)
    stack.run("plan", "-detailed-exitcode")


def test_a_write_under_the_clean_key_is_a_sign_of_life(cloud, bucket):
    bucket.row(f"{bucket.name}/./a/b.tfstate", Info=lock_record(9999))
    bucket.put("a/b.tfstate", state(1))
    for scope in ("", "a", "a/b.tfstate"):
        reap = ["reap", bucket.url(scope), "--lock-table", bucket.table, "--older-than", "1h", "--apply"]
        assert [lock["released"] for lock in report(cloud.env, *reap, code=0)["locks"]] == [False]


def test_the_unlock_step_selects_the_workspace_or_says_that_one_may_be_needed(cloud, bucket, stack, tmp_path):
    stack.write(NOTES).init(**bucket.backend("app.tfstate"), workspace_key_prefix="teams")
    stack.run("workspace", "new", "blue")
    stack.kill_an_apply()
    stack.run("workspace", "select", "default")
    assert "workspace" in locks(cloud, bucket)["findings"][0]["next_steps"][0]
    (tmp_path / "config.toml").write_text("[[states]]\nmatch = '*'\nworkspace_key_prefix = 'teams/'")
    [finding] = locks(cloud, bucket, "--config", tmp_path / "config.toml")["findings"]
    paste(cloud, finding["next_steps"][0], stack.folder)
    assert locks(cloud, bucket)["locks"] == []


def test_the_lock_of_a_workspace_with_no_state_yet_can_be_cleared(cloud, bucket, stack):
    stack.write(NOTES).init(**bucket.backend("k"))
    bucket.row(f"{bucket.name}/env:/new/k", Info=lock_record(3.5, operation="init"))
    [finding] = locks(cloud, bucket)["findings"]
    paste(cloud, finding["next_steps"][0], stack.folder)
    stack.run("workspace", "new", "new")


@pytest.mark.parametrize("table", [False, True])
def test_a_customer_supplied_key_is_named_and_its_lock_stays(cloud, bucket, stack, table):
    secret = base64.b64encode(b"k" * 32).decode()
    stack.write(NOTES).init(**bucket.backend("k", table), encrypt=True, sse_customer_key=secret).apply().kill_an_apply()
    [finding] = locks(cloud, bucket, "--apply")["findings"]
    assert finding["kind"] == "lock_unreadable" and "customer-supplied key" in finding["message"]
    assert "force-unlock" in finding["next_steps"][0] and "k.tflock" in keys(bucket)
    for command in ("check", "history"):
        [unread, *_] = report(cloud.env, command, bucket.url("k"), code=3)["findings"]
        assert "customer-supplied key" in unread["message"]
    [unread] = report(cloud.env, "drift", bucket.url(), code=3)["findings"]
    named = tfwarden(cloud.env, "drift", bucket.url("k"))
    assert named.returncode == 1 and all("customer-supplied key" in text for text in (named.stderr, unread["message"]))
    if table:
        paste(cloud, finding["next_steps"][0], stack.folder)
        assert locks(cloud, bucket)["locks"] == []
