//! Checks an argument's type, and takes its value apart without parsing its numbers.

use mcpweave_registry_core::{Json, Object};

use super::{MAX_DEPTH, MAX_VALUES};
use crate::spec::members;

/// The type that a schema states at its top level. All finer rules are the API's to enforce, since
/// specs are often out of date.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Any,
    Text,
    Integer,
    Number,
    Boolean,
    List,
    Object,
}

impl Kind {
    pub(crate) fn of(schema: &Object) -> Self {
        let Some(stated) = schema.get("type") else {
            return if schema.get("properties").is_some() { Self::Object } else { Self::Any };
        };
        let mut types = stated.to_items().unwrap_or_else(|| vec![stated.clone()]);
        types.retain(|name| name.as_text() != "null");
        let [only] = &types[..] else { return Self::Any };
        match &*only.as_text() {
            "string" => Self::Text,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            "array" => Self::List,
            _ => Self::Object,
        }
    }

    /// Checks the value of a parameter. A number may be given as text, which is the only way for a
    /// JavaScript client to keep the digits of a long one.
    pub(super) fn check(self, value: &Json) -> Result<Json, String> {
        let text = value.as_text();
        let whole = text.strip_suffix(".0").unwrap_or(&text);
        let digits = whole.strip_prefix('-').unwrap_or(whole);
        let wanted = match self {
            Self::Text if value.text().starts_with(['[', '{']) => "text",
            Self::Integer if digits.is_empty() || !digits.bytes().all(|it| it.is_ascii_digit()) => {
                "an integer"
            }
            Self::Integer => return Ok(Json::parse(whole).unwrap_or_else(|_| value.clone())),
            Self::Number if !text.parse::<f64>().is_ok_and(f64::is_finite) => "a number",
            Self::Boolean if text != "true" && text != "false" => "true or false",
            Self::List if value.is_object() => "a list",
            Self::List if value.items().is_none() => {
                return Ok([value.clone()].into_iter().collect());
            }
            Self::Object if !value.is_object() => "an object",
            _ => return Ok(value.clone()),
        };
        Err(format!("must be {wanted}"))
    }
}

/// A value as the styles of parameters see it. Anything nested deeper is JSON text.
pub(super) enum Flat {
    One(String),
    List(Vec<String>),
    Map(Vec<(String, String)>),
}

impl Flat {
    pub(super) fn of(value: &Json) -> Result<Self, String> {
        if let Some(items) = value.items() {
            return items.map(|item| text_of(&item)).collect::<Result<_, _>>().map(Self::List);
        } else if !value.is_object() {
            return text_of(value).map(Self::One);
        }
        let object = value.to_object().unwrap_or_default();
        let set = members(&object).filter(|(_, member)| !member.is_null());
        set.map(|(key, it)| Ok((key.into(), text_of(it)?))).collect::<Result<_, _>>().map(Self::Map)
    }
}

/// Refuses a parameter or a form with more values than a request should have.
pub(super) fn check_count(value: &Json) -> Result<(), String> {
    let (mut pending, mut count) = (vec![(value.clone(), 0)], 0);
    // A value and its comma take two bytes, so only a long text can have too many.
    while let Some((value, depth)) = pending.pop().filter(|_| value.text().len() > 2 * MAX_VALUES) {
        let members =
            value.to_object().map(|it| it.iter().map(|(_, it)| it.clone()).collect::<Vec<_>>());
        for part in value.items().into_iter().flatten().chain(members.into_iter().flatten()) {
            count += 1;
            if count > MAX_VALUES {
                return Err("has more than 100,000 values".into());
            }
            pending.extend(
                (depth < MAX_DEPTH && part.text().starts_with(['[', '{']))
                    .then_some((part, depth + 1)),
            );
        }
    }
    Ok(())
}

/// Returns the content of a string, and the JSON of anything else.
pub(super) fn text_of(value: &Json) -> Result<String, String> {
    match value.text() {
        "null" => Err("cannot hold null".into()),
        json if json.starts_with('"') => Ok(value.as_str().ok_or("is not valid Unicode")?.into()),
        json => Ok(mcpweave_forge_common::minified(json)),
    }
}
