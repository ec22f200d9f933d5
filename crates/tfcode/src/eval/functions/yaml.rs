//! `yamlencode`. Its result is compared with a state's text, so it must be Terraform's to the byte, which no YAML library gives.

use serde_json::Value;

/// Terraform folds a quoted text at a space past this column.
const WIDTH: usize = 80;

/// `None` where Terraform would fold a line or escape more than quotes, and for a lone scalar.
pub fn encode(value: &Value) -> Option<String> {
    let mut text = String::new();
    match value {
        Value::Array(_) | Value::Object(_) => write(value, 0, &mut text)?,
        _ => return None,
    }
    Some(text)
}

fn has_items(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|all| !all.is_empty())
}

/// Goes on in the line that `out` ends with, and starts any further line at `indent`.
fn write(value: &Value, indent: usize, out: &mut String) -> Option<()> {
    let margin = |place: usize| " ".repeat(if place == 0 { 0 } else { indent });
    match value {
        Value::Array(items) if has_items(value) => {
            for (place, item) in items.iter().enumerate() {
                *out += &format!("{}- ", margin(place));
                write(item, indent + 2, out)?;
            }
        }
        Value::Object(entries) if has_items(value) => {
            for (place, (key, inner)) in entries.iter().enumerate() {
                *out += &margin(place);
                write_quoted(Some(key).filter(|key| key.len() <= WIDTH)?, out)?;
                let inner_indent = if inner.is_array() { indent } else { indent + 2 };
                *out += &if has_items(inner) { format!(":\n{}", " ".repeat(inner_indent)) } else { ": ".into() };
                write(inner, inner_indent, out)?;
            }
        }
        Value::String(text) if text.contains('\n') => write_lines(text, indent, out)?,
        Value::String(text) => {
            write_quoted(text, out)?;
            out.push('\n');
        }
        other => *out += &format!("{other}\n"),
    }
    Some(())
}

fn is_printable(text: &str) -> bool {
    text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
}

fn write_quoted(text: &str, out: &mut String) -> Option<()> {
    let quoted = Value::from(text).to_string();
    let column = out.rsplit('\n').next()?.len();
    let is_folded = quoted.rfind(' ').is_some_and(|space| column + space > WIDTH);
    (is_printable(text) && !is_folded).then(|| *out += &quoted)
}

fn write_lines(text: &str, indent: usize, out: &mut String) -> Option<()> {
    let is_plain = |line: &str| is_printable(line) && !line.ends_with(' ');
    if text.starts_with([' ', '\n']) || text.ends_with("\n\n") || !text.split('\n').all(is_plain) {
        return None;
    }
    *out += if text.ends_with('\n') { "|\n" } else { "|-\n" };
    for line in text.lines() {
        *out += &format!("{}{line}\n", " ".repeat(if line.is_empty() { 0 } else { indent }));
    }
    Some(())
}
