//! Finds out what to ask the provider about a resource's autoscaler.

use serde_json::{Map, Value};

use super::children::ChildQuery;
use crate::compare::Reading;
use crate::resource_types::autoscaled;

/// One question for each target that Application Auto Scaling could have. None unless a value that it scales differs.
pub fn autoscaler_queries(type_name: &str, Reading { stored, live, .. }: &Reading) -> Vec<ChildQuery> {
    let differs = |path: &String| {
        let attribute = path.split('.').next().unwrap_or(path);
        stored[attribute] != live[attribute]
    };
    let Some(row) = autoscaled(type_name).filter(|row| row.paths.exact.iter().any(differs)) else { return Vec::new() };
    let filled = |part: &str| match part.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
        Some(name) => live[name].as_str().and_then(|text| text.rsplit('/').next()).unwrap_or_default().to_string(),
        None => part.into(),
    };
    let id = row.resource_id.split('/').map(filled).collect::<Vec<_>>().join("/");
    let query = |dimension: &String| {
        let namespace = dimension.split(':').next().unwrap_or_default();
        let arguments =
            [("id", &*id), ("resource_id", &*id), ("service_namespace", namespace), ("scalable_dimension", dimension)];
        let arguments = Map::from_iter(arguments.map(|(name, value)| (name.into(), Value::from(value))));
        ChildQuery::for_one("autoscaling", "aws_appautoscaling_target", arguments)
    };
    row.dimensions.exact.iter().map(query).collect()
}
