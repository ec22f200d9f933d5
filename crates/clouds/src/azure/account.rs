//! Finds the storage account and its credentials, from the variables that Azure's tools and Terraform read.

use std::collections::HashMap;

use object_store::azure::{AzureConfigKey, AzureCredentialProvider, MicrosoftAzureBuilder};
use secrecy::{ExposeSecret, SecretString};
use warden::{Error, Result};

use crate::rest::variable;

pub struct Account {
    pub name: String,
    pub endpoint: String,
    pub credentials: AzureCredentialProvider,
}

const VARIABLES: [(AzureConfigKey, &[&str]); 7] = [
    (AzureConfigKey::AccessKey, &["ARM_ACCESS_KEY", "AZURE_STORAGE_KEY"]),
    (AzureConfigKey::SasKey, &["ARM_SAS_TOKEN", "AZURE_STORAGE_SAS_TOKEN"]),
    (AzureConfigKey::ClientId, &["ARM_CLIENT_ID"]),
    (AzureConfigKey::ClientSecret, &["ARM_CLIENT_SECRET"]),
    (AzureConfigKey::AuthorityId, &["ARM_TENANT_ID"]),
    (AzureConfigKey::FederatedTokenFile, &["ARM_OIDC_TOKEN_FILE_PATH"]),
    (AzureConfigKey::AccountName, &["AZURE_STORAGE_ACCOUNT"]),
];

impl Account {
    /// `secret` is a connection string.
    pub fn find(container: &str, named: Option<&str>, secret: Option<SecretString>) -> Result<Self> {
        let mut builder = MicrosoftAzureBuilder::from_env().with_container_name(container);
        let connection =
            secret.or_else(|| variable(&["AZURE_STORAGE_CONNECTION_STRING"]).map(Into::into)).unwrap_or_default();
        let parts: HashMap<_, _> = connection
            .expose_secret()
            .split(';')
            .filter_map(|part| part.split_once('='))
            .map(|(k, v)| (k.trim().to_lowercase(), v.trim()))
            .collect();
        let from_connection = [
            (AzureConfigKey::AccountName, "accountname"),
            (AzureConfigKey::AccessKey, "accountkey"),
            (AzureConfigKey::SasKey, "sharedaccesssignature"),
            (AzureConfigKey::Endpoint, "blobendpoint"),
        ];
        let settings = (VARIABLES.iter().filter_map(|(key, names)| Some((*key, variable(names)?))))
            .chain(from_connection.iter().filter_map(|(key, name)| Some((*key, parts.get(*name)?.to_string()))))
            .chain(named.map(|name| (AzureConfigKey::AccountName, name.into())));
        for (key, value) in settings {
            builder = builder.with_config(key, value);
        }
        let unnamed =
            || Error::Invalid("name the storage account: az://CONTAINER@ACCOUNT/KEY, or AZURE_STORAGE_ACCOUNT".into());
        let name = builder.get_config_value(&AzureConfigKey::AccountName).ok_or_else(unnamed)?;
        let suffix = parts.get("endpointsuffix").unwrap_or(&"core.windows.net");
        let endpoint = builder
            .get_config_value(&AzureConfigKey::Endpoint)
            .unwrap_or_else(|| format!("https://{name}.blob.{suffix}"));
        // As in Terraform, `az login` is the last resort, and a managed identity has to be asked for.
        let by_identity =
            variable(&["ARM_USE_MSI", "IDENTITY_ENDPOINT"]).is_some_and(|value| !value.eq_ignore_ascii_case("false"));
        // The library's own message could quote the key.
        let store = builder
            .with_use_azure_cli(!by_identity)
            .build()
            .map_err(|_| Error::Denied("the Azure credentials are malformed".into()))?;
        Ok(Account { name, endpoint: endpoint.trim_end_matches('/').into(), credentials: store.credentials().clone() })
    }
}
