"""From an existing bucket to a passed drill, then each link broken in turn, then the routes. The tests run in order."""

import contextlib
import json
import re
import signal
import subprocess

import cfnlint.api
import jsonschema
import pytest
from destinations import Destinations
from newcomer import HOME, OTHER, Newcomer

from harness import build, environment, tools
from harness.cloud import Cloud, wait_for
from harness.deployment import tfwarden
from harness.faults import Fault
from support import credentials, report, state

READER = f"arn:aws:iam::{OTHER}:role/tfwarden-reader"


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("newcomer")) as cloud, Destinations() as destinations:
        yield Newcomer(cloud, destinations).apply(
            state_bucket={}, cloudtrail={"enabled": True}, schedule_minutes={"drill": 10080}
        )


def test_the_first_scan_says_what_it_could_not_check_and_the_drill_names_the_missing_role(new):
    report(new.env, "scan", "--wait", "--timeout", "2m", code=3)
    [first] = new.all_alerts()
    jsonschema.validate(first, json.loads((tools.ROOT / "docs/alert.schema.json").read_text()))
    [gap] = first["summary"]["not_checked"]
    assert (first["summary"]["states"], gap["cause"], gap["states"]) == (4, "role_failed", 2)
    wait_for("the summary in Teams", lambda: new.destinations.having("teams", "Watching 4 states"))
    assert list(new.drill(code=2)) == [f"role {READER}"]


def for_the_emulator(template, account):
    """It does not fill in a condition's account and region, and takes aws:PrincipalArn for the session's and not the role's."""
    for name, value in {"AccountId": account, "Region": environment.REGION}.items():
        template = template.replace(f'{{"Ref":"AWS::{name}"}}', f'"{value}"')
    scanner = "tfwarden-drift-scan"
    return template.replace(f"iam::{HOME}:role/{scanner}", f"sts::{HOME}:assumed-role/{scanner}/{scanner}")


def test_the_organisations_template_makes_the_role_that_the_pattern_finds(new):
    planned = new.organisation_templates()
    assert planned["role_pattern"].format(account=OTHER) == READER
    for template in planned["templates"].values():
        assert cfnlint.api.lint(template) == []
    for account, env in ((OTHER, new.other), (HOME, None)):
        stacks = new.cloud.client("cloudformation", env=env)
        for name, template in planned["templates"].items():
            stacks.create_stack(
                StackName=name, TemplateBody=for_the_emulator(template, account), Capabilities=["CAPABILITY_NAMED_IAM"]
            )
            stacks.get_waiter("stack_create_complete").wait(
                StackName=name, WaiterConfig={"Delay": 1, "MaxAttempts": 30}
            )
            made = stacks.describe_stack_resources(StackName=name)["StackResources"]
            assert bool(made) == bool(env), "the main module has made the home account's"
    [target] = new.cloud.client("events", env=new.other).list_targets_by_rule(Rule="tfwarden-write-calls")["Targets"]
    assert target["Arn"] == new.outputs["event_bus_arn"]
    # A running scanner remembers a refusal for half a minute.
    scan = ("scan", new.old.url("prod"), "--wait")
    wait_for("the role to be used", lambda: tfwarden(new.env, *scan).returncode == 0, seconds=90, pause=3)
    assert report(new.env, *scan, code=0)["summary"]["checked"] == 2


def test_a_state_cannot_use_an_account_that_no_rule_gives_it(new):
    new.put_log_group("home/trespasser", new.other)
    [finding] = report(new.env, "scan", new.old.url("home/trespasser"), "--wait", code=3)["findings"]
    assert finding["cause"] == "other_account"
    report(new.env, "ack", finding["id"])


def test_an_operators_drill_passes_reaches_every_route_pages_nobody_and_leaves_nothing(new):
    before, people = report(new.env, "status"), new.subscribe(new.outputs["text_topic_arn"])
    new.heartbeat()
    done = tfwarden(credentials(new, "operator", new.outputs["policies"]["cli_operator"]), "drill")
    assert done.returncode == 0 and "The drill passed: 19 steps." in done.stdout, done.stdout + done.stderr
    assert done.stdout.count("Its event reached state-check") == 2 and "canary" not in done.stdout
    drilled = {alert["findings"][0]["kind"] for alert in new.all_alerts() if alert.get("drill")}
    assert drilled == {"state_corrupt", "lock_stale", "drift_changed", "test_alert"}
    [text] = new.drain(people)
    assert "Drill: Test alert" in text and "Nothing is wrong" in text
    assert len(new.destinations.having("teams", "Drill: ")) == len(new.destinations.having("webhook", "Drill: ")) == 2
    assert {event["event_action"] for event in new.destinations.got["pagerduty"]} == {"resolve"}
    after = report(new.env, "status")
    assert new.leftovers() == [] and after["findings"] == before["findings"] and "drill/" not in json.dumps(after)
    assert {feed["account"] for feed in report(new.env, "doctor", new.url(""))["feeds"]} == {HOME, OTHER}


def test_a_missing_notification(new):
    s3 = new.cloud.client("s3")
    kept = s3.get_bucket_notification_configuration(Bucket=new.bucket)["LambdaFunctionConfigurations"]
    s3.put_bucket_notification_configuration(Bucket=new.bucket, NotificationConfiguration={})
    broken = new.drill("10s", code=2)
    s3.put_bucket_notification_configuration(
        Bucket=new.bucket, NotificationConfiguration={"LambdaFunctionConfigurations": kept}
    )
    [(name, step)] = broken.items()
    assert name == f"bad write in s3://{new.bucket}" and "notification" in step["detail"] and "Apply" in step["cure"]


@contextlib.contextmanager
def denied(new, role, action):
    iam, names = new.cloud.client("iam"), {"RoleName": f"tfwarden-{role}", "PolicyName": "broken"}
    statement = {"Effect": "Deny", "Action": action, "Resource": "*"}
    iam.put_role_policy(**names, PolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    try:
        yield
    finally:
        iam.delete_role_policy(**names)


def test_missing_permissions(new):
    with denied(new, "state-check", "s3:GetObject*"), denied(new, "reader", "sns:*"):
        broken = new.drill("10s", code=2)
    assert sorted(name.split(" in ")[0] for name in broken) == ["bad write", "bad write", "drift"]
    assert all("denied" in step["detail"].lower() or "not authorized" in step["detail"] for step in broken.values())
    with denied(new, "lock-reaper", "dynamodb:Scan"):
        assert sorted(new.drill(code=2)) == sorted(f"stale lock in s3://{name}" for name in (new.bucket, new.old.name))
    assert new.leftovers() == []


def test_a_disabled_schedule_a_disconnected_queue_and_a_revoked_webhook(new):
    scheduler, functions = new.cloud.client("scheduler"), new.cloud.client("lambda")
    schedule = scheduler.get_schedule(GroupName="tfwarden", Name="drift-scan")
    schedule = {
        key: schedule[key] for key in ("Name", "GroupName", "ScheduleExpression", "FlexibleTimeWindow", "Target")
    }
    mappings = functions.list_event_source_mappings(FunctionName="tfwarden-drift-scan")["EventSourceMappings"]
    [mapping] = [one["UUID"] for one in mappings if one["EventSourceArn"].endswith("-work")]

    def switch(on):
        scheduler.update_schedule(**schedule, State="ENABLED" if on else "DISABLED")
        functions.update_event_source_mapping(UUID=mapping, Enabled=on)
        new.destinations.down = {} if on else {"teams": 404}

    switch(False)
    broken = new.drill(code=2)
    switch(True)
    assert [name.split(" (")[0] for name in broken] == ["work queue", "schedule of drift-scan", "route to Teams"]
    assert "404" in json.dumps(broken) and "canary" not in json.dumps(broken)


def test_a_queue_that_nothing_reads_and_a_notify_that_hears_nothing(new):
    with new.cloud.faults(Fault("deny", "dynamodb:.*", r'"(run|receipt)".*"json"|"json".*"(run|receipt)"')):
        broken = new.drill("5s", code=2)
    assert (
        "took no job" in broken["work queue"]["detail"] and "notify did not get it" in broken["test message"]["detail"]
    )


def test_ctrl_c_cleans_up_and_two_drills_never_run_at_once(new):
    command = [build.for_this_machine() / "tfwarden", "drill"]
    with new.cloud.faults(Fault("slow", "lambda:POST", "stale_lock", wait=30)):
        running = subprocess.Popen(command, env=environment.guarded(new.env), stdout=subprocess.PIPE, text=True)
        wait_for("the drill's objects", new.leftovers)
        second = tfwarden(new.env, "drill")
        running.send_signal(signal.SIGINT)
        printed = running.communicate(timeout=20)[0]
    assert second.returncode == 1 and "another drill is running" in second.stderr
    assert running.returncode == 130 and "clean up" in printed and "passed" not in printed and new.leftovers() == []


@pytest.mark.parametrize("kind", ["fail", "lose_reply"])
def test_one_failed_call_to_a_function_breaks_no_link_and_repeats_no_message(new, kind):
    # A message names who asked for it. That of the interrupted drill above may still be on its way.
    person = f"tester-of-{kind}"
    with new.cloud.faults(Fault(kind, "lambda:POST", '"message"', times=1)):
        assert new.drill(env=new.env | {"USER": person}) == {}
    assert len(new.destinations.having("webhook", f"{person}@")) == 1


def broken_on_schedule(new, **down):
    new.destinations.down = down
    steps = new.invoke("drill", {})
    new.destinations.down = {}
    assert steps, "another drill was running"
    return [f"{step['name']}: {step['detail']}" for step in steps if step["outcome"] != "passed"]


def test_the_scheduled_drill_passes_under_its_own_role_and_counts_what_is_broken(new):
    new.heartbeat()
    broken = broken_on_schedule(new, webhook=410)
    assert len(broken) == 1 and broken[0].startswith("route to the webhook"), broken
    # This run comes second because the emulator may log the last line of one run only when the next has ended.
    assert broken_on_schedule(new) == []
    assert re.findall(r'"DrillFailures":(\d+)', new.logs()) in (["1", "0"], ["1"])
    [alarm] = new.cloud.client("cloudwatch").describe_alarms(AlarmNames=["tfwarden-drill-failed"])["MetricAlarms"]
    assert alarm["MetricName"] == "DrillFailures" and new.leftovers() == []
    new.cloud.client("cloudwatch").set_alarm_state(AlarmName=alarm["AlarmName"], StateValue="ALARM", StateReason="1")
    wait_for("the alarm", lambda: new.destinations.having("webhook", "tfwarden-drill-failed"))
    assert not any("drill" in key for key in new.destinations.pages)


def test_a_page_opens_and_closes_and_a_destination_that_was_down_loses_nothing(new):
    got, hostile = new.destinations, "[x](https://example.com) **é**.tfstate"

    def pages():
        return sorted(page["source"] for page in got.pages.values() if page["class"] == "state_corrupt")

    got.down = {"webhook": 429}
    for key in ("paged.tfstate", hostile):
        for body in (state(1), "{"):
            new.old.put(key, body)
    wait_for("two pages", lambda: pages() == [new.old.url(hostile), new.old.url("paged.tfstate")])
    wait_for("Teams", lambda: len(got.having("teams", "State corrupt")) == 2)
    new.old.put("paged.tfstate", state(2))
    report(new.env, "ack", "--state", "*example*")
    got.down = {}

    def caught_up():
        new.invoke("notify", {"job": "deliver"})
        return pages() == [] and len(got.having("webhook", "State corrupt")) == 2

    wait_for("the pages to close, and the webhook to catch up", caught_up, pause=1)


def test_the_largest_alert_fits_each_destination_and_no_secret_is_logged(new):
    change = {"path": "tags", "before": "語" * 100, "after": '"' * 300}
    finding = {
        "kind": "drift_changed",
        "severity": "critical",
        "status": "new",
        "state": "s3://b/large",
        "changes": [change],
    }
    findings = [finding | {"id": f"large{n}", "address": "語" * 200, "message": "🔥" * 100} for n in range(90)]
    alert = {"id": "large", "time": "2030-01-01T00:00:00Z", "severity": "critical", "findings": findings}
    new.invoke("notify", {"Records": [{"Sns": {"Message": json.dumps(alert)}}]})
    got = new.destinations

    def all_paged():
        new.invoke("notify", {"job": "deliver"})
        return len(got.having("pagerduty", "s3://b/large")) >= 90

    wait_for("what one invocation had no time for", all_paged, seconds=120, pause=1)
    assert sum(len(part["data"]["findings"]) for part in got.having("webhook", "s3://b/large")) == 90
    assert len(got.having("teams", "s3://b/large")) == 1 and len(got.having("pagerduty", "s3://b/large")) == 90
    table = new.cloud.client("dynamodb").scan(TableName="tfwarden-records")["Items"]
    assert got.refused == [] and "canary" not in new.logs() + json.dumps(table) + new.stack.state_file.read_text()
