"""`locks` and `reap`, on locks that real Terraform and OpenTofu left behind."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import environment, tools
from harness.cloud import wait_for
from harness.deployment import tfwarden
from harness.faults import Fault
from harness.stack import Stack
from support import NOTES, kinds, lock_record, report


def reap(cloud, bucket, older_than, *flags, **options):
    return report(
        cloud.env, "reap", bucket.url(), "--lock-table", bucket.table, "--older-than", older_than, *flags, **options
    )


@pytest.mark.parametrize("tool", ["terraform", "tofu"])
@pytest.mark.parametrize("mechanisms", [["dynamodb"], ["lockfile"], ["lockfile", "dynamodb"]], ids="+".join)
def test_a_killed_run_blocks_the_next_until_it_is_reaped(cloud, bucket, tmp_path, tool, mechanisms):
    stack = (
        Stack(cloud, tmp_path, tool)
        .write(NOTES)
        .init(**bucket.backend("k", "dynamodb" in mechanisms, "lockfile" in mechanisms))
    )
    stack.run("workspace", "new", "blue")
    stack.kill_an_apply()
    [lock] = reap(cloud, bucket, "1h30m", "--apply", code=0)["locks"]
    assert (lock["state"], lock["mechanisms"]) == (bucket.url("env:/blue/k"), mechanisms)
    assert kinds(reap(cloud, bucket, "0s", code=2)) == ["lock_stale"]
    assert "Error acquiring the state lock" in stack.attempt("plan").stderr
    [finding] = reap(cloud, bucket, "0s", "--apply", code=2)["findings"]
    assert (finding["kind"], finding["confirmed"]) == ("lock_reaped", True) and "errored.tfstate" in finding["message"]
    stack.apply()


def test_only_old_readable_locks_of_this_bucket_go(cloud, bucket):
    ours = f"{bucket.name}/"
    bucket.row(ours + "old-md5", Info=lock_record(99, who="\x1b[2J$(evil)"))
    kept = {
        ours + "digest-md5": {"Digest": "0" * 32},
        ours + "future": {"Info": lock_record(-99)},
        ours + "timeless": {"Info": '{"ID": "x"}'},
        ours + "garbled": {"Info": "{"},
        ours + "written": {"Info": lock_record(99)},
        f"{bucket.name}-other/old": {"Info": lock_record(99)},
    }
    for lock_id, attributes in kept.items():
        bucket.row(lock_id, **attributes)
    bucket.put("written", "{}")
    bucket.put("waited.tflock", lock_record(99))
    listing = tfwarden(cloud.env, "locks", bucket.url(), "--lock-table", bucket.table).stdout
    assert "$(evil)" in listing and "\x1b" not in listing
    assert "lock_reaped" not in kinds(report(cloud.env, "reap", bucket.url(), "--lock-table", bucket.table, "--apply"))
    assert sorted(kinds(reap(cloud, bucket, "90m", "--apply", code=2))) == ["lock_reaped", "lock_unreadable"]
    assert bucket.rows() == sorted(kept) and bucket.s3.head_object(Bucket=bucket.name, Key="waited.tflock")


@pytest.mark.parametrize("call", ["dynamodb:DeleteItem", "s3:DELETE"])
def test_the_real_deletes_are_conditional_and_a_lost_reply_is_unconfirmed(cloud, bucket, call):
    def take(lock_id):
        record = lock_record(99, lock_id=lock_id)
        bucket.put("k.tflock", record) if call == "s3:DELETE" else bucket.row(f"{bucket.name}/k", Info=record)

    take("dead")
    cloud.calls()
    with cloud.faults(Fault("slow", call, wait=1)), ThreadPoolExecutor() as pool:
        reapers = [pool.submit(reap, cloud, bucket, "0s", "--apply") for _ in range(2)]
        wait_for("a delete to be on its way", lambda: cloud.relay()["calls"].get(call) == 2, pause=0.01)
        take("live")
        assert [kinds(reaper.result()) for reaper in reapers] == [[], []]
    assert [lock["id"] for lock in reap(cloud, bucket, "1h")["locks"]] == ["live"]
    with cloud.faults(Fault("lose_reply", call, times=1)):
        assert [finding["confirmed"] for finding in reap(cloud, bucket, "0s", "--apply")["findings"]] == [False]


def test_a_live_local_lock_is_never_released(cloud, stack):
    applying = stack.write(NOTES).init().start_slow_apply()
    parsed = report(cloud.env, "reap", stack.folder, "--older-than", "0", "--apply")
    stack.finish_slow_apply()
    applying.communicate()
    assert [lock["released"] for lock in parsed["locks"]] == [False] and applying.returncode == 0


def test_the_suggested_unlock_works_as_pasted_under_terragrunt(cloud, bucket, tmp_path):
    unit = Stack(cloud, tmp_path / "live/prod/it's").write(NOTES).init(**bucket.backend("prod/it's/terraform.tfstate"))
    unit.kill_an_apply()
    (unit.folder / "terragrunt.hcl").write_text("")
    (tmp_path / "config.toml").write_text(
        "[[states]]\nmatch = '*'\ncommand = 'terragrunt'\ndirectory = 'live/{folder}'"
    )
    [finding] = reap(cloud, bucket, "0", "--config", tmp_path / "config.toml")["findings"]
    path = f"{tools.program('terragrunt').parent}:{cloud.env['PATH']}"
    env = environment.guarded(cloud.env | {"PATH": path, "TG_TF_PATH": str(tools.program("terraform"))})
    done = subprocess.run(
        ["bash", "-c", finding["next_steps"][0].split(": ", 1)[1]],
        cwd=tmp_path,
        env=env,
        input="yes\n",
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0 and reap(cloud, bucket, "0")["locks"] == [], done.stderr
