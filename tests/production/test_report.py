"""The report in a real browser, opened from a file."""

import json
import time

import pytest
from playwright.sync_api import expect

from harness import browser
from support import lock_record, state

HOSTILE = "<img src=x onerror=alert(1)>"
BUILT_IN = 'provider["terraform.io/builtin/terraform"]'


@pytest.fixture
def page():
    with browser.new_page() as page:
        yield page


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
    team.run("mute", "shown/logs", "--for", "1h", "--reason", "a migration")
    team.run("report", "--output", tmp_path / "report.html", code=0)

    happenings = []
    for event in ("dialog", "pageerror", "console", "request"):
        page.on(event, lambda detail, event=event: happenings.append((event, getattr(detail, "url", detail))))
    page.goto((tmp_path / "report.html").as_uri())
    findings, rows = page.locator("article"), page.locator("main tbody tr")

    page.get_by_label("Filter").fill(" SHOWN/ ")
    expect(findings).to_have_count(2)
    page.get_by_label("Show", exact=True).select_option("acknowledged")
    expect(findings).to_contain_text([f"with no end date: {HOSTILE}"])
    page.go_back()
    expect(page.get_by_label("Show", exact=True)).to_have_value("")
    page.get_by_label("Severity").select_option("warning")
    page.reload()
    expect(findings.locator("td")).to_have_text(["retention_in_days", "7", "30"])
    findings.get_by_text("What to do").press("Enter")
    expect(findings.locator("pre:visible").first).to_contain_text("cd live/shown && terragrunt apply")
    page.get_by_label("Filter").fill("no such thing")
    expect(page.get_by_role("status")).to_have_text("No finding matches.")

    page.get_by_role("link", name="States", exact=True).press("Enter")
    expect(page.get_by_label("Filter")).to_have_value("")
    page.get_by_label("Filter").fill("shown/")
    expect(rows).to_have_count(3)
    expect(rows.filter(has_text="shown/logs")).to_contain_text("1 of 1")
    expect(rows.filter(has_text="shown/accepted")).to_contain_text(HOSTILE)
    expect(page.locator("main")).to_contain_text("was muted by arn:")

    page.set_viewport_size({"width": 390, "height": 800})
    for view in ("Findings", "Trends", "States", "Graph", "Timeline"):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator("nav [aria-current]")).to_have_text(view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, view
    expect(rows.filter(has_text=f"Acknowledged: {HOSTILE}")).to_have_count(1)
    assert set(happenings) == {("request", (tmp_path / "report.html").as_uri())}

    page.clock.set_fixed_time(time.time() + 7.5 * 86400)
    page.reload()
    expect(page.locator("#age")).to_contain_text("7 days ago")
    expect(page.locator("#stale")).to_be_visible()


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
    page.get_by_role("link", name="Graph", exact=True).click()
    expect(page.locator("#graph text")).to_have_text(["graph/gone", *keys])
    expect(page.locator("#graph > path")).to_have_count(3)
    page.get_by_role("link", name="Findings", exact=True).click()
    page.get_by_label("Filter").fill("VPC-00000001")
    expect(page.locator("#found tbody tr")).to_contain_text(["graph/</script>"])
    page.locator("#found a").click()
    expect(page.locator("#history tbody tr").last).to_contain_text("Written: serial 1, 1 resource")
    assert errors == []
    for key in keys:
        s3.put_object(Bucket=team.deployment.bucket, Key=key, Body=state(2, count=0))
