//! JSON and YAML.

use super::yaml;
use crate::eval::{Origin, Val, documents};

/// Terraform escapes these in JSON.
const ESCAPED: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];

pub fn call(name: &str, arguments: &[Val]) -> Option<Val> {
    let [only] = arguments else { return None };
    match name {
        "jsonencode" => {
            let escape = |text: String, c: &char| text.replace(*c, &format!("\\u{:04x}", u32::from(*c)));
            let text = only.json().map(|value| Val::text(ESCAPED.iter().fold(value.to_string(), escape)));
            Some(text.unwrap_or_else(|| Val::unknown(name, arguments)).from(Origin::Encoded(only.clone())))
        }
        "jsondecode" => {
            let value =
                serde_json::from_str(&only.as_text()?).map_or_else(|_| Val::error(), |value| Val::of_json(&value));
            Some(value.from(Origin::Decoded(only.clone())))
        }
        "yamlencode" => Some(Val::text(yaml::encode(&only.json()?)?)),
        "yamldecode" => Some(documents::parse(&only.as_text()?)?.value.from(Origin::Decoded(only.clone()))),
        _ => None,
    }
}
