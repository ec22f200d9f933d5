//! The provider configuration that a resource names.

use crate::address::{address_parts, split_module};
use crate::traversal::{Part, quote};

#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    /// The whole address. Resources that share it were made with one provider block.
    pub address: String,
    /// Empty in states from before Terraform 0.13.
    pub host: String,
    pub namespace: String,
    pub name: String,
    /// With OpenTofu's instance key, if there is one: `by_region["eu-west-1"]`.
    pub alias: Option<String>,
}

impl Provider {
    /// Reads `provider["host/namespace/name"].alias` or the older `provider.name.alias`, either after a module path.
    /// `None` for an address that neither Terraform nor OpenTofu can read.
    pub(crate) fn read(address: &str) -> Option<Self> {
        let parts = address_parts(address)?;
        let (module, [Part::Name(word), named, rest @ ..]) = split_module(&parts) else { return None };
        let source = match named {
            Part::Quoted(source) if is_source(source) => source,
            Part::Name(name) => name,
            _ => return None,
        };
        let alias = match rest {
            [] => None,
            [Part::Name(alias)] => Some(alias.clone()),
            [Part::Name(alias), Part::Quoted(key)] => Some(format!("{alias}[{}]", quote(key))),
            [Part::Name(alias), Part::Index(key)] => Some(format!("{alias}[{key}]")),
            _ => return None,
        };
        (word == "provider" && !module.contains('[')).then(|| Provider::new(address, source, alias))
    }

    /// Format 3 also has just `name` or `name.alias`.
    pub(crate) fn of_version_3(address: &str) -> Self {
        let (name, alias) = address.split_once('.').map_or((address, None), |(name, alias)| (name, Some(alias.into())));
        Provider::read(address).unwrap_or_else(|| Provider::new(address, name, alias))
    }

    fn new(address: &str, source: &str, alias: Option<String>) -> Self {
        let mut parts = source.rsplit('/').map(str::to_ascii_lowercase);
        let name = parts.next().unwrap_or_default();
        let implied = if name == "terraform" { "builtin" } else { "hashicorp" };
        let namespace = parts.next().filter(|namespace| namespace != "-").unwrap_or_else(|| implied.into());
        Provider { address: address.into(), host: parts.next().unwrap_or_default(), namespace, name, alias }
    }

    /// Whether it is one instance of a provider block with OpenTofu's `for_each`.
    pub(crate) fn has_key(&self) -> bool {
        self.alias.as_ref().is_some_and(|alias| alias.ends_with(']'))
    }

    /// `namespace/name` for the two public registries, which serve the same providers; otherwise with the host.
    pub fn source(&self) -> String {
        match self.host.as_str() {
            "" | "registry.terraform.io" | "registry.opentofu.org" | "terraform.io" => {
                format!("{}/{}", self.namespace, self.name)
            }
            host => format!("{host}/{}/{}", self.namespace, self.name),
        }
    }
}

/// `[host/][namespace/]name`.
fn is_source(source: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.trim_matches('-') == label && label.chars().all(|c| c.is_alphanumeric() || c == '-')
    };
    let is_name = |name: &str| is_label(name) && !name.contains("--");
    let is_host = |host: &str| {
        let (name, port) = host.split_once(':').unwrap_or((host, "443"));
        name.strip_suffix('.').unwrap_or(name).split('.').all(is_label) && port.parse::<u16>().is_ok()
    };
    let is_public = |host: &str| ["registry.terraform.io", "registry.opentofu.org"].contains(&&*host.to_lowercase());
    let (name, placed) = match source.split('/').collect::<Vec<_>>()[..] {
        [name] => return is_name(name),
        [namespace, name] => (name, namespace == "-" || is_name(namespace)),
        [host, "-", name] => (name, is_public(host)),
        [host, namespace, name] => (name, is_host(host) && is_name(namespace)),
        _ => return false,
    };
    placed && is_name(name) && !name.to_lowercase().starts_with("terraform-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_its_source_and_alias() {
        for (address, source, alias) in [
            (r#"provider["registry.terraform.io/hashicorp/aws"]"#, "hashicorp/aws", None),
            (
                r#"module.a.provider["registry.opentofu.org/hashicorp/aws"].r["eu"]"#,
                "hashicorp/aws",
                Some(r#"r["eu"]"#),
            ),
            (r#"provider["registry.terraform.io/-/aws"].west"#, "hashicorp/aws", Some("west")),
            (r#"provider["example.com/hashicorp/aws"]"#, "example.com/hashicorp/aws", None),
            (r#"provider["terraform.io/builtin/terraform"]"#, "builtin/terraform", None),
            ("module.provider.provider.aws.west", "hashicorp/aws", Some("west")),
            ("aws.west", "hashicorp/aws", Some("west")),
        ] {
            let provider = Provider::of_version_3(address);
            assert_eq!((provider.source().as_str(), provider.alias.as_deref()), (source, alias), "{address}");
        }
    }
}
