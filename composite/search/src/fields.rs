//! The searchable fields of a tool, and their weights.

use serde_json::Value;

use crate::Tool;

/// Only this much of a longer field is indexed.
const MAX_FIELD_BYTES: usize = 8 * 1024;
const MAX_SCHEMA_DEPTH: usize = 4;

pub(crate) const NAME: usize = 0;
pub(crate) const COUNT: usize = 6;
/// The weight of each field, in the order of [`Fields::texts`].
pub(crate) const WEIGHTS: [f32; COUNT] = [3.0, 2.0, 0.7, 0.7, 0.4, 2.0];
/// The weight of the service's stated purpose, which applies equally to all its tools.
pub(crate) const PURPOSE_WEIGHT: f32 = 0.7;

pub(crate) struct Fields<'t> {
    /// The tool's name without the service prefix.
    pub(crate) name: &'t str,
    /// In order: the tool's name, its title and first sentence, the rest of its description, its
    /// parameter names, their descriptions and enum values, and its service's name.
    pub(crate) texts: [String; COUNT],
}

impl<'t> Fields<'t> {
    pub(crate) fn of(tool: &Tool<'t>) -> Self {
        let Tool { name, service, ref title, .. } = *tool;
        let description = tool.description.trim();
        let ends = ["\n\n", ". ", ".\n", "。"].into_iter().filter_map(|end| description.find(end));
        let (lead, rest) = description.split_at(ends.min().unwrap_or(description.len()));
        let (mut names, mut notes) = (Vec::new(), Vec::new());
        let schema = serde_json::from_str(tool.input_schema).unwrap_or_default();
        parameters(&schema, 0, &mut names, &mut notes);
        let (lead, names, notes) = (format!("{title} {lead}"), names.join(" "), notes.join(" "));
        Self { name, texts: [name, &lead, rest, &names, &notes, service].map(|it| cut(it).into()) }
    }
}

pub(crate) fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_FIELD_BYTES)]
}

fn parameters<'s>(
    schema: &'s Value,
    depth: usize,
    names: &mut Vec<&'s str>,
    notes: &mut Vec<&'s str>,
) {
    if depth > MAX_SCHEMA_DEPTH || !schema.is_object() {
        return;
    }
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let map = |key: &str| schema[key].as_object().into_iter().flatten();
    notes.extend(list("enum").chain([&schema["description"]]).filter_map(Value::as_str));
    names.extend(map("properties").map(|(name, _)| name.as_str()));
    let named = ["properties", "$defs", "definitions"].into_iter().flat_map(map).map(|(_, it)| it);
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(list);
    for part in named.chain(listed).chain([&schema["items"]]) {
        parameters(part, depth + 1, names, notes);
    }
}
