//! Finds the environment variables that settings mention, in any form.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Environment;
use crate::{
    credentials_in, is_credential,
    mask::is_plain,
    mask::may_be_password,
    variable::{self, Piece, Reference},
};

impl Environment {
    /// Returns the variables that `settings` name in a reference, a list of names, an argument or a
    /// script.
    #[doc(hidden)]
    pub fn named_in(&self, settings: &Value) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for text in texts(settings) {
            let is_separator = |it: char| !it.is_ascii_alphanumeric() && it != '_' && it != '=';
            // `NAME=value` sets a variable, and does not read ours.
            let words = text.split(is_separator).map(str::to_owned);
            let inputs = variable::references(text).filter_map(|reference| match reference {
                Reference::Input(id) => Some(variable::name_for(id)),
                _ => None,
            });
            names.extend(words.chain(inputs).filter_map(|word| self.name_of(&word)));
        }
        names
    }

    /// Returns the variables named in `settings` that are credentials, judging by their name, their
    /// value or where they are used.
    #[doc(hidden)]
    pub fn credentials_named_in(&self, settings: &Value) -> BTreeSet<String> {
        let mut names = self.named_in(settings);
        if !names.is_empty() {
            let used = credentials_in(self.expanded(settings));
            names.retain(|name| {
                let value = self.get(name).unwrap_or_default();
                is_credential(name, value)
                    || may_be_password(name, value)
                    || !is_plain(value) && used.iter().any(|it| it.expose() == value)
            });
        }
        names
    }

    fn expanded(&self, settings: &Value) -> Value {
        let piece = |piece| match piece {
            Piece::Reference(Reference::Variable { name, .. } | Reference::Bare(name), typed) => {
                self.get(name).unwrap_or(typed)
            }
            Piece::Reference(_, text) | Piece::Literal(text) => text,
        };
        match settings {
            Value::String(text) => variable::pieces(text).map(piece).collect::<String>().into(),
            Value::Array(items) => items.iter().map(|item| self.expanded(item)).collect(),
            Value::Object(map) => map.iter().map(|(key, it)| (key, self.expanded(it))).collect(),
            other => other.clone(),
        }
    }
}

/// Returns each NAME that `settings` refer to as `${secret:NAME}`.
pub fn secrets_named_in(settings: &Value) -> BTreeSet<String> {
    let (mut names, mut pending) = (BTreeSet::new(), texts(settings));
    while let Some(text) = pending.pop() {
        // An escaped reference counts too, since some clients' entries have no escapes.
        for piece in variable::split(text, false) {
            match piece {
                Piece::Reference(Reference::Secret(name), _) => _ = names.insert(name.to_owned()),
                Piece::Reference(Reference::Variable { default, .. }, _) => pending.extend(default),
                _ => {}
            }
        }
    }
    names
}

/// Returns all the strings in `settings`, except descriptions and prompts.
fn texts(settings: &Value) -> Vec<&str> {
    let (mut found, mut pending) = (Vec::new(), vec![settings]);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => found.push(text.as_str()),
            Value::Array(items) => pending.extend(items),
            Value::Object(map) => {
                let read =
                    map.iter().filter(|(key, _)| !matches!(key.as_str(), "description" | "prompt"));
                pending.extend(read.map(|(_, value)| value));
            }
            _ => {}
        }
    }
    found
}
