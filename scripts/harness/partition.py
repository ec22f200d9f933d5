"""Makes the emulator, which knows only the `aws` partition, look like another one."""

import re
from typing import Any

import cbor2

# In any other S3 call the body is an object, which must pass as it is.
BUCKET_SETTINGS = re.compile(r"[?&](policy|encryption|notification|replication)\b")
CHECKSUMS = ("content-length", "content-md5", "x-amz-crc32", "x-amz-checksum-", "x-amz-sdk-checksum-")


def of_region(region: str) -> str:
    return "aws-us-gov" if region.startswith("us-gov-") else "aws-cn" if region.startswith("cn-") else "aws"


def arns_of(partition: str) -> re.Pattern[str]:
    return re.compile(f"arn(:|%3A){partition}(?=:|%3A)")


def renamed(text: str, old: str, new: str) -> str:
    return arns_of(old).sub(rf"arn\1{new}", text)


def renamed_body(body: bytes, content_type: str, old: str, new: str) -> bytes:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        return renamed(value, old, new) if isinstance(value, str) else value

    if "cbor" in content_type:
        return cbor2.dumps(walk(cbor2.loads(body)), datetime_as_timestamp=True)
    # A request's length is signed too.
    padding = b"&" if "form" in content_type else b" "
    return renamed(body.decode("latin-1"), old, new).encode("latin-1").ljust(len(body), padding)
