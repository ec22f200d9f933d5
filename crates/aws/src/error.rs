//! Turns the SDK's errors into one line that a person can act on.

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use warden::Error;

pub(crate) fn invalid(error: impl std::fmt::Display) -> Error {
    Error::Invalid(error.to_string())
}

pub(crate) fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}

/// S3 names a bucket's region even when it redirects or refuses.
pub(crate) fn bucket_region<E>(error: &SdkError<E>) -> Option<&str> {
    error.raw_response()?.headers().get("x-amz-bucket-region")
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().map(|cause| cause.to_string()).unwrap_or_default()
}

pub(crate) fn no_credentials(error: &CredentialsError) -> Error {
    Error::Denied(match error {
        // The SDK counts a misspelt profile as one with no credentials.
        CredentialsError::CredentialsNotLoaded(_) if !root_cause(error).starts_with("profile `") => {
            "no AWS credentials were found; set AWS_PROFILE or the access key variables, or run aws sso login".into()
        }
        other => format!(
            "the AWS credentials could not be loaded ({}); check the profile, or run aws sso login",
            root_cause(other)
        ),
    })
}

const CUSTOMER_KEY: &str =
    "it is encrypted with a customer-supplied key (sse_customer_key) that tfwarden does not have";

/// S3 has no code of its own for this.
pub(crate) fn needs_customer_key(message: Option<&str>) -> bool {
    message.is_some_and(|message| message.contains("stored using a form of Server Side Encryption"))
}

/// `doing` completes "could not …".
pub(crate) fn failure<E: ProvideErrorMetadata + std::error::Error + 'static>(
    doing: &str,
    error: &SdkError<E>,
) -> Error {
    if let Some(credentials) = causes(error).find_map(|cause| cause.downcast_ref::<CredentialsError>()) {
        return no_credentials(credentials);
    }
    let Some(status) = status(error) else {
        let text = format!("could not {doing}: {}; check the network and the endpoint", root_cause(error));
        return if matches!(error, SdkError::ConstructionFailure(_)) {
            Error::Invalid(text)
        } else {
            Error::Unavailable(text)
        };
    };
    if let Some(region) = bucket_region(error).filter(|_| status == 301) {
        return Error::Invalid(format!(
            "could not {doing}: the bucket is in {region}; set that as its region in the module's attach, or in [[backends]]"
        ));
    }
    let code = error.code().map_or_else(|| format!("HTTP {status}"), String::from);
    let text = format!(
        "could not {doing}: {code}{}",
        error.message().map(|message| format!(", {message}")).unwrap_or_default()
    );
    let says = |words: &[&str]| words.iter().any(|word| code.contains(word));
    match status {
        _ if says(&["Throttl", "SlowDown", "Exceeded", "RequestTimeout", "TransactionConflict"]) => {
            Error::Unavailable(text)
        }
        _ if code == "NoSuchBucket" => Error::Invalid(format!("{text}; check the bucket's name")),
        _ if code == "ResourceNotFoundException" && status == 400 => {
            Error::Invalid(format!("{text}; check the table's name and region"))
        }
        _ if code == "InvalidObjectState" => Error::Invalid(format!("could not {doing}: it is archived")),
        _ if needs_customer_key(error.message()) => Error::Invalid(format!("could not {doing}: {CUSTOMER_KEY}")),
        _ if status == 403 || says(&["AccessDenied", "ExpiredToken", "UnrecognizedClient"]) => {
            Error::Denied(format!("{text}; check the credentials and their permissions"))
        }
        404 => Error::NotFound(text),
        300..=428 => Error::Invalid(text),
        _ => Error::Unavailable(text),
    }
}
