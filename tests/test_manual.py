"""Every command of the guides and of the help runs, and prints what the guides show. The tests run in order."""

import json

import pytest

from harness import tools
from harness.cloud import Cloud, wait_for
from manual import guides, reference
from manual.acme import KEY, Acme


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("manual")) as cloud:
        yield Acme(cloud)


def test_the_reference_is_that_of_todays_product():
    assert {path.name: path.read_text() for path in reference.pages()} == {
        path.name: text for path, text in reference.pages().items()
    }, "run make docs"


@pytest.mark.parametrize("page", guides.PAGES, ids=lambda page: page.name)
def test_a_guide_shows_what_its_commands_print(acme, page):
    assert guides.comparable(guides.with_todays_output(acme, page.read_text())) == guides.comparable(page.read_text())


def test_the_runbook_brought_every_object_back_and_its_push_ended_the_alert(acme):
    state = json.loads(acme.stack.run("state", "pull"))
    assert (
        acme.ids.items() < {one["type"]: one["instances"][0]["attributes"]["id"] for one in state["resources"]}.items()
    )
    acme.deployment.await_finding(KEY, lambda one: one["kind"] == "state_unsaved")
    acme.shell("tfwarden scan --wait")
    wait_for("its end", lambda: all(one["kind"] != "state_unsaved" for one in acme.findings()))


def test_the_log_in_the_bucket_names_people_by_their_aws_identity(acme):
    s3, bucket = acme.cloud.client("s3"), acme.deployment.outputs["log_url"].split("/")[2]
    names = [one["Key"] for one in s3.list_objects_v2(Bucket=bucket, Prefix="log/")["Contents"]]
    lines = [json.loads(line) for name in names for line in s3.get_object(Bucket=bucket, Key=name)["Body"].iter_lines()]
    caller = acme.cloud.client("sts").get_caller_identity()["Arn"]
    assert {line["event"] for line in lines if line.get("who") == caller} >= {"deferred", "acknowledged", "reverted"}
    assert "reverted" in {line["finding"]["outcome"] for line in lines if line["event"] == "closed"}


def test_every_example_in_the_help_runs(acme):
    acme.cloud.client("ec2").create_tags(Resources=[acme.ids["aws_security_group"]], Tags=[{"Key": "a", "Value": "b"}])
    examples = (tools.ROOT / "crates/cli/src/help/examples.txt").read_text().splitlines()
    for example in (line for line in examples if line.startswith("tfwarden")):
        assert acme.shell(acme.with_real_ids(example)), example
