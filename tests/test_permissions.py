"""An IAM simulator that others wrote judges the functions' roles. These run after the other tests of a deployment."""

import json

from harness import permissions
from harness.faults import Fault
from support import CONTENTS, report, scan, state_of

FUNCTIONS = ("state-check", "drift-scan", "lock-reaper", "notify", "drift-revert")


def test_a_wide_drill_says_what_a_scan_could_not_read_and_its_json_names_nothing(deployment):
    arn = deployment.cloud.client("sns").create_topic(Name="canary-topic")["TopicArn"]
    body = state_of("aws_sns_topic", id=arn, arn=arn, name="canary-topic")
    deployment.cloud.client("s3").put_object(Bucket=deployment.bucket, Key="canary-wide", Body=body)
    with deployment.cloud.faults(Fault("deny", "sns:GetTopicAttributes")):
        parsed = report(deployment.env, "drill", "--wide", "--timeout", "20s")
    unread = [one for one in parsed["types"] if one["type"] == "aws_sns_topic" and one["cause"] == "denied"]
    assert unread and "reader_also_allow" in unread[0]["cure"], parsed["types"]
    assert not [word for word in ("canary", "000000000000", "arn:", "s3://", "tfwarden-") if word in json.dumps(parsed)]


def test_every_call_that_the_functions_made_is_allowed(deployment):
    scan(deployment, "canary-wide")
    made = permissions.calls_made(deployment.cloud)
    assert {call["role"] for call in made} >= {"tfwarden-drift-scan", "tfwarden-state-check", "tfwarden-reader"}
    assert permissions.refused(deployment.cloud, made) == []


def test_no_function_can_write_a_state_or_read_other_contents(deployment):
    state = f"arn:aws:s3:::{deployment.bucket}/team/app.tfstate"
    writes = [(action, state) for action in ("s3:PutObject", "s3:DeleteObject", "s3:DeleteObjectVersion")]
    reads = [(action, f"arn:aws:{action.split(':')[0]}:us-east-1:000000000000:other") for action in CONTENTS]
    reads.append(("s3:GetObject", "arn:aws:s3:::other/file"))
    calls = [permissions.call(f"tfwarden-{name}", *one) for name in FUNCTIONS for one in writes + reads]
    assert len(permissions.refused(deployment.cloud, calls)) == len(calls)
    assert permissions.are_allowed(
        deployment.cloud, [permissions.call("tfwarden-drift-scan", "s3:GetObject", state)]
    ) == [True]
