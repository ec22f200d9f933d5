"""How long the report takes to open, with 1,000 states and a year of history."""

import json
import random
import time
from datetime import UTC, datetime, timedelta

from harness import browser
from harness.deployment import Json

from .rig import Rig

STATES = 1000
FINDINGS = 20_000


def state(number: int) -> str:
    instances = [{"index_key": n, "attributes": {"id": f"vpc-{number:04x}{n:04x}"}} for n in range(100)]
    resource = {"mode": "managed", "type": "aws_vpc", "name": "x", "provider": "provider.aws", "instances": instances}
    return json.dumps({"version": 4, "serial": 1, "lineage": str(number), "resources": [resource]})


def year_of_findings(bucket: str) -> list[Json]:
    dice = random.Random(1)
    entries: list[Json] = []
    for number in range(FINDINGS):
        opened = datetime.now(UTC) - timedelta(days=dice.uniform(20, 365))
        closed = opened + timedelta(days=dice.uniform(0, 20))
        place = {"state": f"s3://{bucket}/{dice.randrange(STATES)}", "address": f"aws_vpc.x[{dice.randrange(10)}]"}
        finding: Json = place | {"id": str(number), "kind": "drift_changed", "owner": f"team-{number % 12}"}
        finding |= {"severity": dice.choice(["critical", "warning", "warning"]), "paths": ["tags"], "open_seconds": 0}
        finding |= {"opened": opened.isoformat()}
        ended = finding | {"closed": closed.isoformat(), "outcome": "undone"}
        entries.append(place | {"id": f"o{number}", "at": opened.isoformat(), "event": "opened", "finding": finding})
        entries.append(place | {"id": f"c{number}", "at": closed.isoformat(), "event": "closed", "finding": ended})
    return entries


def report(rig: Rig) -> None:
    s3 = rig.cloud.client("s3")
    s3.create_bucket(Bucket="many")
    for number in range(STATES):
        s3.put_object(Bucket="many", Key=str(number), Body=state(number))
    data = rig.deployment.outputs["log_url"].split("/")[2]
    year = "".join(json.dumps(entry) + "\n" for entry in year_of_findings("many"))
    s3.put_object(Bucket=data, Key="log/year.jsonl", Body=year, IfNoneMatch="*")
    config = json.load(s3.get_object(Bucket=data, Key="config.json")["Body"]) | {"backends": [{"url": "s3://many"}]}
    (rig.cloud.folder / "many.json").write_text(json.dumps(config))
    file = rig.cloud.folder / "report.html"
    rig.run(rig.cli, "report", "--output", file, "--config", rig.cloud.folder / "many.json")
    s3.delete_object(Bucket=data, Key="log/year.jsonl")
    with browser.new_page() as page:
        started = time.monotonic()
        page.goto(file.as_uri() + "#view=trends")
        page.locator("figure").first.wait_for()
        seconds = time.monotonic() - started
    measured = f"{seconds:.1f} s, for {file.stat().st_size / 1e6:.0f} MB"
    rig.row(f"The report opens, with {STATES:,} states of 100 and {FINDINGS:,} findings in a year", measured, "2 s")
