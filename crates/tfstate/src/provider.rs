//! The provider configuration that a resource names.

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
    pub(crate) fn parse(address: &str) -> Self {
        let (source, alias) = match address.split_once("provider[\"") {
            Some((_, rest)) => rest.split_once("\"]").unwrap_or((rest, "")),
            None => {
                let rest = address.rsplit_once("provider.").map_or(address, |(_, rest)| rest);
                rest.split_once('.').unwrap_or((rest, ""))
            }
        };
        let mut parts = source.rsplit('/').map(str::to_ascii_lowercase);
        let name = parts.next().unwrap_or_default();
        let implied = if name == "terraform" { "builtin" } else { "hashicorp" };
        let namespace = parts.next().filter(|namespace| namespace != "-").unwrap_or_else(|| implied.into());
        let alias = Some(alias.trim_start_matches('.')).filter(|alias| !alias.is_empty()).map(String::from);
        Provider { address: address.into(), host: parts.next().unwrap_or_default(), namespace, name, alias }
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
            let provider = Provider::parse(address);
            assert_eq!((provider.source().as_str(), provider.alias.as_deref()), (source, alias), "{address}");
        }
    }
}
