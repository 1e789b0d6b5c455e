use std::{borrow::Cow, fmt};

use bytestring::ByteString;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

pub(crate) const PIECE_BYTES: usize = 64 * 1024;

/// The error for text that is not the expected JSON.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(pub(crate) serde_json::Error);

/// One valid JSON value, unparsed. Clones share the text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(pub(crate) ByteString);

impl Json {
    /// Checks that `text` is one JSON value.
    pub fn parse(text: impl Into<String>) -> Result<Self, JsonError> {
        let text = ByteString::from(text.into());
        let raw = serde_json::from_str(&text).map_err(JsonError)?;
        Ok(Self::within(&text, raw))
    }

    /// Creates a JSON string that holds `text`.
    pub fn string(text: &str) -> Self {
        match needs_escapes(text) {
            true => Self(serde_json::to_string(text).unwrap_or_default().into()),
            false => Self(["\"", text, "\""].concat().into()),
        }
    }

    /// Returns the JSON text.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// Returns whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }

    /// Returns whether this is an object.
    pub fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    /// Returns the content of a string, or `None` for other values and for invalid Unicode.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        let content = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !content.contains('\\') {
            return Some(content.into());
        } else if content.len() <= PIECE_BYTES {
            return self.to().ok().map(Cow::Owned);
        }
        // The parser would need up to three times the memory for the whole string.
        let mut text = String::with_capacity(content.len());
        for piece in self.string_pieces()? {
            text += &piece.to::<String>().ok()?;
        }
        Some(text.into())
    }

    /// Returns the content of a string, or any other value as JSON text.
    pub fn as_text(&self) -> Cow<'_, str> {
        self.as_str().unwrap_or(self.text().into())
    }

    /// Returns the items of an array, each still unparsed.
    pub fn to_items(&self) -> Option<Vec<Json>> {
        self.items().map(Iterator::collect)
    }

    /// Parses the value.
    pub fn to<'a, T: Deserialize<'a>>(&'a self) -> Result<T, JsonError> {
        serde_json::from_str(&self.0).map_err(JsonError)
    }

    pub(crate) fn within(source: &ByteString, raw: &RawValue) -> Self {
        Self(source.slice_ref(raw.get()))
    }
}

#[inline(always)]
pub(crate) fn needs_escapes(text: &str) -> bool {
    // Without an early exit, the compiler can vectorize this loop.
    text.bytes().fold(false, |found, byte| found | matches!(byte, b'"' | b'\\' | ..=0x1f))
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self(value.to_string().into())
    }
}

/// Collects the items into a JSON array.
impl FromIterator<Json> for Json {
    fn from_iter<I: IntoIterator<Item = Json>>(items: I) -> Self {
        let mut text = String::from("[");
        for item in items {
            text.extend([if text.len() > 1 { "," } else { "" }, item.text()]);
        }
        text.push(']');
        Self(text.into())
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self(number.to_string().into())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to::<&RawValue>().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self(Box::<str>::from(raw).into()))
    }
}
