//! Converts the keywords of a schema that hold no further schema. A keyword with an invalid value
//! is left out, since one would make a client refuse every tool.

use std::collections::HashSet;

use mcpweave_registry_core::{Json, Object};
use serde_json::json;

use crate::spec::{Node, members};

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const COUNTS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
/// A longer example or pattern costs a model more than it helps.
const MAX_HINT_BYTES: usize = 200;

pub(super) fn plain(node: &Node) -> Object {
    let mut schema = Object::new();
    add_type(node, &mut schema);
    let description = node.text("description").or(node.text("title"));
    let texts = [description.map(|it| it.trim().to_owned()), discriminator(node)];
    let description = texts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    if !description.is_empty() {
        schema.set("description", Json::string(&description));
    }
    add_values(node, &mut schema);
    add_bounds(node, &mut schema);
    for key in ["uniqueItems", "deprecated"] {
        if node.flag(key) == Some(true) {
            schema.set(key, json!(true).into());
        }
    }
    let unicode = regress::Flags { unicode: true, no_opt: true, ..Default::default() };
    let is_usable =
        |it: &str| it.len() <= MAX_HINT_BYTES && regress::Regex::with_flags(it, unicode).is_ok();
    if let Some(pattern) = node.text("pattern").filter(|pattern| is_usable(pattern)) {
        schema.set("pattern", Json::string(&pattern));
    }
    schema
}

/// Puts a `discriminator` into words, since JSON Schema has none, and a model has to set it.
fn discriminator(node: &Node) -> Option<String> {
    let discriminator = node.child("discriminator");
    let (property, mapping) = (discriminator.text("propertyName")?, discriminator.child("mapping"));
    let last_word = |reference: &str| reference.rsplit('/').next().unwrap_or_default().to_owned();
    let mapped = members(&mapping.members)
        .map(|(value, it)| format!("`{value}` for {}", last_word(&it.as_text())));
    let choices = [node.items("oneOf"), node.items("anyOf")].concat();
    let named = choices
        .iter()
        .filter_map(|it| Some(format!("`{}`", last_word(&node.beside(it).text("$ref")?))));
    let values: Vec<_> =
        if mapping.members.is_empty() { named.collect() } else { mapped.collect() };
    (!values.is_empty())
        .then(|| format!("`{property}` says which kind it is: {:.1000}.", values.join(", ")))
}

fn add_type(node: &Node, schema: &mut Object) {
    let mut types = node.text("type").map_or_else(|| node.texts("type"), |one| vec![one.into()]);
    types.iter_mut().for_each(|name| name.make_ascii_lowercase());
    let types: Vec<_> =
        TYPES.into_iter().filter(|it| types.iter().any(|name| name == it)).collect();
    match types[..] {
        _ if node.is_file() && !types.contains(&"array") => {
            schema.set("type", Json::string("string"));
            schema.set("contentEncoding", Json::string("base64"));
            return;
        }
        [] => {}
        [one] => schema.set("type", Json::string(one)),
        _ => schema.set("type", json!(types).into()),
    }
    for key in ["format", "contentEncoding"] {
        node.text(key).into_iter().for_each(|text| schema.set(key, Json::string(&text)));
    }
}

fn add_values(node: &Node, schema: &mut Object) {
    // In YAML, a string such as `1.10` is often left without its quotes.
    let is_text = schema.get_str("type").as_deref() == Some("string");
    let typed = |value: &Json| match value.text() {
        text if is_text && !text.starts_with(['"', '{', '[', 'n']) => Json::string(text),
        text => Json::parse(mcpweave_forge_common::minified(text)).unwrap_or(value.clone()),
    };
    let mut seen = HashSet::new();
    let values = node
        .items("enum")
        .iter()
        .map(typed)
        .filter(|it| seen.insert(it.clone()))
        .collect::<Vec<_>>();
    if !values.is_empty() {
        schema.set("enum", values.into_iter().collect());
    }
    for key in ["const", "default"] {
        node.get(key).into_iter().for_each(|value| schema.set(key, typed(value)));
    }
    let example = node.get("example").cloned().or_else(|| node.get("examples")?.items()?.next());
    let example = example.as_ref().filter(|_| schema.get("enum").is_none()).map(typed);
    if let Some(example) = example.filter(|example| example.text().len() <= MAX_HINT_BYTES) {
        schema.set("examples", [example].into_iter().collect());
    }
}

fn add_bounds(node: &Node, schema: &mut Object) {
    let number = |key| node.get(key).filter(|it| it.to::<f64>().is_ok()).cloned();
    for (inclusive, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")]
    {
        // Before OpenAPI 3.1, the exclusive keyword is a flag on the other one.
        let key = if node.flag(exclusive) == Some(true) { exclusive } else { inclusive };
        number(inclusive).into_iter().for_each(|bound| schema.set(key, bound));
        number(exclusive).into_iter().for_each(|bound| schema.set(exclusive, bound));
    }
    if let Some(step) = number("multipleOf").filter(|it| it.to().is_ok_and(|it: f64| it > 0.0)) {
        schema.set("multipleOf", step);
    }
    for key in COUNTS {
        let count = node.get(key).and_then(|count| count.to::<u64>().ok());
        count.into_iter().for_each(|count| schema.set(key, count.into()));
    }
}

/// Whether the `type` of a converted schema lists `name`.
pub(super) fn allows(schema: &Object, name: &str) -> bool {
    schema.get("type").is_some_and(|types| types.text().contains(name))
}

/// Returns `schema` so that it accepts null too, which is what `nullable` means.
pub(super) fn or_null(mut schema: Object) -> Object {
    let null = || Json::from(json!(null));
    if ["$ref", "allOf", "anyOf", "const"].iter().any(|key| schema.get(key).is_some()) {
        let description = schema.remove("description");
        let choices = [Json::from(&schema), json!({"type": "null"}).into()];
        schema = Object::new().with("anyOf", choices.into_iter().collect());
        description.into_iter().for_each(|text| schema.set("description", text));
        return schema;
    }
    if let Some(types) = schema.get("type").filter(|_| !allows(&schema, "null")) {
        let types = types.to_items().unwrap_or(vec![types.clone()]);
        schema.set("type", types.into_iter().chain([Json::string("null")]).collect());
    }
    if let Some(values) =
        schema.get("enum").and_then(Json::to_items).filter(|it| !it.contains(&null()))
    {
        schema.set("enum", values.into_iter().chain([null()]).collect());
    }
    schema
}
