"""Seeded estates in which three states, in two buckets, and some controllers add to the same groups and roles.

Several estates share one set of states, so that one run of Terraform serves them all.
"""

import json
import random
from dataclasses import dataclass, field

OPEN, PRIVATE = "0.0.0.0/0", "10.0.0.0/8"
POLICIES = ["ReadOnlyAccess", "AmazonS3ReadOnlyAccess", "AmazonEC2ReadOnlyAccess", "AmazonSQSFullAccess"]
TRUST = {"Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}]}


def policy_arn(name: str) -> str:
    return f"arn:aws:iam::aws:policy/{name}"


@dataclass(frozen=True)
class Rule:
    port: int
    source: str

    def arguments(self) -> str:
        return f'protocol = "tcp"\nfrom_port = {self.port}\nto_port = {self.port}\ncidr_blocks = ["{self.source}"]\n'

    def permission(self, description: str = "") -> dict[str, object]:
        source = {"CidrIp": self.source} | ({"Description": description} if description else {})
        return {"IpProtocol": "tcp", "FromPort": self.port, "ToPort": self.port, "IpRanges": [source]}


@dataclass
class Additions:
    """What one state adds to an estate's shared group and role."""

    rules: list[Rule] = field(default_factory=list)
    policies: list[str] = field(default_factory=list)


class Estate:
    """The state `owner` has a group with inline rules, a group for others' rules, a role and a log group."""

    def __init__(self, seed: int, is_far_bucket_known: bool) -> None:
        self.name, self.dice = f"e{seed}", random.Random(seed)
        self.inline = [self.rule(port) for port in (443, 5432)]
        self.retention = 7
        self.shared_group = self.inline_group = ""
        # A critical item of a state that tfwarden can't see looks just like an intruder's.
        far = Additions([self.rule(7000)], [POLICIES[2]]) if is_far_bucket_known else Additions([Rule(7000, PRIVATE)])
        self.additions = {
            "owner": self.perhaps(Additions([self.rule(5000)], [POLICIES[0]])),
            "team": self.perhaps(Additions([self.rule(6000), self.rule(6001)], [POLICIES[1]])),
            "far": self.perhaps(far),
        }

    def rule(self, port: int) -> Rule:
        return Rule(port, self.dice.choice([OPEN, PRIVATE]))

    def happens(self) -> bool:
        return self.dice.random() < 0.5

    def perhaps(self, additions: Additions) -> Additions:
        """Two thirds of them."""
        rules = [rule for rule in additions.rules if self.dice.random() < 2 / 3]
        return Additions(rules, [policy for policy in additions.policies if self.dice.random() < 2 / 3])

    def own_code(self) -> str:
        blocks = "".join(f"ingress {{\n{rule.arguments()}}}\n" for rule in self.inline)
        return f"""
resource "aws_security_group" "{self.name}_inline" {{
  name   = "{self.name}-inline"
  vpc_id = aws_vpc.this.id
  {blocks}
}}
resource "aws_security_group" "{self.name}_shared" {{
  name   = "{self.name}-shared"
  vpc_id = aws_vpc.this.id
}}
resource "aws_iam_role" "{self.name}" {{
  name               = "{self.name}"
  assume_role_policy = jsonencode({json.dumps(TRUST)})
}}
resource "aws_cloudwatch_log_group" "{self.name}" {{
  name              = "{self.name}"
  retention_in_days = {self.retention}
}}
output "{self.name}" {{ value = [aws_security_group.{self.name}_inline.id, aws_security_group.{self.name}_shared.id] }}
"""

    def code(self, state: str) -> str:
        is_owner = state == "owner"
        group = f"aws_security_group.{self.name}_shared.id" if is_owner else f'"{self.shared_group}"'
        role = f"aws_iam_role.{self.name}.name" if is_owner else f'"{self.name}"'
        rules = [
            f'resource "aws_security_group_rule" "{self.name}_{rule.port}" {{\n'
            f'type = "ingress"\nsecurity_group_id = {group}\n{rule.arguments()}}}\n'
            for rule in self.additions[state].rules
        ]
        policies = [
            f'resource "aws_iam_role_policy_attachment" "{self.name}_{policy}" {{\n'
            f'role = {role}\npolicy_arn = "{policy_arn(policy)}"\n}}\n'
            for policy in self.additions[state].policies
        ]
        return (self.own_code() if is_owner else "") + "".join(rules + policies)
