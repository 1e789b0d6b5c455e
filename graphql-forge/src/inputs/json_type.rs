use mcpweave_registry_core::Json;
use serde_json::{Map, Value, json};

/// A `type` of JSON Schema.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum JsonType {
    String,
    Number,
    Integer,
    Boolean,
    Array,
    Object,
}

const NAMES: [(JsonType, &str, &str); 6] = [
    (JsonType::String, "string", "a string"),
    (JsonType::Number, "number", "a number"),
    (JsonType::Integer, "integer", "a whole number"),
    (JsonType::Boolean, "boolean", "true or false"),
    (JsonType::Array, "array", "an array"),
    (JsonType::Object, "object", "an object"),
];

impl JsonType {
    pub(crate) fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, known, _)| *known == name).map(|(json_type, ..)| *json_type)
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|(_, name, _)| *name)
    }

    pub(crate) fn listed() -> String {
        format!("`{}`", Self::names().collect::<Vec<_>>().join("`, `"))
    }

    pub(super) fn in_words(self) -> &'static str {
        NAMES[self as usize].2
    }

    /// Some clients refuse an array without `items`, or an object without `properties`.
    pub(crate) fn schema(self) -> Map<String, Value> {
        let mut schema = Map::from_iter([("type".into(), NAMES[self as usize].1.into())]);
        match self {
            Self::Array => schema.extend([("items".into(), json!({}))]),
            Self::Object => schema.extend([
                ("properties".into(), json!({})),
                ("additionalProperties".into(), true.into()),
            ]),
            _ => {}
        }
        schema
    }

    /// Returns the narrowest type of `value`, or `None` for null.
    pub(super) fn of(value: &Json) -> Option<Self> {
        Some(match value.text().as_bytes().first()? {
            b'n' => return None,
            b'"' => Self::String,
            b't' | b'f' => Self::Boolean,
            b'[' => Self::Array,
            b'{' => Self::Object,
            _ if value.text().parse().is_ok_and(|n: f64| n.fract() == 0.0) => Self::Integer,
            _ => Self::Number,
        })
    }

    pub(super) fn includes(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Number, Self::Integer)
    }
}
