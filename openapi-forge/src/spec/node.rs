//! One object of a spec.

use std::borrow::Cow;

use mcpweave_registry_core::{Json, Object};

use super::Media;

/// An object, with the document that its references start from.
#[derive(Clone, Default)]
pub(crate) struct Node {
    pub(crate) document: usize,
    pub(crate) members: Object,
}

impl Node {
    pub(crate) fn get(&self, key: &str) -> Option<&Json> {
        self.members.get(key).filter(|value| !value.is_null())
    }

    /// Returns a member that should be text. In YAML it may have been left as a number.
    pub(crate) fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        let value = self.get(key).filter(|value| !value.text().starts_with(['{', '[']));
        value.map(Json::as_text).filter(|text| !text.trim().is_empty())
    }

    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        self.text(key)?.parse().ok()
    }

    pub(crate) fn items(&self, key: &str) -> Vec<Json> {
        self.get(key).and_then(Json::to_items).unwrap_or_default()
    }

    pub(crate) fn texts(&self, key: &str) -> Vec<String> {
        self.items(key).iter().map(|item| item.as_text().into()).collect()
    }

    /// Whether this schema stands for a file's bytes, in the words of any version.
    pub(crate) fn is_file(&self) -> bool {
        let is_binary = |media_type: Cow<'_, str>| Media::of(&media_type) == Media::Binary;
        self.text("type").as_deref() == Some("file")
            || self.text("format").as_deref() == Some("binary")
            || self.text("contentMediaType").is_some_and(is_binary)
                && self.get("contentEncoding").is_none()
    }

    /// Returns the object under `key`, or an empty one.
    pub(crate) fn child(&self, key: &str) -> Self {
        self.get(key).map(|value| self.beside(value)).unwrap_or_default()
    }

    /// Returns `value`, which is from the same document, as an object.
    pub(crate) fn beside(&self, value: &Json) -> Self {
        Self { document: self.document, members: value.to_object().unwrap_or_default() }
    }
}

/// Iterates over an object's members, with their keys unescaped.
pub(crate) fn members(object: &Object) -> impl Iterator<Item = (Cow<'_, str>, &Json)> {
    object.iter().map(|(key, value)| {
        let unescaped =
            key.contains('\\').then(|| serde_json::from_str(&format!("\"{key}\"")).ok());
        (unescaped.flatten().map_or(Cow::Borrowed(key), Cow::Owned), value)
    })
}
