//! Fetches secrets by reference. Two signed calls are far lighter than the SSM and Secrets Manager clients.

use std::time::SystemTime;

use async_trait::async_trait;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use serde_json::{Value, json};
use warden::ports::SecretSource;
use warden::{Error, Result};

use crate::Aws;

pub struct Secrets(pub Aws);

#[async_trait]
impl SecretSource for Secrets {
    async fn fetch(&self, reference: &str) -> Result<String> {
        let unusable = |why: String| Error::Invalid(format!("the secret {reference} can't be read: {why}"));
        let value = match reference.splitn(5, ':').collect::<Vec<_>>()[..] {
            ["env", name] => std::env::var(name).map_err(|_| unusable("the variable is not set".into()))?,
            ["file", ..] => {
                tfstate::text(&std::fs::read(&reference[5..]).map_err(|error| unusable(error.to_string()))?).into()
            }
            ["arn", _, "ssm", region, rest] => {
                let path = rest.split_once(":parameter/").map_or(rest, |(_, path)| path);
                let name = if path.contains('/') { format!("/{path}") } else { path.into() };
                let request = json!({"Name": name, "WithDecryption": true});
                self.call("ssm", region, "AmazonSSM.GetParameter", &request, "/Parameter/Value").await?
            }
            ["arn", _, "secretsmanager", region, _] => {
                self.call(
                    "secretsmanager",
                    region,
                    "secretsmanager.GetSecretValue",
                    &json!({"SecretId": reference}),
                    "/SecretString",
                )
                .await?
            }
            // It may be the secret itself, pasted by mistake, so it is not repeated.
            _ => return Err(Error::Invalid("a secret must be given as env:NAME, file:PATH or an ARN".into())),
        };
        Ok(value.trim().into())
    }
}

impl Secrets {
    async fn call(&self, service: &str, region: &str, target: &str, request: &Value, field: &str) -> Result<String> {
        let failed = |error: &dyn std::fmt::Display| Error::Unavailable(format!("could not call {target}: {error}"));
        let suffix = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let url = self.0.0.endpoint_url().map_or_else(|| format!("https://{service}.{region}.{suffix}/"), String::from);
        let (body, identity) = (request.to_string(), self.0.credentials().await?.into());
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target)];
        let parameters =
            SigningParams::builder().identity(&identity).region(region).name(service).time(SystemTime::now());
        let parameters =
            parameters.settings(SigningSettings::default()).build().map_err(|error| failed(&error))?.into();
        let signable = SignableRequest::new("POST", &url, headers.into_iter(), SignableBody::Bytes(body.as_bytes()));
        let signed = signable.and_then(|signable| sign(signable, &parameters)).map_err(|error| failed(&error))?;
        let post = crate::http_client()?.post(&url).body(body.clone());
        let post = headers
            .into_iter()
            .chain(signed.output().headers())
            .fold(post, |post, (name, value)| post.header(name, value));
        let response = post.send().await.map_err(|error| failed(&error))?;
        let status = response.status();
        let answer: Value = response.json().await.map_err(|error| failed(&error))?;
        if let Some(secret) = answer.pointer(field).and_then(Value::as_str) {
            return Ok(secret.into());
        }
        let code = answer["__type"].as_str().unwrap_or("the answer holds no text value");
        let text = format!("could not call {target}: {code}");
        let is_transient = status.is_server_error() || status.as_u16() == 429 || code.contains("Throttl");
        Err(if is_transient { Error::Unavailable(text) } else { Error::Denied(text) })
    }
}
