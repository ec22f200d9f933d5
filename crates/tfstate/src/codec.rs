//! MessagePack as providers speak it, to and from the JSON form that states hold.

use std::collections::BTreeMap;

use rmpv::Value as Packed;
use serde_json::{Map, Number, Value, json};

use crate::{Field, Type};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodecError {
    #[error("the value is not valid MessagePack")]
    Malformed,
    #[error("the value is not yet known")]
    Unknown,
    #[error("the value does not fit the schema")]
    Mismatch,
    #[error("there is no setting called {0}")]
    NoSuchField(String),
    #[error("the setting {0} has the wrong type")]
    WrongType(String),
}

/// No bytes at all mean null.
pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value, CodecError> {
    if bytes.is_empty() { Ok(Value::Null) } else { unpack(read(bytes)?, ty) }
}

/// With no schema. What is not yet known is null.
pub fn decode_untyped(bytes: &[u8]) -> Result<Value, CodecError> {
    fn untyped(packed: Packed) -> Value {
        match packed {
            Packed::Nil | Packed::Ext(..) => Value::Null,
            Packed::Boolean(flag) => flag.into(),
            Packed::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
            Packed::Binary(expression) => serde_json::from_slice(&expression).unwrap_or_default(),
            Packed::Array(items) => {
                let is_dynamic = matches!(items[..], [Packed::Binary(_), _]);
                let items: Value = items.into_iter().map(untyped).collect();
                if is_dynamic { json!({"value": items[1], "type": items[0]}) } else { items }
            }
            Packed::Map(entries) => entries
                .into_iter()
                .map(|(key, value)| (String::try_from(key).unwrap_or_default(), untyped(value)))
                .collect(),
            number => serde_json::from_str(&number.to_string()).unwrap_or_default(),
        }
    }
    read(bytes).map(untyped)
}

/// One top-level attribute of an object, whose others may be unknown.
pub fn decode_attribute(bytes: &[u8], ty: &Type, name: &str) -> Result<Value, CodecError> {
    let Packed::Map(entries) = read(bytes)? else { return Err(CodecError::Mismatch) };
    let (_, value) = entries.into_iter().find(|(key, _)| key.as_str() == Some(name)).ok_or(CodecError::Mismatch)?;
    unpack(value, ty.member(name))
}

/// Each top-level attribute of an object, or `None` for one that is not wholly known.
pub fn decode_attributes(bytes: &[u8], ty: &Type) -> Result<BTreeMap<String, Option<Value>>, CodecError> {
    let Packed::Map(entries) = read(bytes)? else { return Err(CodecError::Mismatch) };
    let attribute = |(key, value): (Packed, Packed)| {
        let name = String::try_from(key).map_err(|_| CodecError::Mismatch)?;
        match unpack(value, ty.member(&name)) {
            Err(CodecError::Unknown) => Ok((name, None)),
            known => Ok((name, Some(known?))),
        }
    };
    entries.into_iter().map(attribute).collect()
}

/// Encodes settings, with every field that they leave out present and null, as providers demand.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, CodecError> {
    write(&pack(value, ty, "")?)
}

/// As `encode`, with a value that is known only after the apply at each path. A step is a name, a key or an index.
pub fn encode_with_unknowns(value: &Value, ty: &Type, paths: &[Vec<String>]) -> Result<Vec<u8>, CodecError> {
    let mut packed = pack(value, ty, "")?;
    for path in paths {
        let part = path.iter().try_fold(&mut packed, |whole, step| part_of(whole, step));
        *part.ok_or(CodecError::Mismatch)? = Packed::Ext(0, vec![0]);
    }
    write(&packed)
}

/// A map gains the key if it lacks it.
fn part_of<'a>(whole: &'a mut Packed, step: &str) -> Option<&'a mut Packed> {
    match whole {
        Packed::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        Packed::Map(entries) => {
            let position = entries.iter().position(|(key, _)| key.as_str() == Some(step)).unwrap_or_else(|| {
                entries.push((step.into(), Packed::Nil));
                entries.len() - 1
            });
            Some(&mut entries[position].1)
        }
        _ => None,
    }
}

/// Replaces some top-level attributes, and leaves every other value exactly as the provider gave it.
pub fn patched(bytes: &[u8], ty: &Type, changes: &Map<String, Value>) -> Result<Vec<u8>, CodecError> {
    let Packed::Map(mut entries) = read(bytes)? else { return Err(CodecError::Mismatch) };
    for (key, value) in &mut entries {
        if let Some((name, new)) = key.as_str().and_then(|name| changes.get_key_value(name)) {
            *value = pack(new, ty.member(name), name)?;
        }
    }
    write(&Packed::Map(entries))
}

fn read(mut bytes: &[u8]) -> Result<Packed, CodecError> {
    rmpv::decode::read_value(&mut bytes).map_err(|_| CodecError::Malformed)
}

fn write(value: &Packed) -> Result<Vec<u8>, CodecError> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).map_err(|_| CodecError::Malformed)?;
    Ok(bytes)
}

fn unpack(packed: Packed, ty: &Type) -> Result<Value, CodecError> {
    let number = |text: &str| text.parse::<Number>().map(Value::Number).map_err(|_| CodecError::Mismatch);
    match (packed, ty) {
        (Packed::Nil, _) => Ok(Value::Null),
        (Packed::Ext(..), _) => Err(CodecError::Unknown),
        (Packed::Boolean(flag), Type::Bool) => Ok(flag.into()),
        (Packed::String(text), Type::String) => Ok(String::from_utf8_lossy(text.as_bytes()).into()),
        (Packed::String(text), Type::Number) => number(text.as_str().unwrap_or_default()),
        (packed @ (Packed::Integer(_) | Packed::F32(_) | Packed::F64(_)), Type::Number) => number(&packed.to_string()),
        (Packed::Array(pair), Type::Dynamic) => {
            let [expression, value] = <[Packed; 2]>::try_from(pair).map_err(|_| CodecError::Mismatch)?;
            let expression: Value =
                serde_json::from_slice(expression.as_slice().unwrap_or_default()).map_err(|_| CodecError::Mismatch)?;
            let value = unpack(value, &Type::from_expression(&expression).ok_or(CodecError::Mismatch)?)?;
            Ok(json!({"value": value, "type": expression}))
        }
        (Packed::Array(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
            items.into_iter().enumerate().map(|(index, item)| unpack(item, ty.element(index))).collect()
        }
        (Packed::Map(entries), Type::Map(_) | Type::Object(_)) => {
            let entry = |(key, value): (Packed, Packed)| {
                let name = String::try_from(key).map_err(|_| CodecError::Mismatch)?;
                let value = unpack(value, ty.member(&name))?;
                Ok((name, value))
            };
            entries.into_iter().map(entry).collect::<Result<Map<_, _>, _>>().map(Value::Object)
        }
        _ => Err(CodecError::Mismatch),
    }
}

fn pack(value: &Value, ty: &Type, name: &str) -> Result<Packed, CodecError> {
    Ok(match (value, ty) {
        (Value::Null, _) => Packed::Nil,
        (Value::Bool(flag), Type::Bool) => (*flag).into(),
        (Value::String(text), Type::String) => text.as_str().into(),
        (Value::Bool(_) | Value::Number(_), Type::String) => value.to_string().into(),
        (Value::Number(number), Type::Number) => number.as_i64().map_or_else(|| number.to_string().into(), Into::into),
        (Value::Array(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
            let item = |(index, item)| pack(item, ty.element(index), name);
            Packed::Array(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
        }
        // A block that may repeat is usually written once, as a table.
        (Value::Object(_), Type::List(element) | Type::Set(element)) => {
            Packed::Array(vec![pack(value, element, name)?])
        }
        (Value::Object(entries), Type::Map(element)) => {
            let entry = |(key, value): (&String, _)| Ok((key.as_str().into(), pack(value, element, name)?));
            Packed::Map(entries.iter().map(entry).collect::<Result<_, _>>()?)
        }
        (Value::Object(entries), Type::Object(fields)) => {
            if let Some(unknown) = entries.keys().find(|key| !fields.contains_key(*key)) {
                return Err(CodecError::NoSuchField(unknown.clone()));
            }
            let entry = |(key, field): (&String, &Field)| {
                let value = match (entries.get(key), &field.ty) {
                    (Some(value), ty) => pack(value, ty, key)?,
                    (None, Type::List(_) | Type::Set(_)) if field.block => Packed::Array(Vec::new()),
                    (None, Type::Map(_)) if field.block => Packed::Map(Vec::new()),
                    (None, _) => Packed::Nil,
                };
                Ok((key.as_str().into(), value))
            };
            Packed::Map(fields.iter().map(entry).collect::<Result<_, _>>()?)
        }
        _ => return Err(CodecError::WrongType(name.into())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings() -> Type {
        Type::from_expression(&json!(["object", {"region": "string", "n": "number", "tags": ["map", "string"]}]))
            .unwrap()
    }

    #[test]
    fn left_out_fields_are_null_and_numbers_keep_every_digit() {
        let value: Value = serde_json::from_str(r#"{"n": 123456789012345678901234567890.5}"#).unwrap();
        let packed = patched(
            &encode(&value, &settings()).unwrap(),
            &settings(),
            &Map::from_iter([("region".into(), "eu-west-1".into())]),
        )
        .unwrap();
        assert_eq!(decode(&packed, &settings()), Ok(json!({"n": value["n"], "region": "eu-west-1", "tags": null})));
    }

    #[test]
    fn only_what_a_path_names_is_unknown() {
        let paths = [vec!["n".into()], vec!["tags".into(), "new".into()]];
        let value = json!({"n": 1, "region": "r", "tags": {"old": "o"}});
        let packed = encode_with_unknowns(&value, &settings(), &paths).unwrap();
        assert_eq!(decode_untyped(&packed), Ok(json!({"n": null, "region": "r", "tags": {"old": "o", "new": null}})));
        assert_eq!(decode_attribute(&packed, &settings(), "tags"), Err(CodecError::Unknown));
    }

    #[test]
    fn a_wrong_setting_is_named() {
        assert_eq!(encode(&json!({"regoin": "x"}), &settings()), Err(CodecError::NoSuchField("regoin".into())));
        assert_eq!(encode(&json!({"n": "x"}), &settings()), Err(CodecError::WrongType("n".into())));
    }

    #[test]
    fn unknown_and_dynamic_values_are_recognised() {
        assert_eq!(decode(&[0xd4, 0, 0], &Type::String), Err(CodecError::Unknown));
        let dynamic = write(&Packed::Array(vec![Packed::Binary(b"\"bool\"".to_vec()), true.into()])).unwrap();
        assert_eq!(decode(&dynamic, &Type::Dynamic), Ok(json!({"value": true, "type": "bool"})));
    }
}
