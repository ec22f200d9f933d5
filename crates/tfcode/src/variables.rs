//! The sources of the root module's variables.

use std::sync::Arc;

use hcl_edit::structure::Body;
use serde_json::Value;

use crate::file::{CodeError, File};
use crate::{json, syntax};

/// The root module's variables. A later value replaces an earlier one.
#[derive(Default)]
pub struct Variables(pub(crate) Vec<Source>);

pub(crate) enum Source {
    File(Arc<File>, Arc<Body>),
    Json(Arc<File>, Value),
    Text {
        name: String,
        text: String,
    },
    /// It is given in some way that can't be seen from here.
    Unknown(String),
}

impl Variables {
    pub fn add_file(&mut self, file: impl Into<Arc<File>>) -> Result<(), CodeError> {
        let file = file.into();
        self.0.push(match file.is_json() {
            true => Source::Json(file.clone(), json::value(&file)?),
            false => Source::File(file.clone(), Arc::new(syntax::body(&file)?)),
        });
        Ok(())
    }

    /// From `-var` or `TF_VAR_`.
    pub fn add_text(&mut self, name: &str, text: &str) {
        self.0.push(Source::Text { name: name.into(), text: text.into() });
    }

    pub(crate) fn add_unknown(&mut self, name: &str) {
        self.0.push(Source::Unknown(name.into()));
    }
}
