//! Fetches secrets by reference.

use async_trait::async_trait;
use aws_sdk_ssm::error::{ProvideErrorMetadata, SdkError};
use secrecy::SecretString;
use warden::ports::SecretSource;
use warden::{Error, Result};

use crate::Aws;
use crate::error::failure;

pub struct Secrets(pub Aws);

#[async_trait]
impl SecretSource for Secrets {
    async fn fetch(&self, reference: &str) -> Result<SecretString> {
        let unusable = |why: &str| Error::Invalid(format!("the secret {reference} can't be read: {why}"));
        let value = match reference.splitn(5, ':').collect::<Vec<_>>()[..] {
            ["env", name] => Some(std::env::var(name).map_err(|_| unusable("the variable is not set"))?),
            ["file", _, ..] => {
                let bytes = std::fs::read(&reference["file:".len()..]).map_err(|error| unusable(&error.to_string()))?;
                Some(tfstate::text(&bytes).into())
            }
            ["arn", _, "ssm", region, rest] => {
                let path = rest.split_once(":parameter/").map_or(rest, |(_, path)| path);
                let ssm = aws_sdk_ssm::Client::new(&self.0.in_region(region));
                let get = |name: &str| ssm.get_parameter().name(name).with_decryption(true).send();
                // The names `a` and `/a` have the same ARN.
                let found = match get(&format!("/{path}")).await {
                    Err(error) if error.code() == Some("ParameterNotFound") && !path.contains('/') => get(path).await,
                    found => found,
                };
                found.map_err(|error| not_fetched(reference, &error))?.parameter.and_then(|parameter| parameter.value)
            }
            ["arn", _, "secretsmanager", region, _] => {
                let manager = aws_sdk_secretsmanager::Client::new(&self.0.in_region(region));
                let found = manager.get_secret_value().secret_id(reference).send().await;
                found.map_err(|error| not_fetched(reference, &error))?.secret_string
            }
            // It may be the secret itself, pasted by mistake, so it is not repeated.
            _ => return Err(Error::Invalid("a secret must be given as env:NAME, file:PATH or an ARN".into())),
        };
        Ok(value.ok_or_else(|| unusable("it holds no text"))?.trim().into())
    }
}

fn not_fetched<E: ProvideErrorMetadata + std::error::Error + 'static>(reference: &str, error: &SdkError<E>) -> Error {
    match error.code() {
        Some("ParameterNotFound" | "ResourceNotFoundException") => {
            Error::NotFound(format!("the secret {reference} does not exist; check its ARN"))
        }
        _ => failure(&format!("read the secret {reference}"), error),
    }
}
