//! JSON with references in it.

use mcpweave_registry_core::{
    Json,
    config::{Diagnostic, closest},
};
use serde_json::Value;

use super::{ROOTS, Reference, names::Names};

pub enum Template {
    Literal(Json),
    /// Keeps the type of what it refers to.
    Reference(Reference),
    Text(Vec<Piece>),
    List(Vec<Template>),
    /// The keys are JSON strings.
    Map(Vec<(Json, Template)>),
}

pub enum Piece {
    Literal(String),
    Reference(Reference),
}

impl Template {
    pub(super) fn read(value: &Value, names: &mut Names) -> Self {
        match value {
            Value::String(text) => Self::of_text(text, names),
            Value::Array(items) => {
                Self::List(items.iter().map(|it| Self::read(it, names)).collect())
            }
            Value::Object(members) => Self::Map(
                members
                    .iter()
                    .map(|(key, it)| (Json::string(key), Self::read(it, names)))
                    .collect(),
            ),
            other => Self::Literal(other.clone().into()),
        }
    }

    fn of_text(text: &str, names: &mut Names) -> Self {
        let (mut literal, mut rest) = match text.strip_prefix('$') {
            Some(after) if after.starts_with('$') => (String::from("$"), &after[1..]),
            Some(after) if !opens_reference(after) => {
                let reference = names.reference(after);
                return reference.map_or(Self::List(Vec::new()), Self::Reference);
            }
            _ => (String::new(), text),
        };
        let mut pieces = Vec::new();
        while let Some(start) = rest.find('$') {
            let after = rest[start..].trim_start_matches('$');
            let dollars = rest.len() - start - after.len();
            if !opens_reference(after) {
                warn_of_typo(after, names);
                literal += &rest[..start + dollars];
                rest = after;
                continue;
            }
            literal += &rest[..start + dollars / 2];
            rest = after;
            if dollars % 2 == 1 {
                let Some((reference, after)) = after[1..].split_once('}') else {
                    names.report(Diagnostic::error("a `${` has no `}`"));
                    break;
                };
                pieces.push(Piece::Literal(std::mem::take(&mut literal)));
                pieces.extend(names.reference(reference.trim()).map(Piece::Reference));
                rest = after;
            }
        }
        literal += rest;
        if pieces.is_empty() {
            return Self::Literal(Json::string(&literal));
        }
        pieces.push(Piece::Literal(literal));
        Self::Text(pieces)
    }
}

/// Returns the first word in braces at the start of `text`, and whether a dot follows it.
fn braced_word(text: &str) -> Option<(&str, bool)> {
    let inner = text.strip_prefix('{')?.trim_start_matches(' ');
    let (word, rest) = inner.split_at(inner.find(|c: char| !c.is_ascii_alphabetic())?);
    rest.starts_with(['.', '}', '?', ' ']).then_some((word, rest.starts_with('.')))
}

/// Checks whether `text` starts a braced reference. Any other `${…}`, as in a shell, is plain text.
fn opens_reference(text: &str) -> bool {
    braced_word(text).is_some_and(|(word, _)| ROOTS.contains(&word))
}

fn warn_of_typo(text: &str, names: &mut Names) {
    if let Some((word, true)) = braced_word(text)
        && let Some(meant) = closest(word, ROOTS)
    {
        let problem = Diagnostic::warning(format!("`${{{word}.…}}` is sent as it stands"));
        names.report(problem.with_fix(format!("did you mean `{meant}`?")));
    }
}
