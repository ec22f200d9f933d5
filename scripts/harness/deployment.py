"""The module, applied to the emulator, with a queue that gets each alert and a stand-in for Slack."""

import contextlib
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import build, environment, tools
from .cloud import Cloud, descendants, kill_all, wait_for
from .stack import PROVIDER, Stack

Json = dict[str, Any]

READ_EVERYTHING = [
    "ssm:Get*",
    "secretsmanager:GetSecretValue",
    "kms:Decrypt",
    "s3:Get*",
]


class Deployment:
    def __init__(
        self,
        cloud: Cloud,
        name: str = "tfwarden",
        profile: str = "debug",
        tool: str = "terraform",
        packaged: Path | None = None,
    ) -> None:
        """`packaged` is a copy or an archive of the module, which holds its own zips or is told where they are."""
        self.cloud, self.name, self.profile, self.packaged = cloud, name, profile, packaged
        self.stack = Stack(cloud, cloud.folder / f"module-{name}", tool).write(PROVIDER)
        self.outputs: Json = {}
        self.alerts: list[Json] = []
        self.alert_queue = ""

    def webhook(self, name: str, path: str = "") -> str:
        """Returns the ARN of a parameter that holds the URL of the stand-in for Slack."""
        ssm, parameter = self.cloud.client("ssm"), f"/{self.name}/{name}"
        url = f"{self.cloud.endpoint}/_slack/{path or name}"
        ssm.put_parameter(Name=parameter, Type="SecureString", Value=url, Overwrite=True)
        return str(ssm.get_parameter(Name=parameter)["Parameter"]["ARN"])

    def configure(self, **variables: Any) -> None:
        settings, functions = variables.pop("settings", {}), variables.pop("functions", {})
        module = {
            "source": str(self.packaged or tools.ROOT / "terraform"),
            "name": self.name,
            "reader_also_allow": READ_EVERYTHING,
            "settings": settings
            | {
                "drift": {"plugin_dir": str(tools.plugin_dir())} | settings.get("drift", {}),
                "slack": [
                    {"webhook": self.webhook("slack", f"canary-webhook-{self.name}")},
                    *settings.get("slack", []),
                ],
            },
            "functions": {
                "architecture": build.HOST_ARCHITECTURE,
                "package_dir": None if self.packaged else str(build.for_this_machine(self.profile) / "zips"),
                "environment": environment.for_functions(self.cloud.endpoint)
                | {"TMPDIR": str(self.cloud.folder / "tmp")}
                | functions.pop("environment", {}),
            }
            | functions,
        } | variables
        document = {"module": {"tfwarden": module}, "output": {"all": {"value": "${module.tfwarden}"}}}
        (self.stack.folder / "module.tf.json").write_text(json.dumps(document))

    def apply(self, **variables: Any) -> "Deployment":
        self.configure(**variables)
        if not self.outputs:
            self.stack.init()
            # It is subscribed before the module makes anything that could alert.
            topic = self.cloud.client("sns").create_topic(Name=f"{self.name}-alerts")["TopicArn"]
            self.alert_queue = self.subscribe(topic)
        self.outputs = self.stack.apply("-parallelism=30").outputs()["all"]
        return self

    def subscribe(self, topic: str, name: str = "copy", **attributes: str) -> str:
        """Returns the URL of a new queue that gets the topic's messages, raw."""
        sqs = self.cloud.client("sqs")
        url = sqs.create_queue(QueueName=f"{topic.split(':')[-1]}-{name}")["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
        allow = {
            "Effect": "Allow",
            "Principal": {"Service": "sns.amazonaws.com"},
            "Action": "sqs:SendMessage",
            "Resource": arn,
        }
        sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": json.dumps({"Statement": [allow]})})
        self.cloud.client("sns").subscribe(
            TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes={"RawMessageDelivery": "true"} | attributes
        )
        return str(url)

    def drain(self, queue: str) -> list[str]:
        sqs, bodies = self.cloud.client("sqs"), []
        while messages := sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages"):
            bodies += [message["Body"] for message in messages]
            receipts = [{"Id": str(n), "ReceiptHandle": message["ReceiptHandle"]} for n, message in enumerate(messages)]
            sqs.delete_message_batch(QueueUrl=queue, Entries=receipts)
        return bodies

    @property
    def bucket(self) -> str:
        return str(self.outputs["state_bucket"])

    @property
    def env(self) -> dict[str, str]:
        return self.cloud.env | {"TFWARDEN_CONFIG": self.outputs["config_url"]}

    def url(self, key: str) -> str:
        return f"s3://{self.bucket}/{key}"

    def backend(self, key: str) -> Json:
        locking = {"use_lockfile": True, "dynamodb_table": self.outputs["lock_table"]}
        return {"bucket": self.bucket, "key": key, "encrypt": True, "kms_key_id": self.outputs["kms_key_arn"]} | locking

    def all_alerts(self) -> list[Json]:
        self.alerts += [json.loads(body) for body in self.drain(self.alert_queue)]
        return self.alerts

    def findings(self, key: str) -> list[Json]:
        """Every finding that has been alerted for one state, in order."""
        url = key if "://" in key else self.url(key)
        return [finding for alert in self.all_alerts() for finding in alert["findings"] if finding["state"] == url]

    def await_finding(self, key: str, wanted: Callable[[Json], bool], seconds: float = 60) -> Json:
        def look() -> Json | None:
            return next(filter(wanted, self.findings(key)), None)

        return dict(wait_for(f"an alert about {key}", look, seconds))

    def invoke(self, function: str, payload: Any) -> Any:
        answer = self.cloud.client("lambda").invoke(FunctionName=f"{self.name}-{function}", Payload=json.dumps(payload))
        body = answer["Payload"].read()
        if answer.get("FunctionError"):
            raise RuntimeError(f"{function} failed: {body.decode()}")
        return json.loads(body or "null")

    def copies_of(self, function: str) -> list[int]:
        """The process ids of the emulator's running copies of one function."""
        name, copies = f"AWS_LAMBDA_FUNCTION_NAME={self.name}-{function}\0".encode(), []
        for pid, command in descendants([process.pid for process in self.cloud.processes]).items():
            with contextlib.suppress(OSError):
                if command.endswith("bootstrap") and name in Path(f"/proc/{pid}/environ").read_bytes():
                    copies.append(pid)
        return copies

    def restart(self, function: str) -> int:
        """Kills those, and says how many there were."""
        copies = self.copies_of(function)
        kill_all(copies)
        return len(copies)

    def logs(self) -> str:
        logs = self.cloud.client("logs")
        existing = {group["logGroupName"] for group in logs.describe_log_groups()["logGroups"]}
        groups = sorted(existing & {f"/aws/lambda/{self.name}-{function}" for function in build.FUNCTIONS})
        return "\n".join(
            event["message"] for group in groups for event in logs.filter_log_events(logGroupName=group)["events"]
        )


def tfwarden(
    env: dict[str, str], *arguments: object, cwd: Path | None = None, stdin: str = "", profile: str = "debug"
) -> subprocess.CompletedProcess[str]:
    command = [str(build.for_this_machine(profile) / "tfwarden"), *map(str, arguments)]
    return subprocess.run(
        command, env=environment.guarded(env), cwd=cwd, input=stdin, capture_output=True, text=True, check=False
    )
