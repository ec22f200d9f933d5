import json

from harness import build
from harness.deployment import Deployment
from support import Bucket, report, state_of

PRODUCTION = "222222222222"
BROKEN_ROLE = f"arn:aws-us-gov:iam::{PRODUCTION}:role/nobody-made-this"


class Team:
    def __init__(self, cloud):
        self.cloud, self.s3 = cloud, cloud.client("s3")
        self.deployment = Deployment(cloud, tool="tofu", packaged=cloud.folder / "module")
        self.production = cloud.env | {"AWS_ACCESS_KEY_ID": PRODUCTION}
        self.s3.create_bucket(Bucket="releases", CreateBucketConfiguration={"LocationConstraint": cloud.region})
        for package in (build.for_this_machine() / "zips").iterdir():
            self.s3.put_object(Bucket="releases", Key=f"v1/{package.name}", Body=package.read_bytes())
        self.old, self.quiet = Bucket(cloud, "old-states"), Bucket(cloud, "quiet-states")
        self.topic = cloud.client("sns").create_topic(Name="bucket-events")["TopicArn"]
        allow = {"Effect": "Allow", "Principal": {"Service": "s3.amazonaws.com"}, "Action": "sns:Publish"}
        cloud.client("sns").set_topic_attributes(
            TopicArn=self.topic,
            AttributeName="Policy",
            AttributeValue=json.dumps({"Statement": [allow | {"Resource": self.topic}]}),
        )
        notification = {"TopicConfigurations": [{"TopicArn": self.topic, "Events": ["s3:ObjectCreated:*"]}]}
        self.s3.put_bucket_notification_configuration(Bucket=self.old.name, NotificationConfiguration=notification)
        self.webhook = cloud.client("secretsmanager").create_secret(
            Name="slack/sre", SecretString=f"{cloud.endpoint}/_slack/sre\n"
        )["ARN"]

    def deploy(self, **settings):
        table = self.cloud.client("dynamodb").describe_table(TableName=self.old.table)["Table"]["TableArn"]
        production = {
            "role": f"arn:aws-us-gov:iam::{PRODUCTION}:role/tfwarden-reader",
            "owner": "sre 🚒",
            "channel": "sre",
        }
        self.deployment.apply(
            permissions_boundary="${aws_iam_policy.boundary.arn}",
            reader_also_allow=[],
            functions={"package_s3": {"bucket": "releases", "prefix": "v1/"}},
            alerts={"text_format": "amazon_q"},
            cloudtrail={"enabled": True, "create_trail": True, "accounts": [PRODUCTION]},
            state_bucket={
                "kms_key": {"arn": "${aws_kms_key.own.arn}"},
                "access_log_bucket": {"name": '${aws_s3_bucket.other["access-logs"].bucket}'},
                "replica": {
                    "bucket_arn": '${aws_s3_bucket.other["replica"].arn}',
                    "kms_key_arn": "${aws_kms_key.own.arn}",
                },
            },
            attach=[
                {"bucket": self.old.name, "lock_table": table, "events": "topic", "topic_arn": self.topic},
                {"bucket": self.quiet.name},
            ],
            settings={
                "states": [
                    {"match": "*", "command": "terragrunt", "directory": "live/{folder}"},
                    {"match": "production/*"} | production,
                    {"match": "broken/*", "role": BROKEN_ROLE},
                    {"match": "tfwarden.tfstate", "exclude": True},
                ],
                "slack": [{"webhook": self.webhook, "channel": "sre"}],
            }
            | settings,
        )
        if not hasattr(self, "text_queue"):
            self.text_queue = self.deployment.subscribe(self.deployment.outputs["text_topic_arn"])

    def put_log_group(self, key, env=None, days=1):
        """A state that says 7 days, of a log group that keeps `days`."""
        logs = self.cloud.client("logs", env=env)
        logs.create_log_group(logGroupName=key)
        logs.put_retention_policy(logGroupName=key, retentionInDays=days)
        [group] = logs.describe_log_groups(logGroupNamePrefix=key)["logGroups"]
        body = state_of("aws_cloudwatch_log_group", id=key, name=key, arn=group["arn"][:-2], retention_in_days=7)
        self.s3.put_object(Bucket=self.deployment.bucket, Key=key, Body=body)

    def run(self, *arguments, **options):
        return report(self.deployment.env, *arguments, **options)

    def scan(self, *scope, **options):
        """Returns what the scan alerted."""
        before = len(self.deployment.all_alerts())
        self.run("scan", *scope, "--wait", "--timeout", "90s", **options)
        return self.deployment.all_alerts()[before:]

    def slack(self, channel):
        return [post["message"] for post in self.cloud.relay()["slack"] if channel in post["path"]]
