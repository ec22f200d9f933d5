//! Converts a value to a variable's type.

use hcl_edit::expr::{Expression, Object, ObjectKey};

use super::evaluator::Scope;
use super::value::{Data, Origin, Val};

/// Where it can't be converted, it is an error.
pub(super) fn primitive(value: &Val, ty: &str) -> Val {
    let data = match ty {
        _ if value.is_null() || value.is_unknown() || value.is_error() => return value.clone(),
        "string" => value.as_text().map(Data::Text),
        "number" => value.as_number().map(Data::Number),
        "bool" => value.as_bool().map(Data::Bool),
        _ => return value.clone(),
    };
    Val::new(data.unwrap_or(Data::Error), Origin::follows(value))
}

/// The items of a list, a set or a map have one type, so numbers and flags among strings become strings.
pub(super) fn unified(items: Vec<Val>) -> Vec<Val> {
    let has_text = items.iter().any(|item| matches!(item.data(), Data::Text(_)));
    if has_text { items.iter().map(|item| primitive(item, "string")).collect() } else { items }
}

/// `None` where Terraform gives an error.
pub(super) fn collection(value: &Val, kind: &str, each: impl Fn(Val) -> Val) -> Option<Val> {
    let origin = Origin::gathered(std::slice::from_ref(value));
    let convert = |items: Vec<Val>| {
        Some(unified(items.into_iter().map(each).collect())).filter(|all| !all.iter().any(Val::is_error))
    };
    Some(match kind {
        "set" => Val::set(convert(value.items()?)?, origin),
        "list" => Val::new(Data::List(convert(value.items()?)?), origin),
        _ => {
            let keys = value.as_map()?.keys();
            let values = convert(keys.clone().map(|key| value.get(key)).collect())?;
            Val::new(Data::Map(keys.cloned().zip(values).collect()), origin)
        }
    })
}

impl Scope<'_> {
    pub(super) fn converted(&self, value: Val, ty: &Expression) -> Val {
        if let Some(name) = ty.as_variable() {
            return primitive(&value, name.as_str());
        } else if value.is_null() || value.is_error() {
            return value;
        }
        let Some(call) = ty.as_func_call() else { return value };
        let converted = match (call.name.name.as_str(), call.args.iter().next()) {
            // The defaults of its optional attributes may count.
            _ if value.is_unknown() => Some(Val::unknown(ty.to_string(), [&value]).from(Origin::follows(&value))),
            (kind @ ("list" | "set" | "map"), Some(inner)) => {
                collection(&value, kind, |item| self.converted(item, inner))
            }
            ("object", Some(Expression::Object(fields))) => self.object_of(&value, fields),
            ("tuple", Some(Expression::Array(types))) => value.items().map(|items| {
                let items = items.into_iter().zip(types.iter()).map(|(item, ty)| self.converted(item, ty));
                Val::new(Data::List(items.collect()), Origin::gathered(&[]))
            }),
            _ => Some(Val::unknown("type", [&value])),
        };
        converted.unwrap_or_else(Val::error)
    }

    fn object_of(&self, value: &Val, fields: &Object) -> Option<Val> {
        value.as_map()?;
        let field = |key: &ObjectKey, ty: &Expression| {
            let name = key.as_ident().map(|name| name.as_str()).or_else(|| key.as_expr()?.as_str())?;
            let mut given = value.get(name);
            let mut ty = ty;
            if let Some(optional) = ty.as_func_call().filter(|call| call.name.name.as_str() == "optional") {
                ty = optional.args.iter().next()?;
                if given.is_error() || given.is_null() {
                    let default =
                        optional.args.iter().nth(1).map_or_else(|| Val::computed(Data::Null), |one| self.value(one));
                    given = default.from(Origin::Fallback { skipped: vec![given], taken: default.clone() });
                }
            }
            Some((name.to_string(), self.converted(given, ty))).filter(|(_, value)| !value.is_error())
        };
        let entries = fields.iter().map(|(key, ty)| field(key, ty.expr())).collect::<Option<_>>()?;
        Some(Val::new(Data::Map(entries), Origin::gathered(std::slice::from_ref(value))))
    }
}
