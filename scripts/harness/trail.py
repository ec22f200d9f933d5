"""CloudTrail records as EventBridge delivers them, which the emulator does not."""

import uuid
from datetime import UTC, datetime
from typing import Any


def record(service: str, name: str, parameters: dict[str, Any], **extra: Any) -> dict[str, Any]:
    detail = {
        "eventID": str(uuid.uuid4()),
        "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "eventSource": f"{service}.amazonaws.com",
        "eventName": name,
        "awsRegion": "us-east-1",
        "recipientAccountId": "000000000000",
        "sourceIPAddress": "203.0.113.9",
        "userIdentity": {"arn": "arn:aws:sts::000000000000:assumed-role/admin/console"},
        "requestParameters": parameters,
    }
    envelope = {
        "id": "1",
        "account": "000000000000",
        "region": "us-east-1",
        "time": detail["eventTime"],
        "resources": [],
    }
    return envelope | {
        "source": f"aws.{service}",
        "detail-type": "AWS API Call via CloudTrail",
        "detail": detail | extra,
    }
