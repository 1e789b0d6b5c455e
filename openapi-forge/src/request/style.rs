//! The ways to write a list or an object in a path, query, header, cookie or form.

use mcpweave_registry_core::Json;

use super::{
    MAX_DEPTH, MAX_KEY_BYTES, Part, encoded,
    value::{Flat, text_of},
};
use crate::spec::{Node, members};

/// Each flag is OpenAPI's `explode`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// `simple` in a path or header, and `form` elsewhere.
    Plain(bool),
    Label(bool),
    Matrix(bool),
    Delimited(char),
    DeepObject,
    Json,
}

impl Style {
    pub(crate) fn of(node: &Node, part: Part, is_swagger: bool) -> Result<Self, String> {
        let is_pair = matches!(part, Part::Query | Part::Cookie);
        let stated = node.text("style").or(node.text("collectionFormat")).unwrap_or_default();
        let explode = |by_default| node.flag("explode").unwrap_or(by_default);
        Ok(match &*stated {
            "" | "form" | "simple" | "cookie" => {
                Self::Plain(explode(is_pair && !is_swagger && stated != "simple"))
            }
            "csv" => Self::Plain(false),
            "multi" => Self::Plain(is_pair),
            "label" => Self::Label(explode(false)),
            "matrix" => Self::Matrix(explode(false)),
            "spaceDelimited" | "pipeDelimited" if explode(false) => Self::Plain(true),
            "spaceDelimited" | "ssv" => Self::Delimited(' '),
            "pipeDelimited" | "pipes" => Self::Delimited('|'),
            "tabDelimited" | "tsv" => Self::Delimited('\t'),
            "deepObject" => Self::DeepObject,
            other => return Err(format!("the style `{other:.40}` is not known")),
        })
    }

    /// Writes `value` as one text, for a path or a header. `escapes` turns percent-encoding on.
    pub(super) fn text(self, name: &str, value: &Json, escapes: bool) -> Result<String, String> {
        let flat = if self == Self::Json { json(value) } else { Flat::of(value)? };
        let join = |delimiter, explodes| joined(&flat, delimiter, explodes, escapes);
        match self {
            Self::Label(explodes) => {
                Ok(format!(".{}", join(if explodes { '.' } else { ',' }, explodes)?))
            }
            Self::Matrix(explodes) => {
                let write = |(key, text): (String, String)| match text.is_empty() {
                    true => format!(";{}", encoded(&key)),
                    false => format!(";{}={text}", encoded(&key)),
                };
                Ok(Self::Plain(explodes).pairs(name, value, true)?.into_iter().map(write).collect())
            }
            Self::Delimited(delimiter) => join(delimiter, false),
            _ => join(',', self == Self::Plain(true)),
        }
    }

    /// Writes `value` as pairs, for a query, cookie or form. `escapes` applies to the values only.
    pub(super) fn pairs(
        self,
        name: &str,
        value: &Json,
        escapes: bool,
    ) -> Result<Vec<(String, String)>, String> {
        let escape = |text: String| if escapes { encoded(&text).into() } else { text };
        let mut pairs = Vec::new();
        match (self, if self == Self::Json { json(value) } else { Flat::of(value)? }) {
            (Self::DeepObject, _) => nested(name.to_owned(), value, 0, &mut pairs)?,
            (_, Flat::One(text)) => pairs.push((name.to_owned(), text)),
            (_, Flat::List(items)) if items.is_empty() => {}
            (Self::Plain(true), Flat::List(items)) => {
                pairs.extend(items.into_iter().map(|it| (name.into(), it)))
            }
            (Self::Plain(true), Flat::Map(members)) => pairs = members,
            (style, flat) => {
                let delimiter =
                    if let Self::Delimited(delimiter) = style { delimiter } else { ',' };
                return Ok(vec![(name.to_owned(), joined(&flat, delimiter, false, escapes)?)]);
            }
        }
        Ok(pairs.into_iter().map(|(key, text)| (key, escape(text))).collect())
    }
}

fn json(value: &Json) -> Flat {
    Flat::One(mcpweave_forge_common::minified(value.text()))
}

/// Joins the items, or the keys and values. One that has the delimiter is refused, since most servers
/// decode a value before they split it.
fn joined(flat: &Flat, delimiter: char, explodes: bool, escapes: bool) -> Result<String, String> {
    let escape = |text: &str| if escapes { encoded(text).into() } else { text.to_owned() };
    let item = |text: &String| match text.contains(delimiter) {
        true => {
            Err(format!("cannot have {delimiter:?} in an item, since that separates the items"))
        }
        false => Ok(escape(text)),
    };
    let between = if delimiter == ',' { ",".to_owned() } else { escape(&delimiter.to_string()) };
    let inner = if explodes { "=" } else { &between };
    let items: Result<Vec<_>, String> = match flat {
        Flat::One(text) => return Ok(escape(text)),
        Flat::List(items) => items.iter().map(item).collect(),
        Flat::Map(members) => {
            members.iter().map(|(key, it)| Ok([item(key)?, item(it)?].join(inner))).collect()
        }
    };
    Ok(items?.join(&between))
}

/// Writes `name[key][0][key]=value`, as Rails, PHP, Express and Stripe read it.
fn nested(
    name: String,
    value: &Json,
    depth: usize,
    pairs: &mut Vec<(String, String)>,
) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("is nested more than {MAX_DEPTH} deep"));
    } else if let Some(items) = value.items() {
        for (at, item) in items.enumerate() {
            let index =
                if item.text().starts_with(['[', '{']) { at.to_string() } else { String::new() };
            nested(format!("{name}[{index}]"), &item, depth + 1, pairs)?;
        }
    } else if let Some(object) = value.to_object() {
        for (key, member) in members(&object).filter(|(_, member)| !member.is_null()) {
            if key.contains(['[', ']']) || name.len() + key.len() > MAX_KEY_BYTES {
                return Err(format!(
                    "cannot have the key `{key:.80}`, which has a bracket or is too long"
                ));
            }
            nested(format!("{name}[{key}]"), member, depth + 1, pairs)?;
        }
    } else {
        pairs.push((name, text_of(value)?));
    }
    Ok(())
}
