"""A misspelt name in the tables of resource types matches nothing and fails silently, so each is held to the schema."""

import json
import tomllib
from fnmatch import fnmatchcase
from importlib.resources import files

import pytest

from harness import tools
from harness.stack import PROVIDER, Stack

ONLY_BEFORE_PROVIDER_5 = {
    "rotation_rules",
    "rotation_lambda_arn",
    "capacity_providers",
    "default_capacity_provider_strategy",
}


def table(name):
    return tomllib.loads((tools.ROOT / f"crates/rules/src/resource_types/{name}.toml").read_text())


def paths_in_type(kind):
    """A map's keys are the user's own, so anything may follow a map."""
    match kind:
        case ["object", fields]:
            return {
                path
                for name, inner in fields.items()
                for path in (name, *(f"{name}.{p}" for p in paths_in_type(inner)))
            }
        case ["map", _]:
            return {"*"}
        case [_, inner]:
            return paths_in_type(inner)
    return set()


def paths_in(block):
    inner = {
        name: paths_in(one["nested_type"]) if "nested_type" in one else paths_in_type(one["type"])
        for name, one in block.get("attributes", {}).items()
    }
    inner |= {name: paths_in(one["block"]) for name, one in block.get("block_types", {}).items()}
    return set(inner) | {f"{name}.{path}" for name, paths in inner.items() for path in paths}


@pytest.fixture(scope="module")
def schema(cloud, tmp_path_factory):
    """The paths of each AWS type, in either major version."""
    types = {}
    for provider in ("aws5", "aws6"):
        stack = Stack(cloud, tmp_path_factory.mktemp(provider), provider=provider).write(PROVIDER).init()
        [aws] = json.loads(stack.run("providers", "schema", "-json"))["provider_schemas"].values()
        for name, resource in aws["resource_schemas"].items():
            types.setdefault(name, set()).update(paths_in(resource["block"]))
    return types


def unknown(schema, types, paths=""):
    """Each type must exist, and each path must be in at least one of the types. Other providers' rows are passed over."""
    matched = {
        pattern: [name for name in schema if fnmatchcase(name, pattern)]
        for pattern in types.split()
        if pattern.startswith(("aws_", "*"))
    }
    known = set().union(*(schema[name] for names in matched.values() for name in names))
    maps = tuple(path[:-1] for path in known if path.endswith(".*"))

    def exists(path):
        return path in known or path.startswith(maps) or ("*" in path and any(fnmatchcase(one, path) for one in known))

    missing = [f"{types}: {path}" for path in paths.split() if matched and not exists(path)]
    return [pattern for pattern, names in matched.items() if not names] + missing


def test_a_misspelt_type_or_path_is_noticed(schema):
    assert unknown(schema, "aws_vpc aws_vcp", "cidr_block tags.x cidr_blok") == [
        "aws_vcp",
        "aws_vpc aws_vcp: cidr_blok",
    ]


def test_the_changes_name_real_types_and_paths(schema):
    schema = {name: set(paths) for name, paths in schema.items()}
    for row in table("children")["children"]:
        for parent in row["parents"].split():
            schema[parent].add(row["attributes"])
    rows = [(row["types"], " ".join([row["paths"], *row.get("only", {})])) for row in table("changes")["change"]]
    assert [name for row in rows for name in unknown(schema, *row)] == []


def test_the_inline_lists_name_real_types_and_paths(schema):
    rows = []
    for row in table("inline_lists")["inline_list"]:
        fields = [*row.get("key", "").split(), *row.get("split", "").split()]
        for sibling in row["siblings"]:
            own = [
                sibling["link"],
                sibling.get("value", ""),
                *sibling.get("only", {}),
                *sibling.get("item", {}).values(),
            ]
            rows.append((sibling["types"], " ".join(own)))
            fields += sibling.get("item", {})
        rows.append(
            (row["parents"], " ".join([row["attributes"], *(f"{row['attributes']}.{field}" for field in fields)]))
        )
    assert {name.split(": ")[-1] for row in rows for name in unknown(schema, *row)} == {
        "autoscaling",
        *ONLY_BEFORE_PROVIDER_5,
    }


def test_the_children_and_the_commands_name_real_types_and_paths(schema):
    rows = [(row["types"], row["attribute"]) for row in table("undo")["undo"]]
    for row in table("children")["children"]:
        rows.append((row["parents"], " ".join(row["look_up"]["with"].values())))
        for one in row["siblings"]:
            own = [one["link"], one.get("value", ""), *one.get("only", {}), *one.get("item", {}).values()]
            rows.append((one["types"], " ".join(own)))
    assert [name for row in rows for name in unknown(schema, *row)] == []


def test_the_facts_name_real_types_and_paths(schema):
    facts, records = table("types"), "aws_route53_records_exclusive"
    # What is judged of this type is each of the records that it lists.
    schema = schema | {records: {path.removeprefix("resource_record_set.") for path in schema[records]}}
    unmanaged = facts["unmanaged"] | {"our_own": facts["unmanaged"]["our_own"]["types"]}
    rows = [
        ("*", f"{facts['identifiers']} {unmanaged.pop('part_attributes')}"),
        *((facts[name], "") for name in ("gone_checked_as_bucket", "gone_when_denied")),
        *((types, "") for types in (*facts["services"].values(), *facts["global"].values(), *unmanaged.values())),
        *((f"{usual} {others}", "") for usual, others in facts["same_type"].items()),
        *facts["watched"].items(),
        *table("secrets")["secret_attributes"].items(),
        *((types, "") for types in facts["holds_data"].values()),
        *((row["types"], row["attribute"]) for row in table("controllers")["object"]),
    ]
    assert [name for row in rows for name in unknown(schema, *row)] == []


# A cluster's instances hold nothing of their own.
STATEFUL_IN_CFN_LINT = {
    "Backup::BackupVault": "backup_vault",
    "CloudFormation::Stack": "cloudformation_stack",
    "Cognito::UserPool": "cognito_user_pool",
    "DocDB::DBCluster": "docdb_cluster",
    "DocDB::DBInstance": None,
    "DynamoDB::GlobalTable": "dynamodb_global_table",
    "DynamoDB::Table": "dynamodb_table",
    "EC2::Volume": "ebs_volume",
    "EFS::FileSystem": "efs_file_system",
    "EMR::Cluster": "emr_cluster",
    "ElastiCache::CacheCluster": "elasticache_cluster",
    "ElastiCache::ReplicationGroup": "elasticache_replication_group",
    "Elasticsearch::Domain": "elasticsearch_domain",
    "FSx::FileSystem": "fsx_lustre_file_system",
    "KMS::Key": "kms_key",
    "Kinesis::Stream": "kinesis_stream",
    "Logs::LogGroup": "cloudwatch_log_group",
    "Neptune::DBCluster": "neptune_cluster",
    "Neptune::DBInstance": None,
    "OpenSearchService::Domain": "opensearch_domain",
    "Organizations::Account": "organizations_account",
    "QLDB::Ledger": "qldb_ledger",
    "RDS::DBCluster": "rds_cluster",
    "RDS::DBInstance": "db_instance",
    "Redshift::Cluster": "redshift_cluster",
    "S3::Bucket": "s3_bucket",
    "SDB::Domain": "simpledb_domain",
    "SQS::Queue": "sqs_queue",
    "SecretsManager::Secret": "secretsmanager_secret",
}


def test_what_cfn_lint_calls_stateful_holds_data():
    public = json.loads((files("cfnlint") / "data/AdditionalSpecs/StatefulResources.json").read_text())
    ours = " ".join([*table("types")["holds_data"].values(), *table("stateful").values()]).split()
    types = [STATEFUL_IN_CFN_LINT[name.removeprefix("AWS::")] for name in public["ResourceTypes"]]
    assert [name for name in filter(None, types) if not any(fnmatchcase(f"aws_{name}", one) for one in ours)] == []
