//! A view of JSON text that is known to be valid. It copies nothing, and reads as Go does where serde would refuse:
//! a name may repeat, and half a surrogate pair is a replacement character.

use std::borrow::Cow;
use std::hash::BuildHasher;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// One whole value, with no space around it.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub const NULL: Json<'static> = Json("null");

    pub fn new(valid: &'a str) -> Self {
        Json(valid.trim_ascii())
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn kind(self) -> Kind {
        self.reader().kind()
    }

    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    pub fn reader(self) -> Reader<'a> {
        Reader { text: self.0, at: 0, deepest: 0 }
    }

    /// Empty unless it is a string.
    pub fn string(self) -> Cow<'a, str> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if inner.contains('\\') => unescaped(self.0).into(),
            inner => inner.unwrap_or_default().into(),
        }
    }

    /// Empty unless it is an array.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        let mut reader = self.reader();
        let mut open = reader.enter(Kind::Array);
        std::iter::from_fn(move || {
            open = open && reader.has_more();
            open.then(|| reader.value())
        })
    }

    /// Empty unless it is an object.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let mut reader = self.reader();
        let mut open = reader.enter(Kind::Object);
        std::iter::from_fn(move || {
            open = open && reader.has_more();
            open.then(|| (reader.name(), reader.value()))
        })
    }

    pub fn to_value(self) -> Value {
        self.reader().build()
    }

    /// Equal for two layouts of one value.
    pub fn hash(self, keys: &impl BuildHasher) -> u64 {
        self.reader().hash(keys)
    }
}

fn unescaped(literal: &str) -> String {
    struct Lossy;
    impl serde::de::Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into())
        }
    }
    serde::Deserializer::deserialize_bytes(&mut serde_json::Deserializer::from_str(literal), Lossy).unwrap_or_default()
}

/// Moves through a value once, from left to right.
pub(crate) struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// The deepest nesting within any value that was passed over.
    pub deepest: usize,
}

impl<'a> Reader<'a> {
    /// Passes over spaces and separators.
    fn peek(&mut self) -> Option<u8> {
        let rest = self.text.as_bytes().get(self.at..)?;
        let gap = rest.iter().position(|byte| *byte > b' ' && !matches!(byte, b',' | b':'))?;
        self.at += gap;
        Some(rest[gap])
    }

    pub fn kind(&mut self) -> Kind {
        match self.peek() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// Goes into the next value, if it is an array or object of this kind.
    pub fn enter(&mut self, kind: Kind) -> bool {
        let entered = self.kind() == kind;
        self.at += usize::from(entered);
        entered
    }

    /// When there is no more, this leaves the array or object.
    pub fn has_more(&mut self) -> bool {
        let ended = matches!(self.peek(), Some(b']' | b'}') | None);
        self.at += usize::from(ended);
        !ended
    }

    pub fn name(&mut self) -> Cow<'a, str> {
        self.value().string()
    }

    pub fn value(&mut self) -> Json<'a> {
        let kind = self.kind();
        let bytes = self.text.as_bytes();
        let start = self.at;
        self.at = match kind {
            Kind::String => end_of_string(bytes, start),
            Kind::Array | Kind::Object => self.end_of_nested(start),
            _ => (start + 1..bytes.len())
                .find(|at| bytes[*at] <= b' ' || matches!(bytes[*at], b',' | b']' | b'}'))
                .unwrap_or(bytes.len()),
        };
        Json(self.text.get(start..self.at).unwrap_or_default())
    }

    fn end_of_nested(&mut self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        let mut depth = 0usize;
        while let Some(byte) = bytes.get(at) {
            match byte {
                b'"' => at = end_of_string(bytes, at) - 1,
                b'{' | b'[' => (depth, self.deepest) = (depth + 1, self.deepest.max(depth + 1)),
                b'}' | b']' if depth <= 1 => return at + 1,
                b'}' | b']' => depth -= 1,
                b'\n' => at += indentation(&bytes[at + 1..]),
                _ => {}
            }
            at += 1;
        }
        at
    }

    fn build(&mut self) -> Value {
        if self.enter(Kind::Array) {
            return std::iter::from_fn(|| self.has_more().then(|| self.build())).collect();
        }
        if self.enter(Kind::Object) {
            return std::iter::from_fn(|| self.has_more().then(|| (self.name(), self.build()))).collect();
        }
        let scalar = self.value();
        match scalar.kind() {
            Kind::String => scalar.string().into(),
            _ => scalar.0.parse().unwrap_or_default(),
        }
    }

    fn hash(&mut self, keys: &impl BuildHasher) -> u64 {
        let kind = self.kind();
        let mut sum = 0u64;
        if self.enter(Kind::Array) {
            while self.has_more() {
                sum = keys.hash_one((sum, self.hash(keys)));
            }
        } else if self.enter(Kind::Object) {
            while self.has_more() {
                sum = sum.wrapping_add(keys.hash_one((self.name(), self.hash(keys))));
            }
        } else {
            let scalar = self.value();
            sum = if kind == Kind::String { keys.hash_one(scalar.string()) } else { keys.hash_one(scalar.0) };
        }
        sum.wrapping_add(kind as u64)
    }
}

/// Most of the spaces at the start. They are a third of a state's bytes.
fn indentation(bytes: &[u8]) -> usize {
    bytes.as_chunks::<4>().0.iter().take_while(|chunk| *chunk == b"    ").count() * 4
}

fn end_of_string(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    bytes.len()
}
