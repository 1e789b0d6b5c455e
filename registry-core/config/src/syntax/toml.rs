//! Parses TOML into a tree.

use toml::{
    Spanned,
    de::{DeTable, DeValue, Error},
};

use super::{Kind, MAX_DEPTH, Node, too_deep};
use crate::problem::{Problem, quoted};

pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let table = DeTable::parse(text).map_err(|error| explain(&error, text))?;
    convert(&Spanned::new(0..0, DeValue::Table(table.into_inner())), text, 0)
}

fn convert(value: &Spanned<DeValue<'_>>, text: &str, depth: usize) -> Result<Node, Problem> {
    let offset = Some(value.span().start);
    let typed = || text.get(value.span()).unwrap_or_default();
    let child = |value| convert(value, text, depth + 1);
    let kind = match value.get_ref() {
        DeValue::String(text) => Kind::Text(text.to_string()),
        DeValue::Boolean(flag) => Kind::Bool(*flag),
        DeValue::Integer(_) | DeValue::Float(_) => Kind::Number(typed().replace('_', "")),
        DeValue::Datetime(_) => Kind::Text(typed().to_owned()),
        _ if depth == MAX_DEPTH => return Err(too_deep(offset)),
        DeValue::Array(items) => Kind::List(items.iter().map(child).collect::<Result<_, _>>()?),
        DeValue::Table(table) => {
            let members = table.iter().map(|(key, value)| {
                let offset = Some(key.span().start);
                Ok((key.get_ref().to_string(), Node { offset, ..child(value)? }))
            });
            Kind::Map(members.collect::<Result<_, Problem>>()?)
        }
    };
    Ok(Node { offset, kind })
}

/// The error's own `Display` quotes the line, which may hold a secret.
fn explain(error: &Error, text: &str) -> Problem {
    let (offset, cause) = (error.span().map(|span| span.start), error.message());
    if cause.contains("recurs") {
        return too_deep(offset);
    }
    if cause.starts_with("duplicate key")
        && let Some(key) = error.span().and_then(|span| text.get(span))
    {
        return Problem::error(offset, format!("{} is given twice", quoted(key))).fix("keep one");
    }
    if cause.contains("escape") || cause.contains("unicode") {
        return Problem::error(offset, "invalid TOML: a backslash starts no known escape")
            .fix("put a Windows path in single quotes");
    }
    Problem::error(offset, format!("invalid TOML: {}", cause.replace('\n', ", ")))
}
