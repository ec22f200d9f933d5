"""A larger estate, applied step by step and then changed by hand. The tests run in order."""

import json

import pytest

from harness import permissions, tools
from harness.cloud import Cloud
from harness.deployment import tfwarden
from harness.faults import Fault
from harness.stack import PROVIDER, Stack
from support import (
    ADMIN,
    CONTENTS,
    SSH,
    Bucket,
    allowing,
    drift,
    estate_in,
    ids_in,
    paste,
    report,
    step_without_tfwarden,
    with_provider,
    with_terraform,
)

CANARY = "canary-Zq81xK2"
OUTSIDER = "arn:aws:iam::999999999999:root"
READER = f"""
module "reader" {{
  source           = "{tools.ROOT}/terraform/modules/reader-role"
  scanner_role_arn = "arn:aws:iam::000000000000:root"
}}
output "role" {{ value = module.reader.arn }}
"""


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("platform-cloud")) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def states(cloud):
    return Bucket(cloud, "states")


@pytest.fixture(scope="module")
def platform(cloud, states, tmp_path_factory):
    folder = estate_in(tmp_path_factory.mktemp("platform"), "platform")
    return Stack(cloud, folder).init(**states.backend("platform", table=False))


def by_address(parsed):
    return {
        one["address"]: (one["severity"], *sorted({c["path"] for c in one["changes"]})) for one in parsed["findings"]
    }


def test_ordinary_applies_are_silent(cloud, states, platform):
    for step in (1, 2, 3, 3):
        platform.apply(f"-var=step={step}", "-parallelism=40")
        assert drift(cloud.env, states.url("platform"), code=0)["findings"] == [], step


def test_adopt_finds_nine_in_ten_of_the_objects_from_the_code_alone(cloud, platform, tmp_path):
    copy = Stack(cloud, estate_in(tmp_path / "alone/code", "platform")).init()
    tasks = with_provider(cloud.env | {"TF_VAR_step": "3"}, "adopt", cwd=copy.folder, code=2)["adopts"]
    found = {task["address"]: task["id"] for task in tasks if task["outcome"] == "planned"}
    known = ids_in(platform)
    assert len(found) >= 0.9 * len(known), {task["address"]: task["reason"] for task in tasks if task["reason"]}
    ids_of_type = {(address.split(".")[0], one) for address, one in known.items()}
    assert [at for at, one in found.items() if one != known[at] and (at.split(".")[0], one) in ids_of_type] == []


def test_adopt_writes_code_for_one_object_of_each_type_and_no_secret(cloud, platform, tmp_path):
    code = Stack(cloud, estate_in(tmp_path / "one/copy", "platform")).init()
    tasks = with_provider(cloud.env | {"TF_VAR_step": "3"}, "adopt", cwd=code.folder)["adopts"]
    ids = {task["address"].split(".")[0]: task["id"] for task in tasks if task["outcome"] == "planned"}
    empty = Stack(cloud, tmp_path / "other/empty").write(PROVIDER).init()
    named = [f"--id={type_name}={one}" for type_name, one in ids.items()]
    parsed = with_provider(with_terraform(empty.env), "adopt", "--apply", *named, cwd=empty.folder, code=0)
    assert len(ids) >= 40 and "Zq81xK2" not in (empty.folder / "adopted.tf").read_text() + json.dumps(parsed)


def test_a_scan_is_silent_when_replies_are_spelt_and_ordered_as_awss_schemas_allow(cloud, states, platform):
    cloud.relay(respell=True, reset_calls=True)
    try:
        assert drift(cloud.env, states.url("platform"), code=0)["findings"] == []
        assert cloud.calls()["respelt"] > 10
    finally:
        cloud.relay(respell=False)


def test_the_default_reader_reads_the_estate_by_a_second_opinion_too_and_no_contents(cloud, states, platform, tmp_path):
    reader = Stack(cloud, tmp_path).write(PROVIDER + READER).init().apply()
    keys = cloud.client("sts").assume_role(RoleArn=reader.outputs()["role"], RoleSessionName="scan")["Credentials"]
    names = {"AccessKeyId": "ACCESS_KEY_ID", "SecretAccessKey": "SECRET_ACCESS_KEY", "SessionToken": "SESSION_TOKEN"}
    as_reader = cloud.env | {f"AWS_{variable}": keys[name] for name, variable in names.items()}
    assert drift(as_reader, "-", stdin=platform.run("state", "pull"))["summary"]["checked"] > 60
    made = permissions.calls_made(cloud)
    assert len({call["action"] for call in made}) > 50 and permissions.refused(cloud, made) == []
    forbidden = [
        permissions.call("tfwarden-reader", action) for action in (*CONTENTS, "s3:PutObject", "iam:PutRolePolicy")
    ]
    assert not any(permissions.are_allowed(cloud, forbidden))
    assert {row["verdict"] for row in report(cloud.env, "history", states.url("platform"))["versions"]} == {"ok"}


def test_a_denied_listing_is_unchecked_once_and_its_parents_are_still_checked(cloud, states, platform, tmp_path):
    cloud.client("iam").tag_user(UserName="platform-web", Tags=[{"Key": "team", "Value": "web"}])
    ignored = [{"attribute": "subscriptions"}, {"type": ["aws_sns_topic_subscription", "aws_iam_access_key"]}]
    (tmp_path / "config.json").write_text(json.dumps({"ignore": [one | {"reason": "Apps do"} for one in ignored]}))
    with cloud.faults(Fault("deny", "iam:ListAccessKeys"), Fault("deny", "sns:ListSubscriptionsByTopic")):
        parsed = drift(cloud.env, states.url("platform"), "--config", tmp_path / "config.json", code=2)
    cloud.client("iam").untag_user(UserName="platform-web", TagKeys=["team"])
    [tagged, unchecked] = sorted(parsed["findings"], key=lambda one: one["kind"])
    assert (tagged["address"], unchecked["cause"]) == ('aws_iam_user.team["web"]', "denied")
    assert "aws_iam_user.access_keys" in unchecked["message"] and len(unchecked["addresses"]) == 3


def test_each_extra_child_is_reported_on_its_parent_and_its_step_removes_it(cloud, states, platform):
    ids = platform.outputs()["ids"]
    iam, functions, balancers, route53 = map(cloud.client, ["iam", "lambda", "elbv2", "route53"])
    forward = [{"Type": "forward", "TargetGroupArn": ids["target"]}]

    def records(action, *sets):
        fields = [{"Name": n, "Type": t, "TTL": 60, "ResourceRecords": [{"Value": v}]} for n, t, v in sets]
        changes = [{"Action": action, "ResourceRecordSet": one} for one in fields]
        route53.change_resource_record_sets(HostedZoneId=ids["zone"], ChangeBatch={"Changes": changes})

    iam.attach_user_policy(UserName="platform-api", PolicyArn=ADMIN)
    iam.put_user_policy(UserName="platform-jobs", PolicyName="more", PolicyDocument=allowing("*", None))
    iam.create_access_key(UserName="platform-web")
    iam.add_user_to_group(GroupName="platform", UserName="platform-web")
    iam.attach_group_policy(GroupName="platform", PolicyArn=ADMIN)
    iam.put_group_policy(GroupName="platform", PolicyName="more", PolicyDocument=allowing("*", None))
    invoke = {"Action": "lambda:InvokeFunction", "StatementId": "more"}
    functions.add_permission(FunctionName="platform-web", Principal="*", **invoke)
    functions.create_function_url_config(FunctionName="platform-api", AuthType="NONE")
    balancers.create_listener(LoadBalancerArn=ids["balancer"], Port=8080, Protocol="HTTP", DefaultActions=forward)
    path = [{"Field": "path-pattern", "Values": ["/admin"]}]
    balancers.create_rule(ListenerArn=ids["listener"], Priority=5, Conditions=path, Actions=forward)
    cloud.client("sns").subscribe(TopicArn=ids["topic"], Protocol="sqs", Endpoint=ids["queue"].replace("api", "web"))
    target = {"Id": "more", "Arn": ids["queue"], "Input": json.dumps({"k": CANARY})}
    cloud.client("events").put_targets(Rule="platform", Targets=[target])
    cloud.client("ecr").set_repository_policy(repositoryName="platform", policyText=allowing("ecr:*", OUTSIDER))
    by_hand = ("extra.platform.example.", "TXT", f'"{CANARY}"')
    mark = ("a-shop.platform.example.", "TXT", '"heritage=external-dns,external-dns/owner=default"')
    records("CREATE", by_hand, mark, ("shop.platform.example.", "A", "192.0.2.1"))

    parsed = drift(cloud.env, states.url("platform"), code=2)
    assert by_address(parsed) == {
        'aws_iam_user.team["api"]': ("critical", "policy_arns"),
        'aws_iam_user.team["jobs"]': ("critical", "policy_names"),
        'aws_iam_user.team["web"]': ("critical", "access_keys"),
        "aws_iam_group.this": ("critical", "policy_arns", "policy_names", "users"),
        'aws_lambda_function.team["web"]': ("critical", "permissions"),
        'aws_lambda_function.team["api"]': ("critical", "function_url"),
        "aws_lb.this": ("warning", "listeners"),
        "aws_lb_listener.this": ("warning", "rules"),
        'aws_sns_topic.team["api"]': ("warning", "subscriptions"),
        "aws_cloudwatch_event_rule.this": ("warning", "targets"),
        "aws_ecr_repository.this": ("critical", "policy"),
        "aws_route53_zone.this": ("warning", "records"),
    }
    assert CANARY not in json.dumps(parsed) and "shop.platform" not in json.dumps(parsed)
    steps = [step for one in parsed["findings"] for step in one["next_steps"]]
    assert not [step for step in steps if "terraform" in step.split(": ")[-1].split()]
    for step in (step for step in steps if ": aws " in step):
        paste(cloud, step, platform.folder)
    records("DELETE", by_hand)
    drift(cloud.env, states.url("platform"), code=0)


def test_a_step_that_reverts_does_so_and_what_an_apply_took_in_is_found(cloud, states, platform):
    ids, url = platform.outputs()["ids"], states.url("platform")
    sqs = cloud.client("sqs")

    def open_everything():
        cloud.client("s3").put_bucket_policy(Bucket="platform-api", Policy=allowing("s3:*"))
        queue = sqs.get_queue_url(QueueName="platform-jobs")["QueueUrl"]
        sqs.set_queue_attributes(QueueUrl=queue, Attributes={"Policy": allowing("sqs:*", OUTSIDER)})
        cloud.client("iam").attach_role_policy(RoleName="platform-bare", PolicyArn=ADMIN)
        cloud.client("ec2").authorize_security_group_ingress(GroupId=ids["bare"], IpPermissions=SSH)
        cloud.client("ec2").authorize_security_group_ingress(GroupId=ids["group"], IpPermissions=SSH)

    expected = {
        'aws_s3_bucket.team["api"]': ("critical", "policy"),
        'aws_sqs_queue.team["jobs"]': ("critical", "policy"),
        "aws_iam_role.bare": ("critical", "managed_policy_arns"),
        "aws_security_group.bare": ("critical", "ingress"),
        'aws_security_group.team["web"]': ("critical", "ingress"),
    }
    open_everything()
    cloud.client("sns").set_topic_attributes(
        TopicArn=ids["topic"], AttributeName="Policy", AttributeValue=allowing("sns:*")
    )
    cloud.client("kms").put_key_policy(KeyId=ids["key"], PolicyName="default", Policy=allowing("kms:*", OUTSIDER))
    parsed = drift(cloud.env, url, code=2)
    defaults = dict.fromkeys(['aws_sns_topic.team["api"]', "aws_kms_key.this"], ("critical", "policy"))
    assert by_address(parsed) == expected | defaults
    text = tfwarden(cloud.env, "drift", url, "--plugin-dir", tools.plugin_dir()).stdout
    assert "now allows s3:* to *" in text and "tcp 22 from 0.0.0.0/0" in text
    for finding in parsed["findings"]:
        paste(cloud, step_without_tfwarden(finding), platform.folder)
    drift(cloud.env, url, code=0)

    open_everything()
    platform.apply()
    absorbed = report(cloud.env, "check", url, code=2)
    assert by_address(absorbed) == expected and {one["kind"] for one in absorbed["findings"]} == {"drift_absorbed"}
    [newest, before, *_] = report(cloud.env, "history", url)["versions"]
    assert newest["verdict"] == "drift_absorbed" and absorbed["findings"][0]["absorbed_serial"] == newest["serial"]
    old = states.s3.get_object(Bucket=states.name, Key="platform", VersionId=before["version"])["Body"].read().decode()
    assert by_address(report(cloud.env, "check", "-", url, stdin=old, code=2)) == expected
    for finding in absorbed["findings"]:
        paste(cloud, step_without_tfwarden(finding), platform.folder)
    platform.apply()
    drift(cloud.env, url, code=0)


def test_changes_beside_secrets_are_readable_and_show_none(cloud, states, platform):
    ids, url = platform.outputs()["ids"], states.url("platform")
    iam, machines, ecs, api = map(cloud.client, ["iam", "stepfunctions", "ecs", "apigatewayv2"])
    definition = machines.describe_state_machine(stateMachineArn=ids["machine"])["definition"]
    machines.update_state_machine(stateMachineArn=ids["machine"], definition=definition.replace(":5", ":50"))
    [container] = ecs.describe_task_definition(taskDefinition="platform")["taskDefinition"]["containerDefinitions"]
    tags = [{"key": "owner", "value": "platform"}]
    ecs.register_task_definition(family="platform", containerDefinitions=[container | {"image": "other:2"}], tags=tags)
    policy = iam.get_role_policy(RoleName="platform-api", PolicyName="read")["PolicyDocument"]
    policy["Statement"][0]["Action"].append("iam:PassRole")
    iam.put_role_policy(RoleName="platform-api", PolicyName="read", PolicyDocument=json.dumps(policy))
    iam.update_role(RoleName="platform-jobs", Description=f"{CANARY}-2")
    cloud.client("dynamodb").update_table(TableName="platform", DeletionProtectionEnabled=False)
    protection = [{"Key": "deletion_protection.enabled", "Value": "false"}]
    cloud.client("elbv2").modify_load_balancer_attributes(LoadBalancerArn=ids["balancer"], Attributes=protection)
    cloud.client("lambda").update_function_configuration(
        FunctionName="platform-api", Description=f"{CANARY}-2", Environment={"Variables": {"DATABASE": f"{CANARY}-2"}}
    )
    api.update_stage(ApiId=ids["api"], StageName="live", StageVariables={"backend": f"{CANARY}-2"})
    api.create_deployment(ApiId=ids["api"], StageName="live")
    events = cloud.client("events")
    events.put_rule(Name="platform", EventPattern=json.dumps({"source": ["other"], "detail": {"code": [CANARY]}}))
    [target] = events.list_targets_by_rule(Rule="platform")["Targets"]
    events.put_targets(Rule="platform", Targets=[target | {"Input": target["Input"].replace(":1", ":2")}])

    parsed = drift(cloud.env, url, code=2)
    assert by_address(parsed) == {
        "aws_sfn_state_machine.this": ("warning", "definition.States.Call.Parameters.Timeout"),
        "aws_ecs_task_definition.this": ("warning", 'container_definitions["app"].image'),
        'aws_iam_role_policy.team["api"]': ("critical", "policy"),
        'aws_iam_role.team["jobs"]': ("warning", "description"),
        "aws_dynamodb_table.this": ("critical", "deletion_protection_enabled"),
        "aws_lb.this": ("critical", "enable_deletion_protection"),
        'aws_lambda_function.team["api"]': ("warning", "description", "environment[0].variables.DATABASE"),
        "aws_apigatewayv2_stage.this": ("warning", "stage_variables.backend"),
        "aws_cloudwatch_event_rule.this": ("warning", "event_pattern.detail.code", "event_pattern.source"),
        "aws_cloudwatch_event_target.this[0]": ("warning", "input.retries"),
    }
    plugins = ["--plugin-dir", tools.plugin_dir()]
    text = tfwarden(cloud.env, "drift", url, *plugins).stdout
    [line] = [line for line in text.splitlines() if "iam:PassRole" in line]
    assert len(line) < 80 and "other:2" in text
    before = report(cloud.env, "history", url)["versions"][0]["version"]
    platform.apply("-refresh-only")
    diffs = [
        tfwarden(cloud.env, "diff", f"{url}?versionId={before}", url, *plugins, "--format", form).stdout
        for form in ("text", "json")
    ]
    assert all("input.retries" in one for one in diffs)
    assert "Zq81xK2" not in f"{text} {parsed} {diffs}"
