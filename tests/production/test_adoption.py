"""An afternoon of adopting tfwarden, and what follows. The tests run in order."""

import json
import subprocess

import jsonschema
import pytest
from botocore.exceptions import ClientError
from team import BROKEN_ROLE, PRODUCTION

from harness import environment, tools
from harness.cloud import wait_for
from harness.faults import Fault
from harness.stack import PROVIDER, Stack
from support import SSH, lock_record, state, state_of

LOGS = 'resource "aws_cloudwatch_log_group" "g" {\n  for_each = toset(["it\'s"])\n  name = "unit"\n  retention_in_days = 7\n}\n'
UNIT = "web/app/terraform.tfstate"


def test_the_bucket_is_hardened_and_the_functions_fit_a_new_account(team):
    bucket, s3 = {"Bucket": team.deployment.bucket}, team.s3
    [encryption] = s3.get_bucket_encryption(**bucket)["ServerSideEncryptionConfiguration"]["Rules"]
    assert encryption["ApplyServerSideEncryptionByDefault"]["KMSMasterKeyID"] == team.deployment.outputs["kms_key_arn"]
    assert s3.get_bucket_versioning(**bucket)["Status"] == "Enabled"
    assert all(s3.get_public_access_block(**bucket)["PublicAccessBlockConfiguration"].values())
    assert s3.get_bucket_logging(**bucket)["LoggingEnabled"]["TargetBucket"] == "access-logs"
    [replication] = s3.get_bucket_replication(**bucket)["ReplicationConfiguration"]["Rules"]
    assert replication["Destination"]["Bucket"] == "arn:aws-us-gov:s3:::replica"
    with pytest.raises(ClientError, match="protected"):
        team.cloud.client("dynamodb").delete_table(TableName=team.deployment.outputs["lock_table"])

    roles = [role["RoleName"] for role in team.cloud.client("iam").list_roles()["Roles"]]
    roles = [team.cloud.client("iam").get_role(RoleName=name)["Role"] for name in roles if name.startswith("tfwarden")]
    assert len(roles) == 8 and all("boundary" in r["PermissionsBoundary"]["PermissionsBoundaryArn"] for r in roles)
    functions = team.cloud.client("lambda")
    for function in functions.list_functions()["Functions"]:
        reserved = functions.get_function_concurrency(FunctionName=function["FunctionName"])
        assert function["MemorySize"] <= 3008 and "ReservedConcurrentExecutions" not in reserved


def test_the_modules_state_moves_into_its_bucket_and_a_second_plan_is_empty(team):
    stack, block = team.deployment.stack, team.deployment.outputs["backend"]
    block = block.replace("CHOOSE/A/KEY", "tfwarden").replace("{", "{\n  use_path_style = true", 1)
    (stack.folder / "backend.tf").write_text(f"terraform {{\n{block}\n}}\n")
    stack.init("-migrate-state", "-force-copy")
    assert team.s3.head_object(Bucket=team.deployment.bucket, Key="tfwarden.tfstate")["ContentLength"] > 10_000
    stack.run("plan", "-detailed-exitcode")


def test_the_first_scan_of_two_accounts_is_one_summary_and_each_channel_gets_its_part(team):
    unit = Stack(team.cloud, team.cloud.folder / "live/web/app").write(PROVIDER + LOGS)
    unit.init(**team.deployment.backend(UNIT)).apply()
    team.cloud.client("logs").put_retention_policy(logGroupName="unit", retentionInDays=1)
    team.put_log_group("production/db", team.production, days=3)
    team.put_log_group("production/clean", team.production, days=7)
    team.put_log_group("broken/a", team.production)

    [summary] = team.scan(code=2)
    jsonschema.validate(summary, json.loads((tools.ROOT / "docs/alert.schema.json").read_text()))
    assert summary["title"] == "First scan: 2 findings in 3 states"
    assert {(f["state"].split("/", 3)[3], f.get("cause", f["kind"])) for f in summary["findings"]} == {
        (UNIT, "drift_changed"),
        ("production/db", "drift_changed"),
        ("broken/a", "role_failed"),
    }
    [theirs] = wait_for("the owner's channel", lambda: team.slack("sre"))
    [general] = wait_for("the general channel", lambda: team.slack("canary-webhook"))
    assert theirs["text"] == "First scan: Drift in production/db" and "production/" not in json.dumps(general)
    [for_amazon_q] = map(json.loads, team.deployment.drain(team.text_queue))
    assert (for_amazon_q["source"], for_amazon_q["content"]["title"]) == ("custom", summary["title"])
    assert team.scan(code=2) == []


def test_doctor_names_the_role_that_is_missing(team):
    findings = team.run("doctor", team.deployment.url(""), code=2)["findings"]
    assert [(finding["kind"], finding["state"]) for finding in findings] == [("misconfigured", BROKEN_ROLE)]


def test_the_suggested_revert_works_as_pasted_under_terragrunt(team):
    [finding] = team.deployment.findings(UNIT)
    (team.cloud.folder / "live/web/app/terragrunt.hcl").write_text("")
    terragrunt = {
        "PATH": f"{tools.program('terragrunt').parent}:{team.cloud.env['PATH']}",
        "TG_TF_PATH": str(tools.program("terraform")),
        "TF_CLI_ARGS_init": f"-plugin-dir={tools.launcher_dir()}",
    }
    command, env = finding["next_steps"][0].split(": ", 1)[1], environment.guarded(team.cloud.env | terragrunt)
    subprocess.run(["bash", "-c", command], cwd=team.cloud.folder, env=env, input="yes\n", text=True, check=True)
    [alert] = team.scan(team.deployment.url(UNIT), code=0)
    assert [(alerted["id"], alerted["status"]) for alerted in alert["findings"]] == [(finding["id"], "resolved")]


def test_an_attached_bucket_is_watched_through_its_own_topic_and_its_lock_table_by_arn(team):
    for serial in (2, 1):
        team.old.put("k", state(serial))
    team.deployment.await_finding(team.old.url("k"), lambda finding: finding["kind"] == "serial_regressed")
    [subscriber] = team.s3.get_bucket_notification_configuration(Bucket=team.old.name)["TopicConfigurations"]
    assert subscriber["TopicArn"] == team.topic
    team.old.row(f"{team.old.name}/k", Info=lock_record(0, operation="OperationTypePlan"))
    team.deployment.invoke("lock-reaper", {})
    assert [row["state"] for row in team.run("status")["states"] if row["lock"]] == [team.old.url("k")]


def test_a_bucket_that_is_denied_is_one_alert_and_its_siblings_do_not_look_like_drift(team):
    ec2, deployment = team.cloud.client("ec2"), team.deployment
    vpc = ec2.create_vpc(CidrBlock="10.5.0.0/16")["Vpc"]["VpcId"]
    group = ec2.create_security_group(GroupName="shared", Description="shared", VpcId=vpc)["GroupId"]
    [rule] = ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)["SecurityGroupRules"]
    port = {"from_port": 22, "to_port": 22, "ip_protocol": "tcp", "cidr_ipv4": "0.0.0.0/0", "security_group_id": group}
    team.quiet.put("rule", state_of("aws_vpc_security_group_ingress_rule", id=rule["SecurityGroupRuleId"], **port))
    parent = state_of("aws_security_group", id=group, ingress=[])
    team.s3.put_object(Bucket=deployment.bucket, Key="group", Body=parent)
    assert [alert["findings"] for alert in team.scan()] == [[]]

    before = len(deployment.all_alerts())
    deployment.restart("drift-scan")
    with team.cloud.faults(Fault("deny", "s3:.*", f"^/{team.quiet.name}")):
        deployment.invoke("state-check", {"job": "sweep"})
        deployment.invoke("lock-reaper", {})
        team.scan(deployment.url("group"), code=0)
        assert team.run("scan", "--wait")["summary"]["unchecked"] == 2
    [alert] = deployment.all_alerts()[before:]
    assert [(f["state"], f["cause"]) for f in alert["findings"]] == [(f"s3://{team.quiet.name}", "unlisted")]

    deployment.invoke("state-check", {"job": "sweep"})
    deployment.invoke("lock-reaper", {})
    assert team.scan() == [] and "unlisted" not in json.dumps(team.run("status")["findings"])


def test_redeploying_keeps_ids_and_acknowledgements_and_can_turn_on_the_search_for_unmanaged_resources(team):
    [acknowledged] = team.run("ack", "--state", "production/*", "--reason", "a planned change")["acknowledged"]
    team.cloud.client("logs", env=team.production).create_log_group(logGroupName="/made-by-hand")
    team.deploy(drift={"unmanaged": True})
    findings = [finding for alert in team.scan() for finding in alert["findings"]]
    assert {finding["kind"] for finding in findings} == {"unmanaged"}
    assert any('id = "/made-by-hand"' in finding.get("import_block", "") for finding in findings)
    assert [finding["id"] for finding in team.run("status")["findings"] if finding["acknowledged"]] == [acknowledged]


def test_a_provider_in_the_home_account_cannot_read_a_parameter_or_a_state(team):
    team.cloud.client("ssm").put_parameter(Name="secret", Type="SecureString", Value="canary")
    for key, body in {
        "contents/parameter": state_of("aws_ssm_parameter", id="secret", name="secret"),
        "contents/object": state_of("aws_s3_object", id="group", bucket=team.deployment.bucket, key="group"),
    }.items():
        team.s3.put_object(Bucket=team.deployment.bucket, Key=key, Body=body)
    alerts = team.scan(team.deployment.url("contents"), code=3)
    assert [finding["cause"] for alert in alerts for finding in alert["findings"]] == ["denied", "denied"]


def test_the_other_account_forwards_its_write_calls_to_the_home_bus(team):
    events = team.cloud.client("events", env=team.production)
    [target] = events.list_targets_by_rule(Rule="tfwarden-write-calls")["Targets"]
    assert target["Arn"] == team.deployment.outputs["event_bus_arn"] and PRODUCTION in target["RoleArn"]
    home, bus = team.cloud.client("events"), target["Arn"].split("/")[1]
    assert PRODUCTION in home.describe_event_bus(Name=bus)["Policy"] and "Policy" not in home.describe_event_bus()
    [queue] = home.list_targets_by_rule(Rule="tfwarden-write-calls", EventBusName=bus)["Targets"]
    assert queue["Arn"].endswith(":tfwarden-trail")
    assert team.cloud.client("cloudtrail").get_trail_status(Name="tfwarden")["IsLogging"]
