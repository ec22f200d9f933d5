import json
import shutil
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import build, environment, tools
from harness.deployment import tfwarden

NOTES = 'variable "n" { default = 6 }\nresource "terraform_data" "note" {\n  count = var.n\n  input = count.index\n}\n'
ADMIN = "arn:aws:iam::aws:policy/AdministratorAccess"
CONTENTS = [
    "s3:GetObject",
    "s3:GetObjectVersion",
    "s3:GetObjectVersionForReplication",
    "dynamodb:Scan",
    "sqs:ReceiveMessage",
    "ssm:GetParameter",
    "secretsmanager:GetSecretValue",
    "logs:GetLogEvents",
    "ecr:GetAuthorizationToken",
    "states:DescribeExecution",
]
SSH = [{"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]


def estate_in(folder, name):
    """Copies one of the estates, with the code of its functions."""
    shutil.copytree(Path(__file__).parent / "estates" / name, folder, dirs_exist_ok=True)
    with zipfile.ZipFile(folder / "code.zip", "w") as code:
        code.writestr("main.py", "def handle(event, context): pass")
    return folder


def allowing(action, principal="*"):
    statement = {"Effect": "Allow", "Action": action, "Resource": "*"}
    statement |= {"Principal": {"AWS": principal}} if principal else {}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def report(env, *arguments, code=None, **options):
    """Runs the CLI for its JSON, and checks the exit code."""
    done = tfwarden(env, *arguments, "--format", "json", **options)
    assert done.returncode in ((0, 2, 3) if code is None else (code,)), done.stdout + done.stderr
    parsed = json.loads(done.stdout)
    assert parsed["schema"] == 1 and {"checked", "unchecked", "skipped"} <= parsed["summary"].keys()
    return parsed


def with_terraform(env):
    """`accept --apply` runs the one on the PATH."""
    programs = ":".join(str(tools.program(name).parent) for name in ("terraform", "terragrunt"))
    return env | {"PATH": f"{programs}:{env['PATH']}", "TG_TF_PATH": "terraform"}


def drift(env, *arguments, **options):
    return with_provider(env, "drift", *arguments, **options)


def with_provider(env, command, *arguments, **options):
    return report(env, command, *arguments, "--plugin-dir", tools.plugin_dir(), **options)


def scan(deployment, key, **options):
    return report(deployment.env, "scan", deployment.url(key), "--wait", "--timeout", "1m", **options)


def deliver(deployment, *records):
    """The emulator sends no CloudTrail records, so this does what the rule would, and waits for the function."""
    events = deployment.cloud.client("events")
    pattern = events.describe_rule(Name="tfwarden-write-calls")["EventPattern"]
    passed = [
        one for one in records if events.test_event_pattern(EventPattern=pattern, Event=json.dumps(one))["Result"]
    ]
    batch = {"Records": [{"messageId": str(n), "body": json.dumps(one)} for n, one in enumerate(passed)]}
    assert deployment.invoke("drift-scan", batch) == {"batchItemFailures": []}


def ids_in(stack):
    """The id of each object in the cloud, by its address."""
    resources = json.loads(stack.run("state", "pull"))["resources"]
    return {
        f"{one['type']}.{one['name']}" + (f"[{json.dumps(each['index_key'])}]" if "index_key" in each else ""): each[
            "attributes"
        ]["id"]
        for one in resources
        if one["mode"] == "managed" and one["type"].startswith("aws_")
        for each in one["instances"]
    }


def step_without_tfwarden(finding):
    return next(step for step in finding["next_steps"] if ": tfwarden " not in step)


def kinds(parsed):
    return [finding["kind"] for finding in parsed["findings"]]


def state(serial, count=6, lineage="l"):
    resource = {"mode": "managed", "type": "terraform_data", "provider": 'provider["terraform.io/builtin/terraform"]'}
    resources = [resource | {"name": f"r{n}", "instances": [{"attributes": {"id": f"i{n}"}}]} for n in range(count)]
    return json.dumps(
        {"version": 4, "terraform_version": "1.9.0", "serial": serial, "lineage": lineage, "resources": resources},
        indent=2,
    )


def state_of(type_name, **attributes):
    """A state of one AWS resource."""
    resource = {"mode": "managed", "type": type_name, "name": "x", "provider": "provider.aws"}
    return json.dumps({"version": 4, "resources": [resource | {"instances": [{"attributes": attributes}]}]})


def lock_record(hours_old, who="ci@runner", lock_id="dead", operation="OperationTypeApply"):
    created = (datetime.now(UTC) - timedelta(hours=hours_old)).isoformat()
    return json.dumps({"ID": lock_id, "Operation": operation, "Who": who, "Created": created})


class Bucket:
    """A versioned bucket and a lock table, made without the module."""

    def __init__(self, cloud, name):
        self.name, self.table = name, f"{name}-locks"
        self.s3, self.dynamodb = cloud.client("s3"), cloud.client("dynamodb")
        elsewhere = {"CreateBucketConfiguration": {"LocationConstraint": cloud.region}}
        self.s3.create_bucket(Bucket=name, **({} if cloud.region == "us-east-1" else elsewhere))
        self.s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        self.dynamodb.create_table(
            TableName=self.table,
            KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )

    def url(self, key=""):
        return f"s3://{self.name}/{key}"

    def put(self, key, body, **options):
        return self.s3.put_object(Bucket=self.name, Key=key, Body=body, **options)["VersionId"]

    def row(self, lock_id, **attributes):
        self.dynamodb.put_item(
            TableName=self.table,
            Item={name: {"S": value} for name, value in (attributes | {"LockID": lock_id}).items()},
        )

    def rows(self):
        return sorted(item["LockID"]["S"] for item in self.dynamodb.scan(TableName=self.table)["Items"])

    def backend(self, key, table=True, lockfile=True):
        return {"bucket": self.name, "key": key, "use_lockfile": lockfile} | (
            {"dynamodb_table": self.table} if table else {}
        )


def paste(cloud, step, folder, tool="terraform", env=None):
    """Runs a finding's next step in a shell, with the real programs, and says yes to what they ask."""
    programs = [build.for_this_machine(), tools.program(tool).parent]
    programs += [tools.program("aws").parent] if ": aws " in step else []
    env = (env or cloud.env) | {"PATH": ":".join([*map(str, programs), cloud.env["PATH"]])}
    command = ["bash", "-c", step.split(": ", 1)[1]]
    done = subprocess.run(
        command, cwd=folder, env=environment.guarded(env), input="yes\n", text=True, capture_output=True
    )
    assert done.returncode in (0, 2), f"{step}\n{done.stdout}{done.stderr}"


def credentials(deployment, role, policy=None):
    iam = deployment.cloud.client("iam")
    trust = json.dumps(
        {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}],
        }
    )
    policy = policy or json.dumps(
        iam.get_role_policy(RoleName=f"tfwarden-{role}", PolicyName="function")["PolicyDocument"]
    )
    arn = iam.create_role(RoleName=f"like-{role}", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
    iam.put_role_policy(RoleName=f"like-{role}", PolicyName="copy", PolicyDocument=policy)
    keys = deployment.cloud.client("sts").assume_role(RoleArn=arn, RoleSessionName="test")["Credentials"]
    return deployment.env | {
        "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
        "AWS_SESSION_TOKEN": keys["SessionToken"],
    }
