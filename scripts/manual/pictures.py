"""The README's pictures: an alert as email carries it, and the report as the deployment wrote it."""

import html

from harness import browser, tools

from .acme import Acme

STYLE = "margin: 0; padding: 20px; font: 13px/1.5 monospace; white-space: pre-wrap"


def take(acme: Acme) -> None:
    email = next(text for text in acme.deployment.drain(acme.emails) if "retention_in_days" in text)
    bucket, key = acme.deployment.outputs["report_url"].split("/", 3)[2:]
    report = acme.cloud.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read().decode()
    with browser.new_page() as page:
        page.set_viewport_size({"width": 1000, "height": 760})
        page.set_content(f'<pre style="{STYLE}">{html.escape(email)}</pre>')
        page.locator("pre").screenshot(path=tools.ROOT / "docs/alert.png")
        page.set_content(report)
        page.screenshot(path=tools.ROOT / "docs/report.png")
