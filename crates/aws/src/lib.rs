//! The AWS side of every port: the S3 backend, the lock table, our table and bucket, the queue and the topics.

mod accounts;
mod connection;
mod deployment;
mod drill;
mod error;
mod messaging;
mod s3;
mod secrets;
mod table;

pub use accounts::Sts;
pub use connection::{Aws, check_ca_bundle, http_client, http_client_that_waits, http_client_without_redirects};
pub use deployment::{deployed, deployment, read_config, store};
pub use drill::Drilling;
pub use messaging::DeadLetters;
pub use s3::{S3Backends, form_decoded, lock_tables, surroundings};
pub use secrets::Secrets;
