//! Chooses the adapter for a URL by its scheme.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use rules::{Location, Scheme};

use crate::ports::{Backend, Backends};
use crate::{Error, Result};

#[derive(Default)]
pub struct Router(HashMap<Scheme, Arc<dyn Backends>>);

impl Router {
    pub fn with(mut self, schemes: &[Scheme], backends: Arc<dyn Backends>) -> Self {
        self.0.extend(schemes.iter().map(|scheme| (*scheme, backends.clone())));
        self
    }
}

#[async_trait]
impl Backends for Router {
    async fn open(&self, location: &Location) -> Result<Backend> {
        let unsupported = || Error::Invalid(format!("{location} is in a kind of backend that can't be used here"));
        self.0.get(&location.scheme).ok_or_else(unsupported)?.open(location).await
    }
}
