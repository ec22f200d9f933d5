//! Which blocks plan the same every time, given the same code and inputs.

use tfcode::graph::{Graph, Kind};
use tfstate::Object;

use crate::resource_types::has_remote_object;

/// These only compute, or repeat the provider's settings, which are hashed.
const PURE_DATA: [&str; 10] = [
    "aws_iam_policy_document",
    "aws_cloudwatch_log_data_protection_policy_document",
    "aws_arn",
    "aws_partition",
    "aws_region",
    "aws_service_principal",
    "aws_default_tags",
    "aws_caller_identity",
    "cloudinit_config",
    "null_data_source",
];
const ONLY_IN_THE_STATE: [&str; 7] = [
    "terraform_data",
    "null_resource",
    "tls_private_key",
    "tls_cert_request",
    "time_static",
    "time_sleep",
    "time_offset",
];

/// Unlike `local_file` or `time_rotating`, it looks at neither the disk nor the clock.
pub(super) fn needs_no_read(object: &Object) -> bool {
    !has_remote_object(&object.provider)
        && (object.provider.name == "random" || ONLY_IN_THE_STATE.contains(&object.type_name()))
}

/// Other providers may look at files or the clock while they plan, so that a clean read does not settle it.
pub(super) fn is_settled_by_a_read(object: &Object) -> bool {
    let renews = || object.attributes.value()["early_renewal_duration"].as_str().is_some_and(|time| !time.is_empty());
    object.provider.name == "aws" && !(object.type_name() == "aws_acm_certificate" && renews())
}

/// The nodes whose value may be new with no edit.
pub(super) fn impure(graph: &Graph) -> Vec<&str> {
    let users = graph.users();
    // The account is hashed. The role and the session are not.
    let takes_more_than_the_account = |address: &str| {
        users.get(address).into_iter().flatten().any(|(user, used)| {
            graph.0[*user].kind != Kind::WholeModule && !matches!(used.attribute.as_deref(), Some("account_id" | "id"))
        })
    };
    let nodes = graph.0.iter().filter(|(address, node)| match (node.kind, node.type_name.as_str()) {
        _ if node.is_impure => true,
        (Kind::Data, "aws_caller_identity") => takes_more_than_the_account(address),
        (Kind::Data, other) => !PURE_DATA.contains(&other),
        _ => false,
    });
    nodes.map(|(address, _)| address.as_str()).collect()
}
