"""`init` looks at a bucket and changes nothing."""

import json

from harness.deployment import tfwarden
from harness.faults import Fault
from support import Bucket, report, state, state_of


def in_account(account):
    return state_of("aws_sqs_queue", id="q", arn=f"arn:aws:sqs:eu-west-1:{account}:q")


def test_it_finds_the_key_table_topic_and_accounts_and_prints_formatted_code(cloud, bucket, stack):
    key = cloud.client("kms").create_key()["KeyMetadata"]["Arn"]
    topic = cloud.client("sns").create_topic(Name="init-events")["TopicArn"]
    allow = {
        "Effect": "Allow",
        "Principal": {"Service": "s3.amazonaws.com"},
        "Action": "sns:Publish",
        "Resource": topic,
    }
    cloud.client("sns").set_topic_attributes(
        TopicArn=topic, AttributeName="Policy", AttributeValue=json.dumps({"Statement": [allow]})
    )
    notification = {"TopicConfigurations": [{"TopicArn": topic, "Events": ["s3:ObjectCreated:*"]}]}
    bucket.s3.put_bucket_notification_configuration(Bucket=bucket.name, NotificationConfiguration=notification)
    bucket.put("tf/prod/a", in_account("222222222222"), ServerSideEncryption="aws:kms", SSEKMSKeyId=key)
    bucket.put('tf/${file("x")}', in_account("333333333333"))
    bucket.put("tf/home.tfstate", in_account("000000000000"))
    bucket.put("tf/notes.txt", "no state")
    bucket.put("elsewhere", in_account("444444444444"))
    bucket.row(f"{bucket.name}/tf/prod/a-md5", Digest="0")
    Bucket(cloud, "init-bystander").row(f"{bucket.name}-other/k-md5", Digest="0")

    cloud.calls()
    found = report(cloud.env, "init", bucket.url("tf/"), code=0)
    assert set(cloud.calls()) <= {
        "s3:GET",
        "s3:HEAD",
        "sts:GetCallerIdentity",
        *(f"dynamodb:{one}" for one in ("ListTables", "DescribeTable", "GetItem", "Scan")),
    }
    assert (found["region"], found["lock_table"], found["kms_key_arns"]) == ("us-east-1", bucket.table, [key])
    assert (found["events"], found["topic_arn"], found["summary"]["checked"]) == ("topic", topic, 3)
    assert found["rules"] == [
        {"match": ["tf/prod/*"], "accounts": ["222222222222"]},
        {"match": ['tf/$?file("x")?'], "accounts": ["333333333333"]},
    ]
    assert tfwarden(cloud.env, "init", bucket.url("tf")).stdout == found["module"]
    stack.write(found["module"]).run("fmt", "-check", "-diff")


def test_what_it_could_not_look_at_is_said_and_the_block_still_comes(cloud, bucket, stack):
    bucket.put("a.tfstate", state(1))
    bucket.put("broken\nmodule.tfstate", "{")
    with cloud.faults(Fault("deny", "dynamodb:ListTables")):
        done = tfwarden(cloud.env, "init", bucket.url())
        assert report(cloud.env, "init", bucket.url(), "--lock-table", "named")["lock_table"] == "named"
    assert done.returncode == 3 and "--lock-table" in done.stdout and "It was not read" in done.stdout
    assert 'events = "sweep"' in done.stdout and "settings = " not in done.stdout
    stack.write(done.stdout).run("fmt", "-check", "-diff")


def test_what_is_no_bucket_is_named(cloud, bucket):
    bucket.put("a.tfstate", state(1))
    for given, cause in [
        ("s3://no-such-bucket", "does not exist"),
        (".", "s3://BUCKET"),
        (bucket.url("a.tfstate"), "one state"),
    ]:
        done = tfwarden(cloud.env, "init", given)
        assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr
