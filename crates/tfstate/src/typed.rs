//! Whether a stored value fits the type that is stored with it, by the rules of Terraform's type system.

use crate::Type;
use crate::json::{Json, Kind};

/// `None` for an expression that Terraform refuses.
pub(crate) fn stored_type(expression: Json) -> Option<Type> {
    if expression.kind() == Kind::String {
        return Type::from_expression(&expression.to_value());
    }
    let parts: Vec<_> = expression.items().collect();
    let holds = |value: &Json, kind| value.is_null() || value.kind() == kind;
    let element = |value: &Json| stored_type(*value).map(Box::new);
    let field = |(name, ty): (std::borrow::Cow<str>, _)| {
        Some((name.into(), crate::Field { ty: stored_type(ty)?, ..Default::default() }))
    };
    Some(match (&*parts.first()?.string(), &parts[1..]) {
        ("list", [inner]) => Type::List(element(inner)?),
        ("set", [inner]) => Type::Set(element(inner)?),
        ("map", [inner]) => Type::Map(element(inner)?),
        ("tuple", [inner]) if holds(inner, Kind::Array) => {
            Type::Tuple(inner.items().map(stored_type).collect::<Option<_>>()?)
        }
        ("object", [inner, optional @ ..])
            if holds(inner, Kind::Object) && optional.len() <= 1 && optional.iter().all(|o| holds(o, Kind::Array)) =>
        {
            Type::Object(inner.members().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

pub(crate) fn fits(value: Json, ty: &Type) -> bool {
    match (value.kind(), ty) {
        (Kind::Null, _) => true,
        (Kind::String | Kind::Number | Kind::Bool, Type::String) => true,
        (Kind::Number, Type::Number) | (Kind::Bool, Type::Bool) => true,
        (Kind::String, Type::Number) => is_number(&value.string()),
        (Kind::String, Type::Bool) => ["true", "false", "1", "0"].contains(&&*value.string()),
        (Kind::Array, Type::List(element) | Type::Set(element)) => value.items().all(|item| fits(item, element)),
        (Kind::Array, Type::Tuple(types)) => {
            value.items().count() == types.len() && value.items().zip(types).all(|(item, ty)| fits(item, ty))
        }
        (Kind::Object, Type::Map(element)) => value.members().all(|(_, item)| fits(item, element)),
        (Kind::Object, Type::Object(fields)) => {
            value.members().all(|(name, item)| fields.get(&*name).is_some_and(|field| fits(item, &field.ty)))
        }
        (Kind::Object, Type::Dynamic) => fits_its_own_type(value).unwrap_or(false),
        _ => false,
    }
}

fn is_number(text: &str) -> bool {
    let is_word = text.contains(['n', 'N']);
    if is_word { ["inf", "Inf"].contains(&text.trim_start_matches(['+', '-'])) } else { text.parse::<f64>().is_ok() }
}

/// A dynamic value is an object of just a `type` and a `value`.
fn fits_its_own_type(wrapped: Json) -> Option<bool> {
    let mut ty = None;
    let mut value = None;
    for (name, member) in wrapped.members() {
        match &*name {
            "type" => ty = Some(stored_type(member)?),
            "value" => value = Some(member),
            _ => return None,
        }
    }
    Some(fits(value?, &ty?))
}
