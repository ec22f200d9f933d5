"""An HTTP relay in front of the emulator: it adds latency, counts calls, injects faults, and stands in for Slack.

Run it as `python -m harness.relay PORT EMULATOR_PORT PARTITION`. `POST /_relay` changes its settings and
`GET /_relay` reports. Whatever host a request names, it goes to the emulator.
"""

import asyncio
import hashlib
import json
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from . import partition
from .faults import CODES, Fault, refusal

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass
class Message:
    line: str
    headers: list[tuple[str, str]]
    body: bytes = b""

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")

    def move(self, old: str, new: str, with_body: bool) -> None:
        """Rewrites its ARNs from one partition to another."""
        self.line = partition.renamed(self.line, old, new)
        self.headers = [(name, partition.renamed(value, old, new)) for name, value in self.headers]
        if with_body and partition.arns_of(old).search(self.body.decode("latin-1")):
            self.set_body(partition.renamed_body(self.body, self.header("content-type"), old, new))

    def set_body(self, body: bytes) -> None:
        self.body = body
        self.headers = [one for one in self.headers if not one[0].lower().startswith(partition.CHECKSUMS)]
        self.headers.append(("Content-Length", str(len(body))))

    def keep_signature(self) -> None:
        """Lets the body differ from the one that was signed."""
        if not self.header("x-amz-content-sha256"):
            self.headers.append(("x-amz-content-sha256", hashlib.sha256(self.body).hexdigest()))

    def encoded(self) -> bytes:
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers if name.lower() != "expect")
        return f"{self.line}\r\n{head}\r\n".encode("latin-1") + self.body


async def read_head(reader: asyncio.StreamReader) -> Message:
    line, *rest = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
    return Message(line, [(name, value.strip()) for name, _, value in (one.partition(":") for one in rest)])


async def read_body(reader: asyncio.StreamReader, message: Message) -> None:
    if message.header("transfer-encoding").lower() != "chunked":
        message.body = await reader.readexactly(int(message.header("content-length") or 0))
        return
    parts = [await reader.readline()]
    while size := int(parts[-1].split(b";")[0], 16):
        parts += [await reader.readexactly(size + 2), await reader.readline()]
    while parts[-1] != b"\r\n":
        parts.append(await reader.readline())
    message.body = b"".join(parts)


def response(status: int, body: str, headers: dict[str, str]) -> Message:
    return Message(
        f"HTTP/1.1 {status} -", [*headers.items(), ("Content-Length", str(len(body.encode())))], body.encode()
    )


def name_of(request: Message) -> str:
    """Such as `iam:GetRole` or `s3:GET`."""
    scope = re.search(r"/([^/]+)/aws4_request", request.header("authorization"))
    action = re.search(rb"(?:^|&)Action=(\w+)", request.body[:65536])
    operation = request.header("x-amz-target").split(".")[-1] or (action[1].decode() if action else "")
    return f"{scope[1] if scope else 'unsigned'}:{operation or request.line.split()[0]}"


# The provider repeats a call that fails with 500 for as long as it may.
LACKING_IN_MOTO = {
    "ValidateStateMachineDefinition": {"result": "OK", "diagnostics": []},
    "ListStateMachineVersions": {"stateMachineVersions": []},
}
WHOLE_POLICY = "whole-policy"


def keep_bus_policy(request: Message) -> None:
    """MiniStack drops a bus's policy that is given whole, so it is stored as one statement's condition."""
    asked = json.loads(request.body)
    if policy := asked.pop("Policy", None):
        request.keep_signature()
        request.set_body(json.dumps({**asked, "StatementId": WHOLE_POLICY, "Condition": policy}).encode())


def corrected(name: str, request: Message, answer: Message) -> Message:
    """What AWS would have answered, where an emulator is known to differ."""
    asks_for_a_policy = name == "lambda:GET" and re.search(r"/functions/[^/]+/policy[ ?]", request.line)
    is_a_policy = asks_for_a_policy and answer.line.split()[1] == "200"
    if is_a_policy and not json.loads(json.loads(answer.body)["Policy"])["Statement"]:
        error = {"Type": "User", "Message": "The resource you requested does not exist."}
        return response(404, json.dumps(error), {"x-amzn-ErrorType": "ResourceNotFoundException"})
    if name == "events:DescribeEventBus" and WHOLE_POLICY.encode() in answer.body:
        bus = json.loads(answer.body)
        bus["Policy"] = json.loads(bus["Policy"])["Statement"][-1]["Condition"]
        answer.set_body(json.dumps(bus).encode())
    if name.split(":")[-1] in LACKING_IN_MOTO and answer.line.split()[1] == "500":
        return response(200, json.dumps(LACKING_IN_MOTO[name.split(":")[-1]]), {})
    return answer


@dataclass
class Relay:
    emulator_port: int
    partition: str
    # With no delay at all, the provider retries some calls that succeeded.
    delay: float = 0.01
    respell: bool = False
    faults: list[Fault] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)
    slack: list[dict[str, Any]] = field(default_factory=list)
    last_answer: float = 0
    idle: list[tuple[float, Stream]] = field(default_factory=list)

    def control(self, request: Message) -> Message:
        changes = json.loads(request.body or "{}")
        self.delay = changes.get("delay", self.delay)
        self.respell = changes.get("respell", self.respell)
        if "faults" in changes:
            self.faults = [Fault(**fault) for fault in changes["faults"]]
        report = json.dumps({"calls": self.calls, "slack": self.slack, "last_answer": self.last_answer})
        if changes.get("reset_calls"):
            self.calls.clear()
        return response(200, report, {})

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                request = await read_head(reader)
                if request.header("expect"):
                    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                await read_body(reader, request)
                answer = await self.answer(request)
                if answer is None:
                    break
                if request.line.startswith("HEAD "):
                    answer.body = b""
                writer.write(answer.encoded())
                await writer.drain()
        except (asyncio.IncompleteReadError, OSError):
            pass
        finally:
            writer.close()

    async def answer(self, request: Message) -> Message | None:
        request.line = re.sub(r" http://[^/ ]*/?", " /", request.line, count=1)
        method, path, _ = request.line.split(" ")
        if method == "CONNECT":
            return response(403, "only the emulator can be reached", {})
        if path == "/_relay":
            return self.control(request)
        name = "slack:POST" if path.startswith("/_slack/") else name_of(request)
        self.calls[name] += 1
        text = f"{path} {request.header('user-agent')} {request.body[:65536].decode('latin-1')}"
        fault = next((fault for fault in self.faults if fault.strikes(name, text)), None)
        await asyncio.sleep(self.delay + (fault.wait if fault and fault.kind != "hold_reply" else 0))
        if fault and fault.kind in CODES:
            return response(*refusal(fault.kind, name, request.header("content-type")))
        if name == "slack:POST":
            self.slack.append({"path": path, "message": json.loads(request.body)})
            return response(200, "ok", {})
        if name == "events:PutPermission":
            keep_bus_policy(request)
        answer = await (self.forward(request) if self.partition == "aws" else self.forward_from_abroad(request, name))
        answer = corrected(name, request, answer)
        if self.respell and not answer.header("transfer-encoding"):
            self.rewrite_as_aws(name, answer)
        self.last_answer = time.time()
        if fault and fault.kind == "hold_reply":
            self.calls["held"] += 1
            await asyncio.sleep(fault.wait)
        return None if fault and fault.kind == "lose_reply" else answer

    def rewrite_as_aws(self, name: str, answer: Message) -> None:
        # The schemas take seconds to load, and few runs need them.
        from .spellings import respelt

        body = respelt(name.split(":")[0], answer.body)
        if body != answer.body:
            self.calls["respelt"] += 1
            answer.set_body(body)

    async def forward_from_abroad(self, request: Message, name: str) -> Message:
        with_body = not name.startswith("s3:") or bool(partition.BUCKET_SETTINGS.search(request.line))
        # Alerts and records may quote an ARN that the emulator put in an event.
        is_data = name.startswith(("sns:Publish", "dynamodb:PutItem", "dynamodb:TransactWrite", "sqs:SendMessage"))
        text = request.line + (request.body.decode("latin-1") if with_body and not is_data else "")
        if partition.arns_of("aws").search(text):
            return response(*refusal("reject", name, request.header("content-type")))
        request.keep_signature()
        request.move(self.partition, "aws", with_body)
        answer = await self.forward(request)
        answer.move("aws", self.partition, with_body)
        return answer

    async def forward(self, request: Message) -> Message:
        now = asyncio.get_running_loop().time()
        # The emulator closes a connection that has been idle for five seconds.
        while self.idle and now - self.idle[0][0] > 2:
            self.idle.pop(0)[1][1].close()
        reader, writer = (
            self.idle.pop()[1] if self.idle else await asyncio.open_connection("127.0.0.1", self.emulator_port)
        )
        # The relay stands where AWS would end TLS. Without this, the module's TLS-only policies refuse every call.
        request.headers.append(("X-Forwarded-Proto", "https"))
        writer.write(request.encoded())
        answer = await read_head(reader)
        if not request.line.startswith("HEAD ") and answer.line.split()[1] not in ("204", "304"):
            await read_body(reader, answer)
        if "close" in (answer.header("connection").lower(), request.header("connection").lower()):
            writer.close()
        else:
            self.idle.append((asyncio.get_running_loop().time(), (reader, writer)))
        return answer


async def main(port: int, relay: Relay) -> None:
    server = await asyncio.start_server(relay.serve, "127.0.0.1", port, backlog=1024, limit=1 << 20)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), Relay(int(sys.argv[2]), sys.argv[3])))
