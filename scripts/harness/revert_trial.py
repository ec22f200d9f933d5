"""Shows on seeded estates that a plain revert does no harm, and that `--undo` takes it back."""

import json
import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import tools
from .cloud import Cloud, wait_for
from .deployment import Json, tfwarden
from .shared_estates import OPEN, POLICIES, PRIVATE, Estate, Rule, policy_arn
from .stack import PROVIDER, Stack

STATES = ("owner", "team", "far")
VPC = 'resource "aws_vpc" "this" { cidr_block = "10.8.0.0/16" }\n'


class Trial:
    """A fact is one rule, attachment, tag or value in the cloud, as text."""

    def __init__(self, cloud: Cloud, folder: Path, number: int, seeds: Iterable[int], profile: str = "debug") -> None:
        """Trials take turns at having a running apply, a restore, and neither."""
        self.cloud, self.folder, self.profile = cloud, folder, profile
        self.has_running_apply, self.has_restore = number % 3 == 0, number % 3 == 1
        self.is_far_bucket_known = random.Random(number).random() < 0.5
        self.estates = [Estate(seed, self.is_far_bucket_known) for seed in seeds]
        self.buckets = {state: f"trial-{number}-{'far' if state == 'far' else 'main'}" for state in STATES}
        self.stacks = {state: Stack(cloud, folder / state) for state in STATES}
        self.ec2, self.iam, self.logs, self.s3 = map(cloud.client, ("ec2", "iam", "logs", "s3"))
        self.counts: Counter[str] = Counter()

    def write_code(self, state: str) -> Stack:
        code = "".join(estate.code(state) for estate in self.estates)
        return self.stacks[state].write(PROVIDER + (VPC if state == "owner" else "") + code)

    def apply(self, state: str) -> None:
        self.write_code(state).apply("-parallelism=30")

    def run(self, *arguments: object) -> Json:
        config = self.folder / "config.json"
        known = set(self.buckets.values()) if self.is_far_bucket_known else set()
        config.write_text(json.dumps({"backends": [{"url": f"s3://{bucket}"} for bucket in sorted(known)]}))
        flags = ["--no-lock-table", "--config", config, "--apply", "--format=json"]
        done = tfwarden(self.cloud.env, *arguments, *flags, profile=self.profile)
        if done.returncode not in (0, 2):
            raise AssertionError(f"{arguments} exited {done.returncode}: {done.stdout}{done.stderr}")
        return dict(json.loads(done.stdout))

    def build(self) -> None:
        for bucket in set(self.buckets.values()):
            self.s3.create_bucket(Bucket=bucket)
            self.s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
        for state in STATES:
            self.write_code(state).init(bucket=self.buckets[state], key=state, use_lockfile=True)
        self.apply("owner")
        outputs = self.stacks["owner"].outputs()
        for estate in self.estates:
            estate.inline_group, estate.shared_group = outputs[estate.name]
        self.apply("team")
        self.apply("far")
        # The owner's copy of each group and role now lists the others' items, and some of those are then destroyed.
        self.apply("owner")
        state = random.Random(self.estates[0].name).choice(["team", "far"])
        for additions in (estate.additions[state] for estate in self.estates if estate.happens()):
            additions.rules, additions.policies = additions.rules[1:], []
        self.apply(state)

    def restore_an_older_state(self) -> None:
        older = self.s3.head_object(Bucket=self.buckets["owner"], Key="owner")["VersionId"]
        for estate in (estate for estate in self.estates if estate.happens()):
            estate.inline.append(Rule(8443, OPEN))
            estate.additions["owner"].rules.append(Rule(5001, OPEN))
            estate.retention = 30
        self.apply("owner")
        self.run("restore", f"s3://{self.buckets['owner']}/owner", "--version", older)

    def begin_a_split(self) -> None:
        leaving = [estate for estate in self.estates if estate.additions["team"].policies and estate.happens()]
        addresses = [f"aws_iam_role_policy_attachment.{estate.name}_{POLICIES[1]}" for estate in leaving]
        if addresses:
            self.stacks["team"].run("state", "rm", *addresses)

    def let_controllers_act(self) -> None:
        for estate in self.estates:
            group = estate.dice.choice([estate.inline_group, estate.shared_group])
            if estate.happens():
                mark = estate.dice.choice(
                    ["elbv2.k8s.aws/targetGroupBinding=shared", "kubernetes.io/rule/nlb/client=a"]
                )
                permission = estate.rule(31000).permission(mark)
                self.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[permission])
            if estate.happens():
                self.ec2.create_tags(Resources=[group], Tags=[{"Key": "kubernetes.io/cluster/main", "Value": "owned"}])

    def start_an_apply(self) -> Any:
        """Returns once it has attached its policies, which are in no state until it ends."""
        attaching = [estate for estate in self.estates if estate.happens()]
        for estate in attaching:
            estate.additions["far" if self.is_far_bucket_known else "team"].policies.append(POLICIES[3])
        process = self.write_code(self.running_state).start_slow_apply()
        wanted = {f"{estate.name} role has {POLICIES[3]}" for estate in attaching}
        wait_for("the running apply's policies", lambda: wanted <= self.facts(), pause=0.5)
        return process

    @property
    def running_state(self) -> str:
        return "far" if self.is_far_bucket_known else "team"

    def change_by_hand(self) -> None:
        for estate in self.estates:
            for group in (estate.inline_group, estate.shared_group):
                for rule in (rule for rule in (Rule(22, OPEN), Rule(9000, PRIVATE)) if estate.happens()):
                    self.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[rule.permission()])
            if estate.happens():
                permission = estate.inline[1].permission()
                self.ec2.revoke_security_group_ingress(GroupId=estate.inline_group, IpPermissions=[permission])
            if estate.happens():
                self.iam.attach_role_policy(RoleName=estate.name, PolicyArn=policy_arn("AdministratorAccess"))
            if estate.happens():
                self.logs.put_retention_policy(logGroupName=estate.name, retentionInDays=1)
            if estate.happens():
                self.ec2.create_tags(Resources=[estate.shared_group], Tags=[{"Key": "team", "Value": "web"}])

    def facts(self) -> set[str]:
        facts = set()
        for estate in self.estates:
            ids = [estate.inline_group, estate.shared_group]
            for group in self.ec2.describe_security_groups(GroupIds=ids)["SecurityGroups"]:
                for rule in group["IpPermissions"]:
                    sources = (f"{one['CidrIp']} {one.get('Description') or ''}" for one in rule["IpRanges"])
                    facts |= {f"{group['GroupName']} admits {rule['FromPort']} from {one}" for one in sources}
                facts |= {f"{group['GroupName']} has the tag {tag['Key']}" for tag in group.get("Tags", [])}
            attached = self.iam.list_attached_role_policies(RoleName=estate.name)["AttachedPolicies"]
            facts |= {f"{estate.name} role has {policy['PolicyArn'].rsplit('/')[-1]}" for policy in attached}
            groups = self.logs.describe_log_groups(logGroupNamePrefix=estate.name)["logGroups"]
            days = next(group["retentionInDays"] for group in groups if group["logGroupName"] == estate.name)
            facts.add(f"{estate.name} keeps logs for {days} days")
        return facts

    def planned(self) -> set[str]:
        """What each state's plan would change. That of the running apply can't be made."""
        changes = set()
        for state in (state for state in STATES if not self.has_running_apply or state != self.running_state):
            self.stacks[state].run("plan", "-lock=false", "-parallelism=30", "-out=plan")
            for one in json.loads(self.stacks[state].run("show", "-json", "plan")).get("resource_changes", []):
                if one["change"]["actions"] != ["no-op"]:
                    changes |= {f"{state} {one['address']} {part}" for part in changed_parts(one["change"])}
        return changes

    def check(self, flags: list[object], owned: set[str], drifted: set[str], planned: set[str]) -> None:
        """`owned` is the cloud as the states and controllers left it, and `drifted` as people then did."""
        plugins = ["--plugin-dir", tools.plugin_dir()]
        reverted = self.run("revert", f"s3://{self.buckets['owner']}/owner", *flags, *plugins)
        after = self.facts()
        harm = {
            "failed": [task for task in reverted["reverts"] if task["outcome"] == "failed"],
            "took away": sorted((owned & drifted) - after),
            "brought in": sorted(after - owned - drifted),
            "gave a plan": sorted(self.planned() - planned) if after != drifted else [],
        }
        if reverted["undo"]:
            self.run("revert", "--undo", reverted["undo"], *plugins)
        harm["was not put back"] = sorted(self.facts() ^ drifted)
        if any(harm.values()):
            raise AssertionError(f"revert {flags}: {json.dumps(harm, indent=2)}")
        kind = "with the code" if flags else "without the code"
        self.counts[f"undone {kind}"] += len((owned ^ drifted) - (owned ^ after))
        self.counts[f"critical and left {kind}"] += sum(" 22 " in one or "Administrator" in one for one in after)

    def hold(self) -> Counter[str]:
        """Raises if any harm is done, and otherwise counts what was changed and undone."""
        self.build()
        if self.has_restore:
            self.restore_an_older_state()
        self.begin_a_split()
        self.let_controllers_act()
        running = self.start_an_apply() if self.has_running_apply else None
        try:
            owned = self.facts()
            self.change_by_hand()
            drifted, planned = self.facts(), self.planned()
            self.counts["changed by hand"] += len(owned ^ drifted)
            for flags in ([], ["--code", self.stacks["owner"].folder]):
                self.check(list(flags), owned, drifted, planned)
        finally:
            if running:
                self.stacks[self.running_state].finish_slow_apply()
                running.communicate()
        return self.counts


def changed_parts(change: Json) -> set[str]:
    """Each item of a list or map counts by itself, so that a plan which already changes the list can't hide a further change."""

    def spelt(item: object) -> str:
        """A plan has null where a read has an empty value."""
        given = {name: value for name, value in item.items() if value} if isinstance(item, dict) else item
        return json.dumps(given, sort_keys=True)

    def items_of(value: object) -> Iterable[object]:
        return value.items() if isinstance(value, dict) else value if isinstance(value, list) else [value]

    def parts(side: Json | None) -> set[str]:
        return {f"{name} {spelt(item)}" for name, value in (side or {}).items() for item in items_of(value) if item}

    return {" ".join(change["actions"])} | (parts(change["before"]) ^ parts(change["after"]))
