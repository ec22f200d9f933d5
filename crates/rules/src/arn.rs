//! Accounts, regions and partitions, as ARNs name them.

pub fn is_region(text: &str) -> bool {
    let parts: Vec<_> = text.split('-').collect();
    let words =
        |parts: &[&str]| parts.iter().all(|part| !part.is_empty() && part.bytes().all(|b| b.is_ascii_lowercase()));
    matches!(parts.split_last(), Some((number, rest)) if rest.len() >= 2 && words(rest) && number.parse::<u8>().is_ok())
        && matches!(parts[0].len(), 2 | 4)
}

pub fn account_of_arn(arn: &str) -> Option<&str> {
    arn.strip_prefix("arn:")?.split(':').nth(3).filter(|account| is_account(account))
}

pub fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn region_of_arn(arn: &str) -> Option<&str> {
    arn.strip_prefix("arn:")?.split(':').nth(2).filter(|region| is_region(region))
}

/// The prefix that the regions of one partition share. It is empty for the commercial one.
pub fn partition(region: &str) -> &'static str {
    let prefixes = ["us-gov-", "us-iso-", "us-isob-", "us-isof-", "eu-isoe-", "cn-", "eusc-"];
    prefixes.into_iter().find(|prefix| region.starts_with(prefix)).unwrap_or_default()
}

/// As an ARN names it.
pub fn partition_name(region: &str) -> &'static str {
    match partition(region) {
        "us-gov-" => "aws-us-gov",
        "us-iso-" => "aws-iso",
        "us-isob-" => "aws-iso-b",
        "us-isof-" => "aws-iso-f",
        "eu-isoe-" => "aws-iso-e",
        "cn-" => "aws-cn",
        "eusc-" => "aws-eusc",
        _ => "aws",
    }
}
