//! Objects that exist without any person having made them.

use serde_json::Value;

use crate::resource_types::TYPES;

pub fn made_by_aws(type_name: &str, attributes: &Value) -> bool {
    let text = |path: &String| match path.split_once('.').map_or(&attributes[path], |(map, key)| &attributes[map][key])
    {
        Value::Number(number) => Some(number.to_string()),
        other => other.as_str().map(String::from),
    };
    TYPES.made_by_aws.iter().filter(|rule| rule.types.has(type_name)).any(|rule| {
        let mut values = rule.attribute.iter().flat_map(|names| &names.exact).filter_map(text);
        rule.value.as_ref().is_none_or(|wanted| values.any(|value| wanted.has(&value)))
    })
}
