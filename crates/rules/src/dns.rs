//! DNS names, which AWS and Terraform spell in several ways.

/// In lower case, with no dot at the end, and with `*` where Route 53 writes its code.
pub fn usual_name(name: &str) -> String {
    name.trim_end_matches('.').replace(r"\052", "*").to_lowercase()
}
