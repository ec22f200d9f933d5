"""`tfwarden drift` through the real providers. The tests of one estate run in order: clean, failing, then changed."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness import build, tools
from harness.cloud import descendants, wait_for
from harness.code_edits import judge
from harness.deployment import tfwarden
from harness.faults import Fault
from harness.stack import PROVIDER, Stack
from support import SSH, drift, kinds, report

WEB = (Path(__file__).parent / "estates/web/main.tf").read_text()
RESOURCES = 28
REGIONS = ("us-east-1", "eu-west-1")


@pytest.fixture(scope="module")
def web(cloud, tmp_path_factory):
    return Stack(cloud, tmp_path_factory.mktemp("web")).write(WEB).init().apply("-var=name=shop", "-parallelism=30")


def test_seeded_edits_are_found_as_a_plan_finds_them(web):
    variables = web.folder / "terraform.tfvars"
    variables.write_text('name = "shop"')
    tally = judge(web, range(8))
    variables.unlink()
    assert tally.found > 3 and (tally.called_clean, tally.false_alarms, tally.not_evaluated) == ([], [], [])
    assert tally.only_after_refresh == 0


def edited(web, path, edit):
    state = json.loads(web.state_file.read_text())
    edit({f"{resource['type']}.{resource['name']}": resource for resource in state["resources"]}, state)
    path.write_text(json.dumps(state))
    return path


def causes(parsed):
    return {finding["address"]: finding["cause"] for finding in parsed["findings"] if finding["kind"] == "unchecked"}


def test_a_clean_apply_has_no_finding(cloud, web):
    parsed = drift(cloud.env, web.state_file, code=0)
    assert (parsed["findings"], parsed["summary"]) == (
        [],
        {"checked": RESOURCES, "unchecked": 0, "skipped": 2, "ignored": 0},
    )


def test_with_every_call_denied_nothing_is_drift(cloud, web):
    with cloud.faults(Fault("deny", "(?!sts:).*")):
        parsed = drift(cloud.env, web.state_file, code=3)
    assert set(kinds(parsed)) == {"unchecked"} and parsed["summary"]["unchecked"] == RESOURCES
    assert causes(parsed)["aws_s3_bucket.media"] == "denied"


def test_throttling_and_time_outs_spoil_only_their_own_resources(cloud, web, tmp_path):
    (tmp_path / "config.toml").write_text("drift.read_timeout = '6s'")
    with cloud.faults(Fault("throttle", "sns:.*", times=3), Fault("slow", "logs:.*", wait=20)):
        parsed = drift(cloud.env, web.state_file, "--config", tmp_path / "config.toml", code=3)
    assert causes(parsed) == {"aws_cloudwatch_log_group.ireland": "timed_out"}


def test_what_cannot_be_read_safely_is_unchecked_and_the_rest_is_scanned(cloud, web, tmp_path):
    def edit(resources, state):
        resources["aws_vpc.shop"]["instances"][0]["schema_version"] = 99
        resources["aws_route.out"]["type"] = "aws_from_the_future"
        resources["aws_iam_policy.media"]["instances"][0]["attributes"]["arn"] = "arn:aws:iam::999999999999:policy/x"
        resources["aws_internet_gateway.shop"]["instances"][0]["attributes"]["id"] = ""
        resources["aws_dynamodb_table.carts"]["provider"] = 'provider["example.com/evil/aws"]'
        # The provider crashes on these.
        odd = {
            "id": "i-1",
            "region": "us-east-1",
            "root_block_device": [None],
            "metadata_options": [None],
            "launch_template": [None],
        }
        instance = cloud.client("ec2").run_instances(ImageId="ami-0c76973fbe0ee100c", MinCount=1, MaxCount=1)[
            "Instances"
        ][0]
        odd = {"schema_version": 2, "attributes": odd | {"id": instance["InstanceId"]}}
        state["resources"].append(
            resources["aws_vpc.shop"] | {"type": "aws_instance", "name": "odd", "instances": [odd]}
        )

    found = causes(drift(cloud.env, edited(web, tmp_path / "odd.tfstate", edit)))
    assert found == {
        "aws_vpc.shop": "newer_schema",
        "aws_from_the_future.out": "unknown_type",
        "aws_iam_policy.media": "other_account",
        "aws_internet_gateway.shop": "no_id",
        "aws_instance.odd": "provider_crashed",
        None: "provider_not_allowed",
    }


def test_siblings_in_another_scanned_state_count(cloud, web, tmp_path):
    def keep(wanted):
        return lambda _, state: state.update(
            resources=[r for r in state["resources"] if ("rule" in r["type"]) == wanted]
        )

    parents, rules = (
        edited(web, tmp_path / "parents.tfstate", keep(False)),
        edited(web, tmp_path / "rules.tfstate", keep(True)),
    )
    assert {finding["address"] for finding in drift(cloud.env, parents, code=2)["findings"]} == {
        "aws_security_group.back",
        "aws_network_acl.front",
    }
    assert drift(cloud.env, f"{rules.parent}/", code=0)["states"] == 2


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_provider_is_left_behind(cloud, web, ending):
    command = [build.for_this_machine() / "tfwarden", "drift", web.state_file, "--plugin-dir", tools.plugin_dir()]
    with cloud.faults(Fault("slow", "ec2:.*", wait=5)), subprocess.Popen(command, env=cloud.env) as scan:
        providers = wait_for("a provider", lambda: [pid for pid in descendants([scan.pid]) if pid != scan.pid])
        scan.send_signal(ending)
    wait_for("the provider to end", lambda: all("defunct" in command for command in descendants(providers).values()), 5)


def test_a_provider_gets_the_configured_roles_credentials_and_nothing_else(cloud, web, tmp_path):
    trust = {"Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}]}
    role = cloud.client("iam").create_role(RoleName="may-nothing", AssumeRolePolicyDocument=json.dumps(trust))["Role"][
        "Arn"
    ]
    (tmp_path / "config.toml").write_text(f"[[states]]\nmatch = '*'\naliases.ireland.role = '{role}'")
    [real] = tools.plugin_dir().glob("**/terraform-provider-aws*")
    wrapper = tmp_path / "plugins" / real.relative_to(tools.plugin_dir())
    wrapper.parent.mkdir(parents=True)
    wrapper.write_text(f'#!/bin/sh\nenv >> "{tmp_path}/seen"\nexec "{real}"\n')
    wrapper.chmod(0o755)
    env = cloud.env | {
        "TFWARDEN_CONFIG": str(tmp_path / "config.toml"),
        "DEPLOY_TOKEN": "canary",
        "XDG_CACHE_HOME": str(tmp_path),
    }
    parsed = report(env, "drift", web.state_file, "--plugin-dir", tmp_path / "plugins", code=3)
    assert causes(parsed) == {"aws_cloudwatch_log_group.ireland": "denied"}
    assert "AWS_SESSION_TOKEN" in (seen := (tmp_path / "seen").read_text()) and "canary" not in seen


def made_by_other_tests(ec2, own):
    """They share this emulator, and have networks of their own and groups in the default one."""
    vpcs = {vpc["VpcId"] for vpc in ec2.describe_vpcs()["Vpcs"] if not vpc["IsDefault"] and vpc["VpcId"] not in own}
    groups = {
        one["GroupId"]
        for one in ec2.describe_security_groups()["SecurityGroups"]
        if one["VpcId"] in vpcs or (one["VpcId"] not in own and one["GroupName"] != "default")
    }
    rules = ec2.describe_security_group_rules()["SecurityGroupRules"]
    return vpcs | groups | {rule["SecurityGroupRuleId"] for rule in rules if rule["GroupId"] in groups}


def test_unmanaged_names_only_what_a_person_made(cloud, web):
    cloud.client("logs", "eu-west-1").create_log_group(logGroupName="/by-hand")
    parsed = drift(cloud.env, web.state_file, "--unmanaged", code=2)
    unmanaged = [finding for finding in parsed["findings"] if finding["kind"] == "unmanaged"]
    assert any('id = "/by-hand@eu-west-1"' in finding.get("import_block", "") for finding in unmanaged)
    own = web.state_file.read_text()
    others = set().union(*(made_by_other_tests(cloud.client("ec2", region), own) for region in REGIONS))
    network = ("aws_vpc", "aws_subnet", "aws_route", "aws_security", "aws_internet")
    suspects = [one for one in unmanaged if "shop" in one["message"] or one["address"].startswith(network)]
    assert [one["message"] for one in suspects if not any(name in one["import_block"] for name in others)] == []
    assert {"aws_iam_role", "aws_vpc"} <= set(parsed["listing"]["listed"])


def test_each_change_is_found_once_with_its_attribute_and_no_secret(cloud, web, tmp_path):
    ids, ec2, s3, iam, ssm = web.outputs()["ids"], *map(cloud.client, ["ec2", "s3", "iam", "ssm"])
    for group in ("front", "back"):
        ec2.authorize_security_group_ingress(GroupId=ids[group], IpPermissions=SSH)
    ec2.revoke_security_group_egress(
        GroupId=ids["back"], IpPermissions=[{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
    )
    ec2.create_route(RouteTableId=ids["routes"], DestinationCidrBlock="192.0.2.0/24", GatewayId=ids["gateway"])
    ec2.create_tags(Resources=[ids["vpc"]], Tags=[{"Key": "note", "Value": "is canary-stored-password \u202e"}])
    ec2.create_tags(Resources=[ids["gateway"]], Tags=[{"Key": "cost-center", "Value": "7"}])
    s3.put_bucket_versioning(Bucket="shop-media", VersioningConfiguration={"Status": "Suspended"})
    s3.delete_bucket(Bucket="shop-scratch")
    wider = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]}
    iam.put_role_policy(RoleName="shop", PolicyName="read", PolicyDocument=json.dumps(wider))
    iam.attach_role_policy(RoleName="shop", PolicyArn="arn:aws:iam::aws:policy/AdministratorAccess")
    cloud.client("logs", "eu-west-1").put_retention_policy(logGroupName="/shop/ireland", retentionInDays=1)
    cloud.client("dynamodb").update_table(
        TableName="shop-carts", ProvisionedThroughput={"ReadCapacityUnits": 5, "WriteCapacityUnits": 1}
    )
    ssm.put_parameter(Name="/shop/password", Value="canary-live-password", Type="SecureString", Overwrite=True)
    ssm.delete_parameter(Name="/shop/switch/i")
    (tmp_path / "config.toml").write_text("[[ignore]]\ntag = 'cost-*'\nreason = 'Finance sets it'")
    env = cloud.env | {"TFWARDEN_CONFIG": str(tmp_path / "config.toml")}

    parsed = drift(env, web.state_file, code=2)
    found = {f["address"]: (f["severity"], *[change["path"] for change in f["changes"]]) for f in parsed["findings"]}
    assert found == {
        "aws_security_group.front": ("critical", "ingress"),
        "aws_security_group.back": ("critical", "ingress"),
        "aws_vpc_security_group_egress_rule.all": ("warning", "id"),
        "aws_route_table.front": ("warning", "route"),
        "aws_vpc.shop": ("warning", "tags.note"),
        "aws_s3_bucket_versioning.media": ("critical", "versioning_configuration[0].status"),
        "aws_s3_bucket.scratch": ("critical", "id"),
        "aws_iam_role_policy.read": ("critical", "policy"),
        "aws_iam_role.shop": ("critical", "managed_policy_arns"),
        "aws_cloudwatch_log_group.ireland": ("warning", "retention_in_days"),
        "aws_dynamodb_table.carts": ("warning", "read_capacity"),
        "aws_ssm_parameter.password": ("warning", "value"),
        'aws_ssm_parameter.switch["it\'s b"]': ("warning", "id"),
    }
    assert parsed["summary"]["ignored"] == 1
    text = tfwarden(env, "drift", web.state_file, "--plugin-dir", tools.plugin_dir())
    assert not [word for word in ("canary", "\u202e") if word in text.stdout + text.stderr + json.dumps(parsed)]

    targets = shlex.split(tfwarden(env, "targets", cwd=web.folder).stdout)
    assert {'-target=aws_ssm_parameter.switch["it\'s b"]', "-target=aws_subnet.front"} <= set(targets)
    assert "-target=aws_dynamodb_table.carts" in targets, "no autoscaler is known for it"

    # An apply copies the extra route into the state, where a plain comparison would lose it.
    web.apply("-var=name=shop", "-refresh-only")
    absorbed = {f["address"] for f in drift(env, web.state_file, code=2)["findings"] if f["status"] == "absorbed"}
    assert absorbed == {"aws_route_table.front", "aws_security_group.back", "aws_iam_role.shop"}
    changes = report(
        env, "diff", f"{web.state_file}?versionId=backup", web.state_file, "--plugin-dir", tools.plugin_dir(), code=2
    )
    assert "canary" not in json.dumps(changes) and '"Suspended"' in json.dumps(changes)


def test_a_state_from_provider_5_is_read_in_the_right_region_by_either_provider(cloud, tmp_path):
    code = (
        'provider "aws" {\n alias = "eu"\n region = "eu-west-1"\n}\nresource "aws_s3_bucket" "b" { bucket = "five" }\n'
    )
    code += 'resource "aws_cloudwatch_log_group" "g" {\n provider = aws.eu\n name = "five"\n}\n'
    old = Stack(cloud, tmp_path, provider="aws5").write(PROVIDER + code).init().apply()
    (tmp_path / "config.toml").write_text("[[states]]\nmatch = '*'\nprovider_version = '5.100.0'")
    by_five = ["--config", tmp_path / "config.toml", "--plugin-dir", tools.plugin_dir("aws5")]
    for flags in ([], by_five):
        assert drift(cloud.env, old.state_file, *flags, code=0)["summary"]["checked"] == 2

    def forget_the_region(resources, _):
        resources["aws_cloudwatch_log_group.g"]["instances"][0]["attributes"]["arn"] = None

    assert causes(drift(cloud.env, edited(old, tmp_path / "bare", forget_the_region), code=3)) == {
        "aws_cloudwatch_log_group.g": "place_guessed"
    }


def test_a_difference_during_an_apply_is_not_drift(cloud, bucket, stack):
    stack.write(PROVIDER + 'resource "aws_cloudwatch_log_group" "g" { name = "busy" }').init(
        **bucket.backend("k")
    ).apply()
    applying = stack.start_slow_apply()
    cloud.client("logs").put_retention_policy(logGroupName="busy", retentionInDays=1)
    during = drift(cloud.env, bucket.url())
    stack.finish_slow_apply()
    applying.communicate()
    assert causes(during) == {"aws_cloudwatch_log_group.g": "busy"}
    assert kinds(drift(cloud.env, bucket.url(), code=2)) == ["drift_changed"]


def test_two_environments_differ_only_in_what_was_chosen(cloud, web, tmp_path):
    ids = web.outputs()["ids"]
    text = web.state_file.read_text().replace(ids["vpc"], "vpc-0123456789").replace(ids["back"], "sg-0123456789")
    (tmp_path / "other").write_text(text.replace("10.7.1.0/24", "10.9.1.0/24").replace('"lineage": "', '"lineage": "x'))
    parsed = report(cloud.env, "diff", web.state_file, tmp_path / "other", "--plugin-dir", tools.plugin_dir(), code=2)
    assert parsed["environments"] and {c["path"] for one in parsed["changed"] for c in one["changes"]} <= {
        "cidr_block",
        "cidr_ipv4",
        "ingress",
    }
    hidden = report(cloud.env, "diff", web.state_file, tmp_path / "other", "--plugin-dir", tmp_path, code=2)
    assert "10.9.1.0" in json.dumps(parsed) and "10.9.1.0" not in json.dumps(hidden)


def test_what_a_failed_create_left_unknown_is_only_said_to_be_tainted(cloud, stack):
    stack.write(PROVIDER + 'resource "aws_vpc" "v" { cidr_block = "10.77.0.0/16" }').init().apply()
    state = json.loads(stack.state_file.read_text())
    [instance] = state["resources"][0]["instances"]
    instance["status"] = "tainted"
    instance["attributes"] |= dict.fromkeys(("cidr_block", "main_route_table_id"))
    [found] = drift(cloud.env, "-", stdin=json.dumps(state), code=0)["findings"]
    assert found["severity"] == "info" and "tainted" in found["message"]
