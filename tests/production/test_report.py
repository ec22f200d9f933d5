"""The report in a real browser, opened from a file."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import lock_record, state

HOSTILE = "<img src=x onerror=alert(1)>"
BUILT_IN = 'provider["terraform.io/builtin/terraform"]'
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture
def page(team):
    browser_path = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert browser_path, "this test needs Chromium or Chrome on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=browser_path, env=team.cloud.env, proxy={"server": team.cloud.endpoint}
        )
        yield browser.new_page()
        browser.close()


def test_the_report_shows_and_filters_findings_and_loads_and_runs_nothing_else(team, page, tmp_path):
    for key in (HOSTILE, "accepted"):
        for serial in (2, 1):
            team.old.put(f"shown/{key}", state(serial))
        team.deployment.await_finding(team.old.url(f"shown/{key}"), lambda finding: finding["severity"] == "critical")
    team.old.row(f"{team.old.name}/shown/accepted", Info=lock_record(0, who=HOSTILE, operation="OperationTypePlan"))
    team.deployment.invoke("lock-reaper", {})
    team.put_log_group("shown/logs", days=30)
    team.scan(team.deployment.url("shown"), code=2)
    team.run("ack", "--state", "shown/accepted", "--reason", HOSTILE)
    team.run("report", "--output", tmp_path / "report.html", code=0)

    happenings = []
    for event in ("dialog", "pageerror", "console", "request"):
        page.on(event, lambda detail, event=event: happenings.append((event, getattr(detail, "url", detail))))
    page.goto((tmp_path / "report.html").as_uri())
    findings, states = page.locator("article:visible"), page.locator("table").first.locator("tbody tr:visible")

    page.get_by_label("Filter").fill(" SHOWN/ ")
    expect(states).to_have_count(3)
    expect(states.filter(has_text="shown/logs")).to_contain_text("1 of 1")
    expect(states.filter(has_text="shown/accepted")).to_contain_text(HOSTILE)
    expect(findings).to_have_count(2)
    page.get_by_label("Show acknowledged").check()
    expect(findings.filter(has_text="Acknowledged by")).to_contain_text(HOSTILE)
    page.get_by_label("Severity").select_option("warning")
    expect(findings.locator("td")).to_have_text(["retention_in_days", "7", "30"])
    expect(page.locator("table").last.locator("tbody tr:visible")).to_contain_text(["Drift"])
    findings.get_by_text("What to do").click()
    expect(findings.locator("pre:visible").first).to_contain_text("cd live/shown && terragrunt apply")

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert happenings == [("request", (tmp_path / "report.html").as_uri())]


def reader_of(team, number, source):
    config = {"bucket": team.deployment.bucket, "key": source}
    document = json.loads(state(1, count=0))
    document["resources"] = [
        {"mode": mode, "type": kind, "name": "x", "provider": provider, "instances": [{"attributes": attributes}]}
        for mode, kind, provider, attributes in (
            ("data", "terraform_remote_state", BUILT_IN, {"backend": "s3", "config": config}),
            ("managed", "aws_vpc", "provider.aws", {"id": f"vpc-{number:08x}"}),
        )
    ]
    return json.dumps(document)


def test_the_report_draws_who_reads_whom_finds_an_id_and_shows_a_states_history(team, page, tmp_path):
    s3, keys = team.cloud.client("s3"), ["graph/base", "graph/</script>", "graph/app"]
    for number, (source, key) in enumerate(zip(["graph/gone", *keys], keys, strict=False)):
        s3.put_object(Bucket=team.deployment.bucket, Key=key, Body=reader_of(team, number, source))
    team.run("report", "--output", tmp_path / "report.html", code=0)
    errors = []
    page.on("pageerror", errors.append)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#graph text")).to_have_text(["graph/gone", *keys])
    expect(page.locator("#graph > path")).to_have_count(3)
    page.get_by_label("Filter").fill("VPC-00000001")
    expect(page.locator("#found li")).to_contain_text(["graph/</script>"])
    page.locator("#found button").click()
    expect(page.locator("#history li").last).to_contain_text("Written: serial 1, 1 resource")
    assert errors == []
    for key in keys:
        s3.put_object(Bucket=team.deployment.bucket, Key=key, Body=state(2, count=0))
