//! A provider's description of a value. Blocks and nested attributes are both just fields here.

use std::collections::BTreeMap;

use serde_json::Value;

pub type Fields = BTreeMap<String, Field>;

#[derive(Clone, Debug)]
pub struct Schema {
    pub version: u64,
    pub root: Type,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    String,
    Number,
    Bool,
    #[default]
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Object(Fields),
    Tuple(Vec<Type>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub ty: Type,
    /// Only the provider sets it.
    pub read_only: bool,
    /// Where the code leaves it out, the provider keeps whatever the cloud has.
    pub computed: bool,
    pub required: bool,
    pub sensitive: bool,
    /// A block that is left out is empty, where an attribute is null.
    pub block: bool,
}

impl Type {
    /// Reads a type expression such as `["set", "string"]`.
    pub fn from_expression(expression: &Value) -> Option<Type> {
        let element = || Type::from_expression(&expression[1]).map(Box::new);
        let field = |(name, ty): (&String, &Value)| {
            Some((name.clone(), Field { ty: Type::from_expression(ty)?, ..Field::default() }))
        };
        Some(match expression.as_str().or_else(|| expression[0].as_str())? {
            "string" => Type::String,
            "number" => Type::Number,
            "bool" => Type::Bool,
            "dynamic" => Type::Dynamic,
            "list" => Type::List(element()?),
            "set" => Type::Set(element()?),
            "map" => Type::Map(element()?),
            "object" => Type::Object(expression[1].as_object()?.iter().map(field).collect::<Option<_>>()?),
            "tuple" => Type::Tuple(expression[1].as_array()?.iter().map(Type::from_expression).collect::<Option<_>>()?),
            _ => return None,
        })
    }

    /// A type that fits all these values, for when no schema is at hand. Arrays are sets, and objects are no maps.
    pub fn like<'a>(values: impl IntoIterator<Item = &'a Value>) -> Type {
        let mut items = None::<Vec<_>>;
        let mut fields = None::<BTreeMap<&String, Vec<_>>>;
        for value in values {
            match value {
                Value::Array(more) => items.get_or_insert_default().extend(more),
                Value::Object(entries) => {
                    let fields = fields.get_or_insert_default();
                    entries.iter().for_each(|(name, inner)| fields.entry(name).or_default().push(inner));
                }
                _ => {}
            }
        }
        let field =
            |(name, values): (&String, Vec<_>)| (name.clone(), Field { ty: Type::like(values), ..Field::default() });
        match (items, fields) {
            (Some(items), _) => Type::Set(Type::like(items).into()),
            (_, Some(fields)) => Type::Object(fields.into_iter().map(field).collect()),
            _ => Type::String,
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        match self {
            Type::Object(fields) => fields.get(name),
            _ => None,
        }
    }

    /// The type of the value under `name` in an object or a map.
    pub fn member(&self, name: &str) -> &Type {
        match self {
            Type::Map(element) => element,
            _ => self.field(name).map_or(&Type::Dynamic, |field| &field.ty),
        }
    }

    /// The type of the value at `index` in a list, set or tuple.
    pub fn element(&self, index: usize) -> &Type {
        match self {
            Type::List(element) | Type::Set(element) => element,
            Type::Tuple(elements) => elements.get(index).unwrap_or(&Type::Dynamic),
            _ => &Type::Dynamic,
        }
    }
}
