//! Where a root keeps its states.

use serde_json::Value;

use crate::eval::{Evaluator, Val, World};
use crate::module::Module;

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

    pub(super) fn in_module(module: &Module) -> Option<Self> {
        let all = module.blocks.get("terraform")?.0.iter().rev();
        let mut blocks = all
            .flat_map(|one| one.block.body.blocks())
            .filter(|block| block.has_ident("backend") || block.has_ident("cloud"));
        let block = blocks.next()?;
        let kind = block.labels.first().map_or("cloud", |label| label.as_str());
        let evaluator = Evaluator::new(World::default());
        Backend::of(kind, &evaluator.root().attributes_of_file(&block.body, |_| true))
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
