"""`adopt`, and what is said of a deletion, on an ordinary estate. The tests run in order."""

import json

import pytest

from harness.cloud import Cloud
from harness.stack import PROVIDER, Stack
from support import SSH, Bucket, drift, estate_in, ids_in, report, state_of, with_provider, with_terraform


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("adopt-cloud")) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def states(cloud):
    return Bucket(cloud, "states")


def shop(cloud, folder, states, key):
    (estate_in(folder, "web") / "terraform.tfvars").write_text('name = "shop"')
    return Stack(cloud, folder).init(**states.backend(key, table=False))


@pytest.fixture(scope="module")
def web(cloud, states, tmp_path_factory):
    return shop(cloud, tmp_path_factory.mktemp("web"), states, "web").apply("-parallelism=40")


@pytest.fixture(scope="module")
def known(web):
    return ids_in(web)


def adopt(stack, *arguments, **options):
    return with_provider(with_terraform(stack.env), "adopt", *arguments, cwd=stack.folder, **options)


def outcomes(parsed):
    return {task["address"]: task["reason"] or task["outcome"] for task in parsed["adopts"]}


def test_what_another_state_owns_is_never_taken(cloud, states, web, tmp_path):
    parsed = adopt(shop(cloud, tmp_path, states, "copy"), code=2)
    assert parsed["files"] == [] and states.url("web") in outcomes(parsed)["aws_s3_bucket.media"], outcomes(parsed)


def test_written_code_has_references_and_children_and_no_secret(cloud, states, known, tmp_path):
    states.s3.delete_object(Bucket=states.name, Key="web")
    names = [
        "aws_vpc.shop",
        "aws_subnet.front",
        "aws_route_table.front",
        "aws_sns_topic.orders",
    ]
    ids = [known[name] for name in names]
    names = ["aws_s3_bucket.media", "aws_iam_role.shop", "aws_dynamodb_table.carts", "aws_ssm_parameter.password"]
    ids += [f"{name.split('.')[0]}={known[name]}" for name in names]
    empty = Stack(cloud, tmp_path / "alone/code").write(PROVIDER).init()
    parsed = adopt(empty, "--apply", *(f"--id={one}" for one in ids))
    assert set(outcomes(parsed).values()) == {"done"} and parsed["proof"]["still_changes"] == [], outcomes(parsed)
    code = (empty.folder / "adopted.tf").read_text()
    password = cloud.client("ssm").get_parameter(Name=known["aws_ssm_parameter.password"], WithDecryption=True)
    assert password["Parameter"]["Value"] not in code + json.dumps(parsed) and len(parsed["variables"]) == 1
    assert code.count(known["aws_vpc.shop"]) == 1 and "jsonencode" in code and "aws_s3_bucket_versioning" in code


def test_a_lost_state_comes_back_with_no_wrong_object(web, known):
    parsed = adopt(web, "--apply")
    adopted = [address for address, outcome in outcomes(parsed).items() if outcome == "done"]
    assert len(adopted) >= 0.9 * len(known), outcomes(parsed)
    now = ids_in(web.apply("-parallelism=40"))
    assert {address: now[address] for address in adopted} == {address: known[address] for address in adopted}


def test_an_unmanaged_open_port_is_critical_and_its_finding_is_adopted(cloud, states, web):
    ec2 = cloud.client("ec2")
    group = ec2.create_security_group(GroupName="by-hand", Description="test", VpcId=ids_in(web)["aws_vpc.shop"])[
        "GroupId"
    ]
    ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=SSH)
    findings = drift(cloud.env, states.url("web"), "--unmanaged", code=2)["findings"]
    [found] = [one for one in findings if one["severity"] == "critical" and group in one.get("import_block", "")]
    assert "aws_vpc.shop.id" in adopt(web, "--id", found["id"], code=2)["diff"]


def test_a_deleted_bucket_is_one_critical_finding_and_a_restore_says_that_it_is_gone(cloud, states, web):
    bucket = ids_in(web)["aws_s3_bucket.media"]
    states.put("trail", state_of("aws_cloudtrail", id="trail", s3_bucket_name=bucket))
    states.s3.delete_bucket(Bucket=bucket)
    [found] = drift(cloud.env, states.url("web"), code=2)["findings"]
    assert (found["address"], found["severity"], len(found["addresses"])) == ("aws_s3_bucket.media", "critical", 3)
    assert [one["state"] for one in found["related"]] == [states.url("trail")] and "empty" in found["message"]
    version = report(cloud.env, "history", states.url("web"))["versions"][0]["version"]
    states.put("web", "")
    preview = with_provider(cloud.env, "restore", states.url("web"), "--version", version)
    assert "aws_s3_bucket.media" in [one["address"] for one in preview["consequences"]["gone"]]
