//! Where a root keeps its states.

use serde_json::Value;

use crate::eval::Val;

#[derive(Clone, Debug, PartialEq)]
pub struct Backend {
    pub kind: String,
    /// Those that are known.
    pub settings: Value,
}

impl Backend {
    pub(super) fn of(kind: &str, settings: &Val) -> Option<Self> {
        let known = settings.as_map()?.iter().filter_map(|(name, value)| Some((name.clone(), value.json()?)));
        Some(Backend { kind: kind.into(), settings: Value::Object(known.collect()) })
    }

    /// With these settings laid over its own.
    pub fn with(&self, settings: &Value) -> Self {
        let all = [&self.settings, settings].into_iter().filter_map(Value::as_object).flatten();
        Backend {
            kind: self.kind.clone(),
            settings: Value::Object(all.map(|(name, value)| (name.clone(), value.clone())).collect()),
        }
    }
}
