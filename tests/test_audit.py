"""`audit` and the questions, on states that Terraform wrote, with no deployment."""

import csv
import io
import json

import pytest

from harness.deployment import tfwarden
from harness.stack import PROVIDER, Stack
from support import Bucket, allowing, kinds, report, state_of, with_provider

NETWORK = """
variable "port" { default = 8443 }
variable "logs" { default = 8 }
resource "aws_vpc" "main" {
  cidr_block = "10.9.0.0/16"
  tags       = { Name = "core", Port = var.port }
}
resource "aws_security_group" "inline" {
  vpc_id = aws_vpc.main.id
  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["10.0.0.0/8"]
  }
}
resource "aws_security_group" "plain" { vpc_id = aws_vpc.main.id }
resource "aws_s3_bucket" "b" { bucket = "audited" }
resource "aws_s3_bucket_versioning" "b" {
  bucket = aws_s3_bucket.b.id
  versioning_configuration { status = "Enabled" }
}
resource "aws_cloudwatch_log_group" "l" {
  count = var.logs
  name  = "/audited/${count.index}"
}
output "groups" { value = { inline = aws_security_group.inline.id, plain = aws_security_group.plain.id } }
output "vpc" { value = aws_vpc.main.id }
output "port" { value = var.port }
output "unused" { value = "spare-${var.port}" }
"""
APP = """
variable "group" { default = "plain" }
data "terraform_remote_state" "network" {
  backend = "s3"
  config  = { bucket = "audit", key = "network", region = "us-east-1", use_path_style = true }
}
locals { network = data.terraform_remote_state.network.outputs }
data "aws_vpc" "main" { id = local.network.vpc }
provider "aws" {
  alias  = "west"
  region = "us-west-2"
}
resource "aws_cloudwatch_log_group" "same_name" {
  provider = aws.west
  name     = "/audited/0"
}
resource "aws_s3_bucket_public_access_block" "b" { bucket = "audited" }
resource "aws_vpc_security_group_ingress_rule" "app" {
  security_group_id = local.network.groups[var.group]
  ip_protocol       = "tcp"
  from_port         = local.network.port
  to_port           = local.network.port
  cidr_ipv4         = "10.1.0.0/16"
}
"""
SECRET_AND_COPY = """
resource "aws_ssm_parameter" "token" {
  name  = "/audited/token"
  type  = "SecureString"
  value = "canary-token"
}
resource "aws_cloudwatch_log_group" "copy" { name = "/audited/1" }
import {
  to = aws_cloudwatch_log_group.copy
  id = "/audited/1"
}
"""


def of_kind(found, kind):
    return [one for one in found["findings"] if one["kind"] == kind]


@pytest.fixture(scope="module")
def teams(cloud, tmp_path_factory):
    bucket, stacks = Bucket(cloud, "audit"), []
    for key, code in (("network", NETWORK), ("app", APP)):
        stack = Stack(cloud, tmp_path_factory.mktemp(key)).write(PROVIDER + code)
        stacks.append(stack.init(**bucket.backend(key)).apply())
    return bucket, *stacks


def test_a_sound_estate_has_no_finding_and_answers_questions(cloud, teams):
    bucket, network, _ = teams
    assert with_provider(cloud.env, "audit", bucket.url(), code=0)["findings"] == []
    vpc = network.outputs()["vpc"]
    for name in (vpc, f" {vpc.upper()} ", "core"):
        answer = report(cloud.env, "owner", name, bucket.url(), code=0)
        assert [(one["state"], one["address"]) for one in answer["owners"]] == [(bucket.url("network"), "aws_vpc.main")]
        assert {"data.aws_vpc.main", "aws_security_group.plain"} <= {one["address"] for one in answer["references"]}
    owners = report(cloud.env, "owner", "audited", bucket.url(), code=0)["owners"]
    assert [one["address"] for one in owners] == ["aws_s3_bucket.b"]
    assert "No state manages" in tfwarden(cloud.env, "owner", "vpc-0000", bucket.url()).stdout

    inventory = report(cloud.env, "inventory", bucket.url(), code=0)
    places = {one["address"]: (one["account"], one["region"]) for one in inventory["resources"]}
    assert len(places) == 16 and places["aws_cloudwatch_log_group.same_name"] == ("000000000000", "us-west-2")
    assert all(one["terraform_version"] and one["size"] and one["last_write"] for one in inventory["states"])
    rows = list(csv.DictReader(io.StringIO(tfwarden(cloud.env, "inventory", bucket.url(), "--format", "CSV").stdout)))
    assert [row["address"] for row in rows] == list(places)


def test_what_lies_between_states_is_found_and_ends_when_mended(cloud, teams):
    bucket, network, app = teams
    network.run("plan", "-var=port=9443", "-var=logs=7", "-out=plan")
    broken = of_kind(with_provider(cloud.env, "review", network.folder / "plan", code=2), "plan_breaks_reader")
    assert [(one["output"], one["severity"]) for one in broken] == [("port", "warning"), ("unused", "info")]
    assert bucket.url("app") in broken[0]["message"]

    app.write(PROVIDER + APP + SECRET_AND_COPY).apply("-var=group=inline")
    network.run("apply", "plan")
    network.run("state", "rm", "aws_cloudwatch_log_group.l[6]")
    found = with_provider(cloud.env, "audit", bucket.url(), code=2)
    assert "canary" not in json.dumps(found) and "unchecked" not in kinds(found)
    assert sorted((one["address"], one["related"][0]["address"]) for one in of_kind(found, "owned_twice")) == [
        ("aws_cloudwatch_log_group.copy", "aws_cloudwatch_log_group.l[1]"),
        ("aws_security_group.inline", "aws_vpc_security_group_ingress_rule.app"),
    ]
    stale = of_kind(found, "stale_reference")
    assert [(one["output"], one["severity"]) for one in stale] == [("port", "warning"), ("unused", "info")]
    assert stale[0]["state"] == bucket.url("app") and stale[0]["stale_since"]
    [secrets] = of_kind(found, "secret_in_state")
    assert secrets["secrets"] == [{"address": "aws_ssm_parameter.token", "path": "value", "instead": "value_wo"}]
    [orphan] = of_kind(found, "orphaned")
    assert orphan["address"] == "aws_cloudwatch_log_group.l[6]"

    unmanaged = with_provider(cloud.env, "drift", bucket.url("app"), "--unmanaged")
    offered = " ".join(one.get("import_block", "") for one in unmanaged["findings"])
    assert "/audited/6" in offered and "/audited/5" not in offered

    network.write(PROVIDER + NETWORK + orphan["import_block"]).apply("-var=port=9443", "-var=logs=7")
    app.run("state", "rm", "aws_cloudwatch_log_group.copy")
    app.write(PROVIDER + APP).apply()
    assert set(kinds(with_provider(cloud.env, "audit", bucket.url(), code=0))) <= {"resources_moved"}


def test_blame_follows_a_resource_through_a_rename_and_names_the_lock_holder(cloud, bucket, stack):
    code = 'resource "terraform_data" "%s" { input = "canary-%s" }\nresource "terraform_data" "other" { input = %d }\n'
    stack.write(code % ("a", "one", 1)).init(**bucket.backend("k")).apply()
    stack.write(code % ("a", "one", 2)).apply().write(code % ("a", "two", 2)).apply()
    stack.write(code % ("b", "two", 2) + "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}").apply()
    bucket.put("k", "{")
    changes = report(cloud.env, "blame", bucket.url("k"), "terraform_data.b", code=0)["changes"]
    steps = [(one["action"], one["paths"]) for one in changes]
    assert steps == [("moved", []), ("updated", ["input", "output"]), ("created", [])]
    assert all("@" in one["who"] for one in changes) and "canary" not in json.dumps(changes)
    unknown = tfwarden(cloud.env, "blame", bucket.url("k"), "terraform_data.c")
    assert unknown.returncode == 1 and "no version" in unknown.stderr


def test_a_state_that_cannot_be_read_is_never_exit_0(cloud, bucket):
    assert tfwarden(cloud.env, "audit", bucket.url()).returncode == 1
    bucket.put("fine.tfstate", state_of("aws_sqs_queue", id="=cmd|x"))
    bucket.put("cut.tfstate", '{"version": 4, "resou')
    for command in (["audit"], ["inventory"], ["owner", "nothing"]):
        assert kinds(report(cloud.env, *command, bucket.url(), code=3)) == ["unchecked"]
    assert ",'=cmd|x," in tfwarden(cloud.env, "inventory", bucket.url(), "--format", "csv").stdout


def test_two_addresses_in_one_state_own_twice_and_another_account_does_not(cloud, bucket, tmp_path):
    code = 'resource "aws_iam_role" "%s" {\n  name = "audited-twice"\n  assume_role_policy = %s\n}\n'
    trust = json.dumps(allowing("sts:AssumeRole", "arn:aws:iam::000000000000:root"))
    elsewhere = PROVIDER.replace("s3_use_path_style = true", 'access_key = "222222222222"\n  secret_key = "test"')
    Stack(cloud, tmp_path / "theirs").write(elsewhere + code % ("a", trust)).init(**bucket.backend("theirs")).apply()
    ours = Stack(cloud, tmp_path / "ours").write(PROVIDER + code % ("a", trust)).init(**bucket.backend("ours")).apply()
    assert with_provider(cloud.env, "audit", bucket.url(), code=0)["findings"] == []

    ours.write(PROVIDER + code % ("a", trust) + code % ("b", trust)).run("import", "aws_iam_role.b", "audited-twice")
    [twice] = with_provider(cloud.env, "audit", bucket.url(), code=2)["findings"]
    assert (twice["kind"], twice["address"]) == ("owned_twice", "aws_iam_role.a")
    assert [(one["state"], one["address"]) for one in twice["related"]] == [(bucket.url("ours"), "aws_iam_role.b")]

    (tmp_path / "config.toml").write_text('[[states]]\nmatch = "theirs"\nowner = "payments"\n')
    rows = report(cloud.env, "inventory", bucket.url(), "--config", tmp_path / "config.toml")["resources"]
    assert {(row["account"], row["owner"]) for row in rows} == {("000000000000", None), ("222222222222", "payments")}


def test_an_output_that_is_gone_and_a_private_key_in_any_attribute(cloud, bucket, tmp_path):
    source = Stack(cloud, tmp_path / "source").write('output "host" { value = "db.example.com" }')
    source.init(**bucket.backend("source")).apply()
    reader = f"""
data "terraform_remote_state" "s" {{
  backend = "s3"
  config  = {{ bucket = "{bucket.name}", key = "source", region = "us-east-1", use_path_style = true }}
}}
resource "terraform_data" "url" {{ input = "https://${{data.terraform_remote_state.s.outputs.host}}/" }}
resource "terraform_data" "key" {{
  input = {{ file = "-----BEGIN RSA PRIVATE KEY-----\\ncanary\\n-----END RSA PRIVATE KEY-----" }}
}}
"""
    Stack(cloud, tmp_path / "reader").write(reader).init(**bucket.backend("reader")).apply()
    source.write('output "other" { value = 1 }').apply()
    found = with_provider(cloud.env, "audit", bucket.url(), code=2)
    [stale], [secrets] = of_kind(found, "stale_reference"), of_kind(found, "secret_in_state")
    assert (stale["output"], stale["severity"]) == ("host", "warning")
    assert {one["address"] for one in secrets["secrets"]} == {"terraform_data.key"} and "canary" not in str(found)


def test_what_a_restore_leaves_behind_is_orphaned_until_it_is_deleted(cloud, bucket, stack):
    code = 'resource "aws_sns_topic" "q" {\n  count = %d\n  name = "restored-${count.index}"\n}\n'
    stack.write(PROVIDER + code % 1).init(**bucket.backend("k", table=False)).apply()
    older = bucket.s3.head_object(Bucket=bucket.name, Key="k")["VersionId"]
    stack.write(PROVIDER + code % 2).apply()
    report(cloud.env, "restore", bucket.url("k"), "--version", older, "--no-lock-table", "--apply")
    [orphan] = with_provider(cloud.env, "audit", bucket.url(), code=2)["findings"]
    assert (orphan["kind"], orphan["address"]) == ("orphaned", "aws_sns_topic.q[1]")
    arn = "arn:aws:sns:us-east-1:000000000000:restored-1"
    assert arn in orphan["import_block"]
    cloud.client("sns").delete_topic(TopicArn=arn)
    assert with_provider(cloud.env, "audit", bucket.url(), code=0)["findings"] == []


def test_two_exclusive_attachments_of_one_policy_own_it_twice_and_no_apply_is_advised(cloud, bucket, tmp_path):
    iam = cloud.client("iam")
    policy = iam.create_policy(PolicyName="exclusive", PolicyDocument=allowing("s3:ListBucket", None))["Policy"]["Arn"]
    code = 'resource "aws_iam_policy_attachment" "a" {\n  name = "%s"\n  roles = ["%s"]\n  policy_arn = "%s"\n}\n'
    for team in ("exclusive-a", "exclusive-b"):
        iam.create_role(RoleName=team, AssumeRolePolicyDocument=allowing("sts:AssumeRole"))
        Stack(cloud, tmp_path / team).write(PROVIDER + code % (team, team, policy)).init(**bucket.backend(team)).apply()
    assert kinds(with_provider(cloud.env, "audit", bucket.url(), code=2)) == ["owned_twice"]
    drift = with_provider(cloud.env, "drift", bucket.url("exclusive-a"))["findings"]
    assert not [step for one in drift for step in one["next_steps"] if "terraform apply" in step]


def test_a_copied_output_and_an_encoded_script_hold_secrets_and_an_address_does_not(cloud, bucket, tmp_path):
    source = 'output "db" {\n  value = "canary-copied"\n  sensitive = true\n}\n'
    Stack(cloud, tmp_path / "source").write(source).init(**bucket.backend("source")).apply()
    Stack(cloud, tmp_path / "plain").write('output "n" { value = 1 }').init(**bucket.backend("plain")).apply()
    reader = f"""
data "terraform_remote_state" "s" {{
  for_each = toset(["source", "plain"])
  backend  = "s3"
  config   = {{ bucket = "{bucket.name}", key = each.key, region = "us-east-1", use_path_style = true, secret_key = null }}
}}
resource "aws_launch_template" "t" {{ user_data = base64encode("#!/bin/sh\\nexport DB_PASSWORD=canary-script\\n") }}
resource "terraform_data" "cache" {{ input = {{ connection_string = "redis://cache.example.com:6379/0" }} }}
"""
    Stack(cloud, tmp_path / "reader").write(PROVIDER + reader).init(**bucket.backend("reader")).apply()
    found = with_provider(cloud.env, "audit", bucket.url(), code=2)
    [secrets] = [one for one in of_kind(found, "secret_in_state") if one["state"] == bucket.url("reader")]
    expected = {'data.terraform_remote_state.s["source"]', "aws_launch_template.t"}
    assert {one["address"] for one in secrets["secrets"]} == expected and "canary" not in str(found)


def test_a_deposed_object_still_has_its_owner(cloud, bucket):
    state = json.loads(state_of("aws_instance", id="i-0aaaaaaaaaaaaaaaa"))
    state["resources"][0]["instances"].append({"deposed": "00000001", "attributes": {"id": "i-0bbbbbbbbbbbbbbbb"}})
    bucket.put("k", json.dumps(state))
    [owner] = report(cloud.env, "owner", "i-0bbbbbbbbbbbbbbbb", bucket.url(), code=0)["owners"]
    assert owner["state"] == bucket.url("k") and owner["address"].startswith("aws_instance.x")
