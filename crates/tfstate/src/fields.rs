//! Reads an object's fields as Go reads a struct's: names match in any letter case, unknown ones are ignored, the last
//! of a repeated name counts, and null leaves a field as it was.

use crate::json::{Json, Kind, Reader};

/// What Go accepts for a field, besides null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expect {
    Text,
    Flag,
    Count,
    List,
    Map,
    Texts,
    TextMap,
    Anything,
}

impl Expect {
    fn accepts(self, value: Json) -> bool {
        let is_text = |item| Expect::Text.accepts(item);
        match (self, value.kind()) {
            (Expect::Anything, _) | (_, Kind::Null) => true,
            (Expect::Text, Kind::String) | (Expect::Flag, Kind::Bool) => true,
            (Expect::List, Kind::Array) | (Expect::Map, Kind::Object) => true,
            (Expect::Count, Kind::Number) => value.text().parse::<u64>().is_ok(),
            (Expect::Texts, Kind::Array) => value.items().all(is_text),
            (Expect::TextMap, Kind::Object) => value.members().all(|(_, item)| is_text(item)),
            _ => false,
        }
    }

    /// Every list and map that this format's fields hold is one of objects.
    fn accepts_items_of(self, value: Json) -> bool {
        match self {
            Expect::List => value.items().all(|item| Expect::Map.accepts(item)),
            Expect::Map => value.members().all(|(_, item)| Expect::Map.accepts(item)),
            _ => true,
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Expect::Text => "a string",
            Expect::Flag => "true or false",
            Expect::Count => "a whole number",
            Expect::List => "a list",
            Expect::Map | Expect::Anything => "an object",
            Expect::Texts => "a list of strings",
            Expect::TextMap => "a map of strings",
        }
    }
}

pub(crate) type Table<const N: usize> = [(&'static str, Expect); N];

pub(crate) struct Fields<'a, const N: usize> {
    /// In the table's order. `None` where a field is absent, or has the wrong type.
    pub values: [Option<Json<'a>>; N],
    /// The fields that have the wrong type, each with a phrase that says so.
    pub wrong: Vec<(&'static str, String)>,
}

impl<'a, const N: usize> Fields<'a, N> {
    /// Reads the next value. `what` names it, in case it is no object.
    pub fn read(reader: &mut Reader<'a>, what: &'static str, table: &Table<N>) -> Self {
        let mut fields = Fields { values: [None; N], wrong: Vec::new() };
        if !reader.enter(Kind::Object) {
            fields.wrong.extend((!reader.value().is_null()).then(|| (what, format!("{what} is not an object"))));
            return fields;
        }
        while reader.has_more() {
            let name = reader.name();
            let value = reader.value();
            let Some(index) = table.iter().position(|(known, _)| known.eq_ignore_ascii_case(&name)) else { continue };
            match table[index] {
                (name, expect) if !expect.accepts(value) => {
                    fields.wrong.push((name, format!("{name} is not {}", expect.describe())))
                }
                (_, Expect::Text | Expect::Flag | Expect::Count) if value.is_null() => {}
                (name, expect) => {
                    // Go has decoded the earlier one too, and remembers what was wrong in it.
                    if fields.values[index].replace(value).is_some_and(|earlier| !expect.accepts_items_of(earlier)) {
                        fields
                            .wrong
                            .push((name, format!("{name} is repeated, and the first holds what is not an object")));
                    }
                }
            }
        }
        fields
    }

    /// Reads each item of a list.
    pub fn of_each(list: Option<Json<'a>>, what: &'static str, table: &Table<N>) -> impl Iterator<Item = Self> {
        let mut reader = list.unwrap_or(Json::NULL).reader();
        let mut open = reader.enter(Kind::Array);
        std::iter::from_fn(move || {
            open = open && reader.has_more();
            open.then(|| Fields::read(&mut reader, what, table))
        })
    }

    pub fn problem(&self) -> Option<&str> {
        self.wrong.first().map(|(_, problem)| problem.as_str())
    }
}

/// Empty where the field is absent.
pub(crate) fn text(field: Option<Json>) -> String {
    field.map(|value| value.string().into()).unwrap_or_default()
}

pub(crate) fn count(field: Option<Json>) -> u64 {
    field.and_then(|value| value.text().parse().ok()).unwrap_or(0)
}
