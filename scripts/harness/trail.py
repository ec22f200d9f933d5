"""CloudTrail records as EventBridge delivers them, which the emulator does not.

`python -m harness.trail QUEUE` keeps sending the feed's heartbeat to that queue.
"""

import json
import sys
import time
import uuid
from datetime import UTC, datetime
from typing import Any

import boto3

from .environment import ACCOUNT


def record(service: str, name: str, parameters: dict[str, Any], **extra: Any) -> dict[str, Any]:
    detail = {
        "eventID": str(uuid.uuid4()),
        "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "eventSource": f"{service}.amazonaws.com",
        "eventName": name,
        "eventCategory": "Management",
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


def heartbeat(account: str = ACCOUNT) -> dict[str, Any]:
    role = {"sessionContext": {"sessionIssuer": {"arn": f"arn:aws:iam::{account}:role/StackSet-HeartbeatRole-1A2B3C"}}}
    request = {
        "resourceARN": f"arn:aws:events:us-east-1:{account}:rule/tfwarden-write-calls",
        "tags": [{"key": "tfwarden-heartbeat", "value": "on"}],
    }
    return record("events", "TagResource", request, recipientAccountId=account, userIdentity=role)


if __name__ == "__main__":
    sqs = boto3.client("sqs")
    while True:
        sqs.send_message(
            QueueUrl=sqs.get_queue_url(QueueName=sys.argv[1])["QueueUrl"], MessageBody=json.dumps(heartbeat())
        )
        time.sleep(300)
