//! Finds a deployment's configuration and parts.

use std::sync::Arc;

use rules::config::{Config, Deployment};
use rules::{Location, Scheme};
use warden::ports::Backends;
use warden::store::Store;
use warden::{Deployed, Env, Error, Result};

use crate::Aws;
use crate::messaging::{Topics, WorkQueue};
use crate::s3::{Bucket, S3Backends};
use crate::table::DynamoTable;

/// Reads the configuration from a file or from S3.
pub async fn read_config(aws: &Aws, location: &Location) -> Result<Config> {
    let bytes = match location.scheme {
        Scheme::File => std::fs::read(&location.key).map_err(|error| error.to_string()).map(Into::into),
        Scheme::Azure | Scheme::Gcs => Err("it must be a file or in S3".into()),
        Scheme::S3 => {
            let backend = S3Backends::new(aws.clone(), Arc::default()).open(location).await?;
            backend
                .states
                .read(&location.key, None)
                .await?
                .map(|body| body.bytes)
                .ok_or_else(|| "it does not exist".into())
        }
    };
    let config = bytes.and_then(|bytes| Config::parse(&bytes));
    config.map_err(|problem| Error::Invalid(format!("the configuration {location} can't be used: {problem}")))
}

pub fn deployment(config: &Config) -> Result<&Deployment> {
    let absent =
        || Error::Invalid("this needs a deployment; set TFWARDEN_CONFIG to the module's config_url output".into());
    config.deployment.as_ref().ok_or_else(absent)
}

pub fn store(aws: &Aws, config: &Config) -> Result<Store> {
    let Deployment { region, table, .. } = deployment(config)?;
    Ok(Store::new(Arc::new(DynamoTable::new(&aws.in_region(region), table))))
}

pub fn deployed(aws: &Aws, env: Env, store: Store) -> Result<Deployed> {
    let deployment = deployment(&env.config)?.clone();
    let sdk = aws.in_region(&deployment.region);
    let blobs = Arc::new(Bucket::new(&sdk, &deployment.bucket, None));
    let queue = Arc::new(WorkQueue::new(&sdk, &deployment));
    Ok(Deployed::new(env, store, Arc::new(Topics::new(&sdk, deployment)), blobs, queue))
}
