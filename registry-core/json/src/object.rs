use std::{borrow::Cow, collections::HashSet, fmt};

use bytes::Bytes;
use bytestring::ByteString;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeSeed, Error as _, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{Json, JsonError, json::needs_escapes};

/// A JSON object whose members are in order and whose values are unparsed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Object {
    /// Keys are unquoted and their escapes normalized, so `n\u0061me` is found as `name`.
    members: Vec<(ByteString, Json)>,
}

impl Object {
    /// The key in a result's `_meta` that says why the result is incomplete.
    pub const INCOMPLETE: &str = "mcpweave/incomplete";

    /// Creates an object with no members.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates a tool result with one text block, marked with `isError` if the tool `failed`.
    pub fn text_result(text: &str, failed: bool) -> Self {
        let block = Self::new().with("type", Json::string("text")).with("text", Json::string(text));
        let result = Self::new().with("content", Json::array([&block]));
        if failed { result.with("isError", serde_json::Value::Bool(true).into()) } else { result }
    }

    /// Returns whether this is the result of a tool that failed.
    pub fn is_error(&self) -> bool {
        self.get("isError").is_some_and(|flag| flag.text() == "true")
    }

    /// Checks that `text` is one JSON object.
    pub fn parse(text: impl Into<String>) -> Result<Self, JsonError> {
        Self::from_text(&text.into().into())
    }

    /// Parses an object and, in the same pass, the object under one of the keys `open`.
    ///
    /// That member is returned separately. This avoids scanning a message's large payload twice.
    pub fn parse_opening(text: Bytes, open: &[&str]) -> Result<(Self, Option<Self>), JsonError> {
        let text = ByteString::try_from(text)
            .map_err(|_| JsonError(serde_json::Error::custom("the text is not UTF-8")))?;
        Members { source: &text, open }.read()
    }

    pub(crate) fn from_text(text: &ByteString) -> Result<Self, JsonError> {
        Ok(Members { source: text, open: &[] }.read()?.0)
    }

    /// Returns the value of `key`. If the key is repeated, the last value wins, as in most parsers.
    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.get_escaped(&escape_key(key))
    }

    fn get_escaped(&self, key: &str) -> Option<&Json> {
        self.members.iter().rev().find(|(name, _)| **name == *key).map(|(_, value)| value)
    }

    /// Returns the value of `key`, if it is a string.
    #[inline(always)]
    pub fn get_str(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.as_str()
    }

    /// Returns the value of `key`, if it is an object.
    #[inline(always)]
    pub fn get_object(&self, key: &str) -> Option<Object> {
        self.get(key)?.to_object()
    }

    /// Sets `key` to `value` and drops any duplicates. An existing key keeps its position, and a
    /// new key goes last.
    pub fn set(&mut self, key: &str, value: Json) {
        let key = escape_key(key);
        let place = self.members.iter().position(|(name, _)| **name == *key);
        self.members.retain(|(name, _)| **name != *key);
        self.members.insert(place.unwrap_or(self.members.len()), (key.as_ref().into(), value));
    }

    /// Like [`set`](Self::set), for building an object in one expression.
    #[must_use]
    pub fn with(mut self, key: &str, value: Json) -> Self {
        self.set(key, value);
        self
    }

    /// Removes `key`, and returns what [`get`](Self::get) would have returned.
    #[inline(always)]
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.remove_escaped(&escape_key(key))
    }

    fn remove_escaped(&mut self, key: &str) -> Option<Json> {
        self.members.extract_if(.., |(name, _)| **name == *key).last().map(|(_, value)| value)
    }

    /// Keeps the members for which `keep` holds. Keys come with JSON's required escapes.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Json) -> bool) {
        self.members.retain(|(key, value)| keep(key, value));
    }

    /// Iterates over the members in order. Keys come with JSON's required escapes.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.members.iter().map(|(key, value)| (&**key, value))
    }

    /// Returns whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Returns a key that two parsers could read differently, if there is one.
    ///
    /// That is a repeated key, or one that differs from one of the `known` keys only in case: Go's
    /// parser, for one, takes `Name` for `name`.
    pub fn ambiguous_key(&self, known: &[&str]) -> Option<&str> {
        const FEW: usize = 16;
        let mut seen = HashSet::new();
        self.iter().enumerate().map(|(index, (key, _))| (index, key)).find_map(|(index, key)| {
            let repeated = if self.members.len() <= FEW {
                self.members[..index].iter().any(|(earlier, _)| **earlier == *key)
            } else {
                !seen.insert(key)
            };
            let lookalike = !known.contains(&key) && known.iter().any(|k| same_but_case(k, key));
            (repeated || lookalike).then_some(key)
        })
    }

    /// Returns the length of the JSON text in bytes. It may be too large by one.
    pub fn text_len(&self) -> usize {
        2 + self.iter().map(|(key, value)| key.len() + value.text().len() + 4).sum::<usize>()
    }

    /// Appends the JSON text.
    pub fn write_to(&self, out: &mut String) {
        out.push('{');
        for (index, (key, value)) in self.iter().enumerate() {
            out.push_str(if index == 0 { "\"" } else { ",\"" });
            out.push_str(key);
            out.push_str("\":");
            out.push_str(value.text());
        }
        out.push('}');
    }
}

/// Returns `key` as it is spelled between quotes.
///
/// Most keys are literals. Inlined, the check of those is done by the compiler.
#[inline(always)]
fn escape_key(key: &str) -> Cow<'_, str> {
    if needs_escapes(key) { with_escapes(key).into() } else { key.into() }
}

#[cold]
fn with_escapes(key: &str) -> String {
    unquote(Json::string(key).text()).to_owned()
}

fn unquote(string: &str) -> &str {
    string.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(string)
}

fn same_but_case(a: &str, b: &str) -> bool {
    fn fold(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { fold(a).eq(fold(b)) }
}

/// Reads an object's members as slices of `source`.
struct Members<'a> {
    source: &'a ByteString,
    open: &'a [&'a str],
}

impl Members<'_> {
    fn read(self) -> Result<(Object, Option<Object>), JsonError> {
        let mut deserializer = serde_json::Deserializer::from_str(self.source);
        let objects = self.deserialize(&mut deserializer).map_err(JsonError)?;
        deserializer.end().map_err(JsonError)?;
        Ok(objects)
    }

    fn key(&self, raw: &RawValue) -> ByteString {
        let typed = unquote(raw.get());
        // A key with a lone surrogate does not decode. No lookup can match it, so it is kept as is.
        if typed.contains('\\')
            && let Ok(decoded) = serde_json::from_str::<String>(raw.get())
        {
            return escape_key(&decoded).as_ref().into();
        }
        self.source.slice_ref(typed)
    }
}

impl<'de> DeserializeSeed<'de> for Members<'_> {
    type Value = (Object, Option<Object>);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = (Object, Option<Object>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        let mut opened = None;
        while let Some(raw) = map.next_key::<&RawValue>()? {
            let key = self.key(raw);
            if !self.open.contains(&&*key) {
                members.push((key, Json::within(self.source, map.next_value()?)));
            } else if opened.is_none() {
                opened = Some(map.next_value_seed(Members { source: self.source, open: &[] })?.0);
            } else {
                return Err(A::Error::custom(format_args!(
                    "the message has a second payload, `{key}`"
                )));
            }
        }
        Ok((Object { members }, opened))
    }
}

impl Json {
    /// Creates a JSON array of `items`.
    pub fn array<'a>(items: impl IntoIterator<Item = &'a Object>) -> Self {
        // A list of tools may be megabytes long, so allocate once to avoid repeated copying.
        let items = Vec::from_iter(items);
        let mut text =
            String::with_capacity(items.iter().map(|it| it.text_len() + 1).sum::<usize>() + 1);
        text.push('[');
        for item in items {
            if text.len() > 1 {
                text.push(',');
            }
            item.write_to(&mut text);
        }
        text.push(']');
        Self(text.into())
    }

    /// Returns the members of an object, each still unparsed.
    pub fn to_object(&self) -> Option<Object> {
        // The parser's error for a string would copy the whole string.
        self.is_object().then(|| Object::from_text(&self.0).ok()).flatten()
    }
}

impl From<&Object> for Json {
    fn from(object: &Object) -> Self {
        let mut text = String::with_capacity(object.text_len());
        object.write_to(&mut text);
        Self(text.into())
    }
}

impl TryFrom<serde_json::Value> for Object {
    type Error = JsonError;

    fn try_from(value: serde_json::Value) -> Result<Self, JsonError> {
        Self::parse(value.to_string())
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&Json::from(self), f)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Json::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        json.to_object().ok_or_else(|| D::Error::custom("expected a JSON object"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_a_parsed_tree_would_change_pass_as_they_are() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let text = format!(
            r#"{{"big":123456789012345678901234567890,"cut":"\ud83d","\ud83d":1e400,"deep":{deep}}}"#
        );
        assert_eq!(Object::parse(&text).unwrap().to_string(), text);
    }

    #[test]
    fn a_key_is_found_however_it_is_spelled() {
        let mut object = Object::parse(r#"{"n\u0061me":1,"a\u0022b":2,"name":3}"#).unwrap();
        assert_eq!(object.get("a\"b"), Some(&2.into()));
        assert_eq!(object.get("name"), Some(&3.into()));
        object.set("name", 4.into());
        assert_eq!(object.to_string(), r#"{"name":4,"a\"b":2}"#);
    }

    #[test]
    fn keys_that_parsers_disagree_on_are_ambiguous() {
        let ambiguous = |text: &str| {
            Object::parse(text).unwrap().ambiguous_key(&["name", "arguments"]).map(str::to_owned)
        };
        assert_eq!(ambiguous(r#"{"name":1,"x":1,"X":2}"#), None);
        assert_eq!(ambiguous(r#"{"name":1,"n\u0061me":2}"#).unwrap(), "name");
        assert_eq!(ambiguous(r#"{"name":1,"Name":2}"#).unwrap(), "Name");
        assert_eq!(ambiguous(r#"{"argumentſ":1}"#).unwrap(), "argumentſ");
        let many: String = (0..40).map(|n| format!(r#""k{n}":0,"#)).collect();
        assert_eq!(ambiguous(&format!(r#"{{{many}"k7":0}}"#)).unwrap(), "k7");
    }

    #[test]
    fn opening_returns_the_payload_apart_and_refuses_a_second() {
        let open = |text: &'static str| Object::parse_opening(text.into(), &["params", "result"]);
        let (outer, inner) = open(r#"{"result": {"a": [1, 2]}, "id": 7}"#).unwrap();
        assert_eq!(outer.to_string(), r#"{"id":7}"#);
        assert_eq!(inner.unwrap().to_string(), r#"{"a":[1, 2]}"#);
        assert!(open(r#"{"params":{},"params":{}}"#).is_err());
        assert!(open(r#"{"params":{}} trailing"#).is_err());
    }
}
