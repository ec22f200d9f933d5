"""A restore can be undone, and leaves no lock behind."""

import pytest

from harness.deployment import tfwarden
from harness.faults import Fault
from support import NOTES, paste, report, state


def body(bucket, key="k"):
    return bucket.s3.get_object(Bucket=bucket.name, Key=key)["Body"].read().decode()


def restore(bucket, version):
    return ["restore", bucket.url("k"), "--version", version, "--lock-table", bucket.table, "--apply"]


def locks(cloud, bucket):
    return report(cloud.env, "locks", bucket.url(), "--lock-table", bucket.table)["locks"]


@pytest.mark.parametrize("versioning", ["Enabled", "Suspended"])
def test_the_printed_command_undoes_it(cloud, bucket, tmp_path, versioning):
    first = bucket.put("k", state(1))
    bucket.s3.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration={"Status": versioning})
    bucket.s3.put_object(Bucket=bucket.name, Key="k", Body=state(2))
    done = report(cloud.env, *restore(bucket, first), code=0)
    assert body(bucket) == state(1) and bool(done["copy"]) == (versioning == "Suspended")
    paste(cloud, f"Undo: {done['undo']}", tmp_path)
    assert body(bucket) == state(2) and report(cloud.env, "drift", bucket.url())["states"] == 1


def test_nothing_is_overwritten_if_the_copy_is_denied(cloud, bucket):
    first = bucket.put("k", state(1))
    bucket.s3.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration={"Status": "Suspended"})
    bucket.s3.put_object(Bucket=bucket.name, Key="k", Body=state(2))
    with cloud.faults(Fault("deny", "s3:PUT", r"\.backup")):
        assert "no copy could be saved" in tfwarden(cloud.env, *restore(bucket, first)).stderr
    assert (body(bucket), locks(cloud, bucket)) == (state(2), [])


def test_a_local_file_is_copied_too(cloud, stack):
    stack.write(NOTES).init().apply().apply("-var=n=7")
    done = report(cloud.env, "restore", stack.state_file, "--version", "backup", "--apply", code=0)
    paste(cloud, f"Undo: {done['undo']}", stack.folder)
    stack.run("plan", "-var=n=7", "-detailed-exitcode")


def test_a_version_that_terraform_would_refuse_is_not_restored(cloud, bucket):
    broken, _ = bucket.put("k", state(1).encode("utf-16")), bucket.put("k", state(2))
    assert "UTF-16" in tfwarden(cloud.env, *restore(bucket, broken)).stderr and body(bucket) == state(2)


@pytest.mark.parametrize("kind", ["unavailable", "lose_reply"])
def test_one_failure_at_any_call_leaves_no_lock(cloud, bucket, kind):
    first, _ = bucket.put("k", state(1)), bucket.put("k", state(2))
    cloud.calls()
    report(cloud.env, *restore(bucket, first), code=0)
    for call in range(sum(cloud.calls().values())):
        bucket.put("k", state(2))
        with cloud.faults(Fault(kind, skip=call, times=1)):
            done = tfwarden(cloud.env, *restore(bucket, first))
        assert (done.returncode, body(bucket), locks(cloud, bucket)) == (0, state(1), []), (call, done.stderr)


@pytest.mark.parametrize(
    ("fault", "stays"),
    [
        (Fault("deny", "s3:DELETE"), True),
        (Fault("unavailable", "dynamodb:DeleteItem"), True),
        (Fault("lose_reply", "dynamodb:PutItem"), False),
        (Fault("lose_reply", "s3:PUT"), False),
        (Fault("deny", "dynamodb:PutItem", "Digest"), False),
    ],
    ids=lambda one: f"{one.kind} {one.call}" if isinstance(one, Fault) else "",
)
def test_a_lasting_failure_leaves_no_lock_or_says_how_to_clear_it(cloud, bucket, tmp_path, fault, stays):
    first, _ = bucket.put("k", state(1)), bucket.put("k", state(2))
    with cloud.faults(fault):
        done = tfwarden(cloud.env, *restore(bucket, first))
    assert done.returncode == 1
    if stays:
        assert locks(cloud, bucket)[0]["id"] in done.stderr
        paste(cloud, done.stderr[done.stderr.index("clear it with") :], tmp_path)
    assert locks(cloud, bucket) == []


def test_a_large_write_may_take_longer_than_a_small_one(cloud, bucket):
    large = state(1, 30_000)
    first, _ = bucket.put("k", large), bucket.put("k", state(2))
    cloud.calls()
    with cloud.faults(Fault("slow", "s3:PUT", r"/k\?", wait=21)):
        report(cloud.env, *restore(bucket, first), code=0)
    assert (body(bucket), cloud.calls()["s3:PUT"]) == (large, 2)
