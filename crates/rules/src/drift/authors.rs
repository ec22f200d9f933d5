//! Whether an API call could have made a change. A call that merely quotes the resource gets no blame.

use tfstate::Address;

use crate::finding::Evidence;
use crate::resource_types::{CALLS, service};
use crate::{Actor, Finding, Kind, Severity};

/// Whether the call could have made the worst part of a finding.
pub fn could_have_made(caller: &Actor, finding: &Finding, evidence: &[Evidence]) -> bool {
    let address = finding.address.as_ref().and_then(|address| address.parse::<Address>().ok());
    let Some((call, address)) = caller.call.as_deref().zip(address) else { return false };
    let type_name = &address.resource.type_name;
    if finding.kind == Kind::DriftDeleted {
        return could_delete(call, type_name);
    }
    let level = |one: &&Evidence| match (one.critical, one.only_info) {
        (true, _) => Severity::Critical,
        (_, true) => Severity::Info,
        _ => Severity::Warning,
    };
    let worst = evidence.iter().map(|one| level(&one)).max();
    evidence.iter().filter(|one| Some(level(one)) == worst).any(|one| could_change(call, type_name, &one.attribute))
}

/// A type's name does not always give its service, so only a service that is known for another is ruled out.
fn is_of_another_service(call: &str, type_name: &str) -> bool {
    const QUOTED_BY_ALL: [&str; 7] = ["iam", "kms", "ec2", "s3", "sns", "sqs", "logs"];
    let own = service(type_name, None);
    let called = call.split(':').next().unwrap_or(call);
    called != own && [own, called].iter().any(|name| QUOTED_BY_ALL.contains(name))
}

fn could_delete(call: &str, type_name: &str) -> bool {
    let changes_a_part = CALLS.cause.iter().any(|row| row.types.has(type_name) && row.calls.has(call));
    // A rule, a route or a bucket's policy is itself a part of something else.
    let is_a_part = crate::compare::is_sibling(type_name) || type_name == "aws_launch_template";
    CALLS.delete.has(call)
        && !CALLS.tag.has(call)
        && !is_of_another_service(call, type_name)
        && (is_a_part || !changes_a_part)
}

fn could_change(call: &str, type_name: &str, attribute: &str) -> bool {
    if attribute.starts_with("tag") && !attribute.starts_with("target") {
        return CALLS.tag.has(call) && (call.starts_with("tagging:") || !is_of_another_service(call, type_name));
    }
    let rows: Vec<_> = CALLS.cause.iter().filter(|row| row.types.has(type_name)).collect();
    if let Some(row) = rows.iter().find(|row| row.attributes.has(attribute)) {
        return row.calls.has(call);
    }
    let changes_something_else = rows.iter().any(|row| row.calls.has(call))
        || (CALLS.tag.has(call) && !attribute.contains("tag"))
        || CALLS.make_another.has(call);
    !changes_something_else && !is_of_another_service(call, type_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_that_sets_an_attribute_could_have_changed_it() {
        for (call, type_name, attribute, expected) in [
            ("ec2:AuthorizeSecurityGroupIngress", "aws_security_group", "ingress", true),
            ("ec2:AuthorizeSecurityGroupEgress", "aws_security_group", "ingress", false),
            ("ec2:ModifyNetworkInterfaceAttribute", "aws_security_group", "ingress", false),
            ("ec2:CreateTags", "aws_security_group", "ingress", false),
            ("ec2:CreateTags", "aws_security_group", "tags", true),
            ("ec2:CreateSubnet", "aws_vpc", "enable_dns_support", false),
            ("ec2:ModifyVpcAttribute", "aws_vpc", "enable_dns_support", true),
            ("lambda:UpdateFunctionConfiguration20150331v2", "aws_iam_role", "description", false),
            ("lambda:UpdateFunctionConfiguration20150331v2", "aws_lambda_function", "timeout", true),
            ("iam:AttachRolePolicy", "aws_iam_role", "description", false),
            ("events:PutTargets", "aws_cloudwatch_event_rule", "targets", true),
            ("ecr:PutImageTagMutability", "aws_ecr_repository", "image_tag_mutability", true),
            ("ec2:DisableEbsEncryptionByDefault", "aws_ebs_encryption_by_default", "enabled", true),
        ] {
            assert_eq!(could_change(call, type_name, attribute), expected, "{call} {attribute}");
        }
        let deletes = ["iam:DeleteRole", "iam:DetachRolePolicy", "iam:UntagRole", "lambda:DeleteFunction"];
        assert_eq!(deletes.map(|call| could_delete(call, "aws_iam_role")), [true, false, false, false]);
        assert!(could_delete("s3:DeleteBucketPolicy", "aws_s3_bucket_policy"));
    }
}
