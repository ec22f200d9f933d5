"""The benchmarks of the deployed functions."""

import contextlib
import functools
import json
import re
import socket
import statistics
import subprocess
import time
from collections import Counter

from harness import build, environment, incidents, trail
from harness.cloud import wait_for
from harness.deployment import Deployment
from harness.faults import Fault
from harness.stack import Stack

from . import prices
from .rig import Rig

UNCAPPED = {"drift": {"reads_per_second": {"default": 1000}}}


def put(rig: Rig, key: str, body: str) -> None:
    rig.cloud.client("s3").put_object(Bucket=rig.deployment.bucket, Key=key, Body=body)


def scan(rig: Rig, key: str) -> float:
    return rig.run(rig.cli, "scan", rig.deployment.url(key), "--wait", env=rig.deployment.env).seconds


def plan(rig: Rig) -> None:
    deployment, logs = rig.deployment, rig.cloud.client("logs")
    stack = (
        Stack(rig.cloud, rig.cloud.folder / "remote").as_installed().write((rig.fleet.folder / "main.tf").read_text())
    )
    put(rig, "fleet", rig.fleet.state_file.read_text())
    stack.init(**deployment.backend("fleet"))
    for n in range(240, 250):
        logs.put_retention_policy(logGroupName=f"bench-{n:04}", retentionInDays=1)
    scan(rig, "fleet")
    with rig.distant():
        run = functools.partial(rig.run, cwd=stack.folder, env=deployment.env)
        ours, blind = (
            run(rig.cli, "plan", "--", "-no-color", times=3),
            run("terraform", "plan", "-refresh=false", times=3),
        )
        full = run("terraform", "plan", "-no-color")
    changes = [one.output.split("the following actions:")[1].split("to destroy.")[0] for one in (ours, full)]
    if changes[0] != changes[1] or "10 to change" not in changes[0]:
        raise RuntimeError(f"the plans differ:\n{ours.output[-3000:]}")
    rig.row(
        "Plan 1,000 resources, 10 drifted: calls",
        f"{ours.calls} against {full.calls}: {ours.calls / full.calls:.1%}",
        "5%",
    )
    times_blind = f"{ours.seconds:.1f} s against {blind.seconds:.1f} s: {ours.seconds / blind.seconds:.2f} times"
    rig.row(
        "The same: time beside `-refresh=false`", f"{times_blind}; a full plan takes {full.seconds:.1f} s", "1.2 times"
    )
    for n in range(240, 250):
        logs.put_retention_policy(logGroupName=f"bench-{n:04}", retentionInDays=14)
    rig.forget("fleet")


def start_time(rig: Rig) -> float:
    """From launching the function to its first request for work."""
    with socket.create_server(("127.0.0.1", 0)) as runtime:
        lambda_env = {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{runtime.getsockname()[1]}",
            "AWS_LAMBDA_FUNCTION_NAME": "f",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "2048",
        }
        started = time.monotonic()
        binary = build.for_this_machine("release") / "state-check"
        with (
            subprocess.Popen([binary], env=environment.guarded(rig.cloud.env | lambda_env)) as function,
            runtime.accept()[0] as connection,
        ):
            connection.recv(1)
            seconds = time.monotonic() - started
            function.kill()
    return seconds


def latency(rig: Rig) -> None:
    deployment, sqs = rig.deployment, rig.cloud.client("sqs")
    rig.row("`state-check` starts", f"{statistics.median(start_time(rig) for _ in range(9)) * 1000:.0f} ms", "50 ms")
    put(rig, "live", rig.part_of_fleet(200, [25] * 4))
    scan(rig, "live")
    queue = sqs.get_queue_url(QueueName="tfwarden-trail")["QueueUrl"]
    writes: list[float] = []
    records: list[float] = []
    with rig.distant():
        for n in range(3):
            put(rig, f"bad/{n}", rig.part_of_fleet(0, [25] * 4))
            time.sleep(3)
            deployment.restart("state-check")
            started = time.monotonic()
            put(rig, f"bad/{n}", "")
            deployment.await_finding(f"bad/{n}", lambda finding: finding["kind"] == "state_emptied")
            writes.append(time.monotonic() - started)

            name = f"bench-{200 + n:04}"
            rig.cloud.client("logs").put_retention_policy(logGroupName=name, retentionInDays=1)
            started = time.monotonic()
            sqs.send_message(
                QueueUrl=queue,
                MessageBody=json.dumps(trail.record("logs", "PutRetentionPolicy", {"logGroupName": name})),
            )
            wait_for("the alert", lambda: len(deployment.findings("live")) > len(records))
            records.append(time.monotonic() - started)
    rig.row("A bad write reaches SNS, from a cold start", f"{statistics.median(writes):.1f} s", "5 s")
    rig.row("A CloudTrail record reaches SNS", f"{statistics.median(records):.1f} s", "5 s")


def time_to_close(deployment: Deployment, group: str, port: int) -> float:
    sqs, ec2 = deployment.cloud.client("sqs"), deployment.cloud.client("ec2")
    queue = sqs.get_queue_url(QueueName=f"{deployment.name}-trail")["QueueUrl"]

    def has_port() -> bool:
        rules = ec2.describe_security_groups(GroupIds=[group])["SecurityGroups"][0]["IpPermissions"]
        return any(rule["FromPort"] == port for rule in rules)

    ec2.authorize_security_group_ingress(
        GroupId=group, IpPermissions=[incidents.SSH[0] | {"FromPort": port, "ToPort": port}]
    )
    record = trail.record("ec2", "AuthorizeSecurityGroupIngress", {"groupId": group})
    started = time.monotonic()
    sqs.send_message(QueueUrl=queue, MessageBody=json.dumps(record))
    wait_for("the port to close", lambda: not has_port())
    seconds = time.monotonic() - started
    wait_for("the finding to end", lambda: deployment.findings("guarded")[-1]["status"] == "resolved")
    return seconds


def revert(rig: Rig) -> None:
    stack = Stack(rig.cloud, rig.cloud.folder / "guarded").write(incidents.CODE)
    group = stack.init(**rig.deployment.backend("guarded")).apply().outputs()["group"]
    scan(rig, "guarded")
    with rig.distant():
        first, *warm = (time_to_close(rig.deployment, group, port) for port in (22, 23, 3389, 5432))
    measured = f"{statistics.median(warm):.1f} s; {first:.1f} s for the first"
    rig.row("An open port is closed, from its CloudTrail record", measured, "10 s")
    rig.forget("guarded")


def billed_seconds(rig: Rig, function: str = "drift-scan") -> float:
    pages = (
        rig.cloud.client("logs")
        .get_paginator("filter_log_events")
        .paginate(logGroupName=f"/aws/lambda/tfwarden-{function}")
    )
    text = "\n".join(event["message"] for page in pages for event in page["events"])
    return sum(map(float, re.findall(r"REPORT RequestId: \S+\s+Duration: ([\d.]+) ms", text))) / 1000


def cost(rig: Rig) -> None:
    deployment, states = rig.deployment, 10

    def run(function: str, payload: dict[str, str]) -> float:
        started = time.monotonic()
        deployment.invoke(function, payload)
        return time.monotonic() - started

    for n in range(states):
        put(rig, f"cost/{n}", rig.part_of_fleet(n * 15, [25] * 4))
    scan(rig, "cost/0")
    # The audits that follow those writes are counted apart.
    time.sleep(45)
    with rig.distant():
        before = billed_seconds(rig)
        scanning = rig.run(rig.cli, "scan", deployment.url("cost"), "--wait", env=deployment.env)
        time.sleep(1)
        billed = billed_seconds(rig) - before
        locks = statistics.median(run("lock-reaper", {}) for _ in range(3))
        sweep = statistics.median(run("state-check", {"job": "sweep"}) for _ in range(3))
        before = billed_seconds(rig, "state-check")
        for n in range(states):
            changed = json.loads(rig.part_of_fleet(n * 15, [25] * 4))
            put(rig, f"cost/{n}", json.dumps(changed | {"serial": changed["serial"] + 1}))
            time.sleep(2)
        event = (billed_seconds(rig, "state-check") - before) / states
    calls, logs = {name: count / states for name, count in scanning.by_name.items()}, deployment.logs()
    seconds = prices.Seconds(billed / states, rig.cold_start_seconds, locks, sweep, event)
    lines = prices.monthly(seconds, calls, len(logs) / logs.count("START RequestId"))
    parts = ", ".join(f"{name} ${dollars:.2f}" for name, dollars in lines.items())
    rig.row("A month of 100 states of 100 resources", f"${sum(lines.values()):.2f}: {parts}", "$6")
    rig.row(
        "The same: a scan of one state",
        f"{billed / states:.1f} s billed; one every {scanning.seconds / states:.1f} s",
        "",
    )


def queue(rig: Rig) -> None:
    deployment = rig.deployment.apply(
        cloudtrail={"enabled": True}, functions={"scanner_timeout": 20}, settings=UNCAPPED
    )
    for n in range(1000):
        # One state in ten has a log group that differs, each in its own way.
        state = rig.part_of_fleet(n % 200, [1, 0, 0, 0])
        put(
            rig,
            f"queue/{n}",
            state.replace('"retention_in_days": 14', f'"retention_in_days": {n + 20}') if n % 10 == 0 else state,
        )
    command = [rig.cli, "scan", deployment.url("queue"), "--wait", "--format", "json"]
    kills = 0
    with (
        rig.cloud.faults(Fault("throttle", "logs:.*|dynamodb:.*|sns:Publish", chance=0.02)),
        (rig.cloud.folder / "queue.json").open("w+") as log,
    ):
        waiting = subprocess.Popen(command, env=environment.guarded(deployment.env), stdout=log)
        while waiting.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                waiting.wait(30)
            kills += deployment.restart("drift-scan") if kills < 4 and waiting.poll() is None else 0
        log.seek(0)
        checked = json.load(log)["summary"]["checked"]
    pairs = {
        (alert["id"], finding["id"])
        for alert in deployment.all_alerts()
        for finding in alert["findings"]
        if "/queue/" in finding["state"]
    }
    repeats = sum(count > 1 for count in Counter(finding for _, finding in pairs).values())
    measured = f"{checked} scanned, {len(pairs)} of 100 findings alerted, {repeats} repeated; {kills} workers killed"
    rig.row("1,000 states through the queue", measured, "none lost or repeated")
