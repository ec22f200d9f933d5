"""The faults that the relay can inject, each in the shape that its service would give it."""

import json
import random
import re
from dataclasses import dataclass

CODES = {
    "deny": (403, "AccessDenied"),
    "throttle": (400, "Throttling"),
    "fail": (500, "InternalError"),
    "unavailable": (503, "ServiceUnavailable"),
    "redirect": (302, "Found"),
    "reject": (400, "InvalidRequest"),
    "rate_limit": (429, "TooManyRequestsException"),
}
DICE = random.Random(1)


@dataclass
class Fault:
    kind: str
    """A key of `CODES`, `slow`, `hold_reply` or `lose_reply`."""
    call: str = ".*"
    """A pattern for the whole name of a call, such as `iam:GetRole`."""
    text: str = ""
    """A pattern to find in its path, user agent or body."""
    times: int = -1
    skip: int = 0
    chance: float = 1.0
    wait: float = 0.0

    def strikes(self, name: str, text: str) -> bool:
        if self.times == 0 or not re.fullmatch(self.call, name) or not re.search(self.text, text):
            return False
        self.skip -= 1
        if self.skip >= 0 or DICE.random() >= self.chance:
            return False
        self.times -= 1
        return True


def refusal(kind: str, name: str, content_type: str) -> tuple[int, str, dict[str, str]]:
    status, code = CODES[kind]
    headers = {"Retry-After": "2"} if status == 429 else {"x-amzn-ErrorType": code}
    if status == 302:
        return status, "", {"Location": "/_relay"}
    if "json" in content_type:
        return status, json.dumps({"__type": code, "message": "injected"}), headers | {"Content-Type": content_type}
    error = f"<Error><Code>{code}</Code><Message>injected</Message></Error>"
    wrappers = {"s3": error, "ec2": f"<Response><Errors>{error}</Errors></Response>"}
    body = wrappers.get(name.split(":")[0], f"<ErrorResponse>{error}</ErrorResponse>")
    return status, body, headers | {"Content-Type": "text/xml"}
