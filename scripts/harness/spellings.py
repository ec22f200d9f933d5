"""Rewrites a reply as AWS may, by the transforms and the unordered lists in its published resource schemas."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from .environment import ACCOUNT, REGION

# The schemas' names for a service, by the name that its calls are signed for. The rest are the same in lower case.
SERVICES = {"elasticloadbalancing": "elasticloadbalancingv2", "states": "stepfunctions", "apigateway": "apigatewayv2"}
# What a reply calls a property, where that differs by more than letter case.
IN_REPLIES = {
    "tags": {"tagset", "taglist"},
    "securitygroupingress": {"ippermissions"},
    "securitygroupegress": {"ippermissionsegress"},
    "managedpolicyarns": {"attachedpolicies"},
    "policies": {"policynames"},
    "subnets": {"availabilityzones"},
}


@dataclass
class Spellings:
    """By a property's name, in lower case."""

    unordered: set[str] = field(default_factory=set)
    transforms: dict[str, Callable[[str], str]] = field(default_factory=dict)

    def learn(self, name: str, schema: Any) -> None:
        if isinstance(schema, dict):
            if schema.get("insertionOrder") is False:
                self.unordered |= {name.lower()} | IN_REPLIES.get(name.lower(), set())
            for inner_name, inner in schema.items():
                self.learn(inner_name, inner)

    def of_json(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.of_json(key.lower(), inner) for key, inner in value.items()}
        if isinstance(value, list):
            items = [self.of_json("", item) for item in value]
            return items[::-1] if name in self.unordered else items
        return self.transforms[name](value) if isinstance(value, str) and value and name in self.transforms else value

    def of_xml(self, text: bytes) -> bytes:
        root = ElementTree.fromstring(text)
        for element in list(root.iter()):
            element.tag = element.tag.rpartition("}")[2]
            if element.tag.lower() in self.unordered:
                element[:] = element[::-1]
            if element.text and len(element) == 0:
                element.text = self.of_json(element.tag.lower(), element.text)
        return bytes(ElementTree.tostring(root))


def transform(expression: str) -> Callable[[str], str] | None:
    """The first spelling in a schema's expression that is of a kind known here: a letter case, a word, or an ARN."""
    for spelling in expression.split(" $OR "):
        if case := re.fullmatch(r"\$(lower|upper)case\([\w.]+\)", spelling):
            return str.lower if case[1] == "lower" else str.upper
        if words := re.fullmatch(r'\$replace\(\w+, "(\w+)", "(\w+)"\)', spelling):
            return functools.partial(replaced, words[1], words[2])
        if kind := re.match(r'\$join\(\["arn.*:(kms|iam):.*(key|role)', spelling):
            region = REGION if kind[1] == "kms" else ""
            return functools.partial(as_arn, f"arn:aws:{kind[1]}:{region}:{ACCOUNT}:{kind[2]}/")
    return None


def replaced(old: str, new: str, text: str) -> str:
    return new if text == old else text


def as_arn(start: str, text: str) -> str:
    return text if ":" in text or "/" in text else start + text


@functools.cache
def of_service(service: str) -> Spellings:
    spellings = Spellings()
    for name in PROVIDER_SCHEMA_MANAGER.get_resource_types(REGION):
        if name.lower().startswith(f"aws::{SERVICES.get(service, service)}::"):
            schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, name).schema
            spellings.learn("", schema)
            for path, expression in schema.get("propertyTransform", {}).items():
                if known := transform(expression):
                    spellings.transforms[path.rsplit("/", 1)[1].lower()] = known
    return spellings


def respelt(service: str, body: bytes) -> bytes:
    """The body itself if nothing in it has another spelling."""
    spellings = of_service(service)
    if body.startswith(b"{"):
        parsed = json.loads(body)
        rewritten = spellings.of_json("", parsed)
        return body if rewritten == parsed else json.dumps(rewritten).encode()
    if body.startswith(b"<"):
        rewritten = spellings.of_xml(body)
        return body if rewritten == Spellings().of_xml(body) else rewritten
    return body
