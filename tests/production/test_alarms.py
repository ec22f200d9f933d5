"""The emulator neither reads metrics from logs nor raises an alarm on missing data, so these do those two steps."""

import json
import re
import time

import pytest

from harness.cloud import wait_for
from harness.faults import Fault


def alarm(team, name):
    [found] = team.cloud.client("cloudwatch").describe_alarms(AlarmNames=[f"tfwarden-{name}"])["MetricAlarms"]
    return found


def in_slack(team, name):
    return [message for message in team.slack("canary-webhook") if f"tfwarden-{name}" in json.dumps(message)]


def emitted(team, watched):
    """The sum of the alarm's metric over the lines that CloudWatch would take for embedded metrics."""
    total, dimensions = 0, {one["Name"]: one["Value"] for one in watched["Dimensions"]}
    for line in map(json.loads, re.findall(r'^\{.*"_aws".*\}$', team.deployment.logs(), re.MULTILINE)):
        [declared] = line["_aws"]["CloudWatchMetrics"]
        names = [metric["Name"] for metric in declared["Metrics"]]
        if declared["Namespace"] == watched["Namespace"] and watched["MetricName"] in names:
            assert [{name: line[name] for name in names} for names in declared["Dimensions"]] == [dimensions]
            total += line[watched["MetricName"]]
    return total


@pytest.mark.parametrize("function", ["state-check", "drift-scan", "lock-reaper"])
def test_each_schedule_feeds_its_alarm_and_silence_reaches_slack(team, function):
    name = f"{function}-silent"
    watched, cloudwatch = alarm(team, name), team.cloud.client("cloudwatch")
    before = emitted(team, watched)
    target = team.cloud.client("scheduler").get_schedule(GroupName="tfwarden", Name=function)["Target"]
    team.deployment.invoke(function, json.loads(target["Input"]))
    wait_for("the run to be counted", lambda: emitted(team, watched) > before, 120, pause=1)

    assert watched["TreatMissingData"] == "breaching"
    metric = {key: watched[key] for key in ("MetricName", "Dimensions")}
    cloudwatch.put_metric_data(Namespace=watched["Namespace"], MetricData=[metric | {"Value": 1}])
    assert alarm(team, name)["StateValue"] == "OK"
    cloudwatch.set_alarm_state(AlarmName=watched["AlarmName"], StateValue="ALARM", StateReason="no data")
    [message] = wait_for("the alarm in Slack", lambda: in_slack(team, name))
    assert message["text"] == "tfwarden itself needs attention" and "tfwarden ack" not in json.dumps(message)


def test_a_function_that_fails_rings_its_alarm(team):
    # Only its own records: a notify that is denied while it sends keeps its turn for a minute.
    denied = Fault("deny", "dynamodb:.*", '"lock"')
    with team.cloud.faults(denied), pytest.raises(RuntimeError, match="AccessDenied"):
        team.deployment.invoke("lock-reaper", {})
    watched, cloudwatch, now = alarm(team, "lock-reaper-errors"), team.cloud.client("cloudwatch"), time.time()
    metric = {key: watched[key] for key in ("Namespace", "MetricName", "Dimensions", "Period")}
    points = cloudwatch.get_metric_statistics(**metric, StartTime=now - 600, EndTime=now + 60, Statistics=["Sum"])
    assert sum(point["Sum"] for point in points["Datapoints"]) >= 1
    # The emulator looks at its alarms only when some metric is put.
    cloudwatch.put_metric_data(Namespace="test", MetricData=[{"MetricName": "Tick", "Value": 1}])
    wait_for("the alarm in Slack", lambda: in_slack(team, "lock-reaper-errors"))
    assert any('"tfwarden-lock-reaper-errors"' in text for text in team.deployment.drain(team.text_queue))
