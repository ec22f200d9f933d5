"""Someone's first hour: an existing bucket with states in two accounts, `init`, and an apply of what it printed."""

import json

from destinations import ROUTING_KEY, SECRET

from harness import build, environment, tools, trail
from harness.deployment import Deployment, tfwarden
from harness.stack import Stack
from support import Bucket, deliver, report, state_of

HOME, OTHER = environment.ACCOUNT, "222222222222"


class Newcomer(Deployment):
    def __init__(self, cloud, destinations):
        super().__init__(cloud)
        self.destinations, self.old = destinations, Bucket(cloud, "acme-terraform")
        self.old.s3.put_bucket_notification_configuration(
            Bucket=self.old.name, NotificationConfiguration={"EventBridgeConfiguration": {}}
        )
        self.other = cloud.env | {"AWS_ACCESS_KEY_ID": OTHER}
        for key, env in [("home/logs", None), ("prod/a/logs", self.other), ("prod/b", self.other)]:
            self.put_log_group(key, env)
        unit = Stack(cloud, cloud.folder / "unit").write('resource "terraform_data" "a" {}')
        unit.init(**self.old.backend("home/unit.tfstate")).apply()
        self.block = tfwarden(cloud.env, "init", self.old.url()).stdout

    def put_log_group(self, key, env):
        logs = self.cloud.client("logs", env=env)
        logs.create_log_group(logGroupName=key)
        logs.put_retention_policy(logGroupName=key, retentionInDays=7)
        [group] = logs.describe_log_groups(logGroupNamePrefix=key)["logGroups"]
        self.old.put(
            key, state_of("aws_cloudwatch_log_group", id=key, name=key, arn=group["arn"][:-2], retention_in_days=7)
        )

    def parameter(self, name, value):
        ssm = self.cloud.client("ssm")
        ssm.put_parameter(Name=name, Type="SecureString", Value=value, Overwrite=True)
        return ssm.get_parameter(Name=name)["Parameter"]["ARN"]

    def configure(self, **variables):
        """The printed block, with routes added, and what the emulator needs."""
        url = self.destinations.url
        routes = {
            "slack": {"webhook": self.webhook("slack")},
            "teams": {"webhook": self.parameter("/teams", f"{url}/teams/canary")},
            "pagerduty": {"routing_key": self.parameter("pager", ROUTING_KEY), "endpoint": f"{url}/pagerduty"},
            "webhooks": {
                "url": self.parameter("hook", f"{url}/webhook/canary"),
                "secret": self.parameter("signing", SECRET),
            },
        }
        added = "".join(f"{section} = [{json.dumps(route)}]\n" for section, route in routes.items())
        block = self.block.replace("drift = {", f'{added}drift = {{ plugin_dir = "{tools.plugin_dir()}",')
        block = block.replace("./tfwarden/terraform", str(tools.ROOT / "terraform"))
        (self.stack.folder / "tfwarden.tf").write_text(block + 'output "all" { value = module.tfwarden }\n')
        functions = {
            "architecture": build.HOST_ARCHITECTURE,
            "package_dir": str(build.for_this_machine() / "zips"),
            "environment": environment.for_functions(self.cloud.endpoint) | {"TMPDIR": str(self.cloud.folder / "tmp")},
        }
        override = {"module": {"tfwarden": {"functions": functions} | variables}}
        (self.stack.folder / "tfwarden_override.tf.json").write_text(json.dumps(override))

    def organisation_templates(self):
        """The emulator has no StackSets, so they are only planned."""
        module = {
            "source": str(tools.ROOT / "terraform/modules/organization"),
            "units": ["r-ab12"],
            "scanner_role_arn": self.outputs["scanner_role_arn"],
            "forward_events": {"event_bus_arn": self.outputs["event_bus_arn"], "regions": ["us-east-1", "eu-west-1"]},
        }
        stack = Stack(self.cloud, self.cloud.folder / "organisation").write('provider "aws" {}')
        document = {"module": {"organization": module}, "output": {"all": {"value": "${module.organization}"}}}
        (stack.folder / "module.tf.json").write_text(json.dumps(document))
        stack.init().run("plan", "-out=plan")
        return json.loads(stack.run("show", "-json", "plan"))["output_changes"]["all"]["after"]

    def heartbeat(self):
        deliver(self, trail.heartbeat(HOME), trail.heartbeat(OTHER))

    def drill(self, timeout="20s", env=None, **options):
        """Returns the broken steps, by name."""
        self.heartbeat()
        steps = report(env or self.env, "drill", "--timeout", timeout, **options)["steps"]
        return {step["name"]: step for step in steps if step["outcome"] == "broken"}

    def leftovers(self):
        listings = [
            self.old.s3.list_object_versions(Bucket=name, Prefix="tfwarden-drill")
            for name in (self.bucket, self.old.name)
        ]
        return [
            one["Key"] for listing in listings for one in listing.get("Versions", []) + listing.get("DeleteMarkers", [])
        ]
