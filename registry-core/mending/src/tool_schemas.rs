//! Repairs the top level of a tool's input and output schemas, which clients check in a list.

use mcpweave_json::{Json, Object};
use serde_json::{Value, json};

use crate::{output_schema, references};

const INPUT: &str = "inputSchema";
const OUTPUT: &str = "outputSchema";

/// Repairs the schemas, and returns whether the tool is usable. If not, the last problem says why.
pub(crate) fn mend(tool: &mut Object, problems: &mut Vec<String>) -> bool {
    if let Some(schema) = tool.get(OUTPUT).cloned() {
        match output(&schema, problems) {
            Ok(mended) => replace(tool, OUTPUT, mended),
            Err(problem) => {
                problems.push(format!("dropped its `{OUTPUT}`, {problem}"));
                tool.remove(OUTPUT);
            }
        }
    }
    let given = tool.get(INPUT).filter(|it| it.is_object()).cloned();
    match top_level(&given.unwrap_or_else(|| json!({}).into()), problems) {
        Ok(schema) => replace(tool, INPUT, references::without_dangling(schema, problems)),
        Err(problem) => {
            problems.push(format!("it has an `{INPUT}` {problem}"));
            return false;
        }
    }
    true
}

fn replace(object: &mut Object, key: &str, value: Json) {
    if object.get(key) != Some(&value) {
        object.set(key, value);
    }
}

fn output(schema: &Json, problems: &mut Vec<String>) -> Result<Json, String> {
    // A modern client accepts a schema of any type, and a legacy client is not shown such a schema.
    let kind = schema.to_object().and_then(|mut it| it.remove("type"));
    let schema = match kind.is_some_and(|kind| kind.text() == r#""object""#) {
        true => top_level(schema, problems)?,
        false => schema.clone(),
    };
    let tree: Value = schema.to().map_err(|error| format!("which cannot be read ({error})"))?;
    output_schema::check(&tree).map(|()| schema)
}

/// Repairs a schema's top level. An error is a clause that follows the schema's name in a message.
fn top_level(schema: &Json, problems: &mut Vec<String>) -> Result<Json, String> {
    let given = schema.to_object().unwrap_or_default();
    let mut mended = given.clone();
    if !given.get("type").is_none_or(allows_objects) {
        return Err("whose `type` is not `object`".into());
    }
    replace(&mut mended, "type", Json::string("object"));
    mended.retain(|key, value| match key {
        "$schema" => value.text().starts_with('"'),
        "properties" | "required" => !value.is_null(),
        _ => true,
    });
    if let Some(given) = mended.get("properties") {
        let properties = properties(given).ok_or("whose `properties` are not schemas by name")?;
        replace(&mut mended, "properties", properties);
    }
    if let Some(given) = mended.get("required").cloned() {
        let items = given.to_items().unwrap_or_else(|| vec![given.clone()]);
        let names: Vec<_> = items.iter().filter(|it| it.as_str().is_some()).cloned().collect();
        if names != items {
            problems.push("dropped what is not a name from `required`".into());
        }
        if names != items || !given.text().starts_with('[') {
            mended.set("required", names.into_iter().collect());
        }
    }
    Ok(if mended == given { schema.clone() } else { Json::from(&mended) })
}

fn allows_objects(kind: &Json) -> bool {
    let is_object = |name: &Json| name.as_str().is_some_and(|it| it.eq_ignore_ascii_case("object"));
    kind.is_null() || is_object(kind) || kind.to_items().is_some_and(|it| it.iter().any(is_object))
}

fn properties(given: &Json) -> Option<Json> {
    // PHP and Lua write an empty map as a list.
    let is_empty_list = |it: &Json| it.to_items().is_some_and(|items| items.is_empty());
    if is_empty_list(given) {
        return Some(json!({}).into());
    }
    let members = given.to_object()?;
    if members.iter().all(|(_, schema)| schema.is_object()) {
        return Some(given.clone());
    }
    let member = |(name, schema): (&str, &Json)| {
        let schema = match (schema.text(), schema.as_str()) {
            _ if schema.is_object() => schema.clone(),
            ("false", _) => json!({"not": {}}).into(),
            (_, Some(kind)) if output_schema::TYPES.contains(&&*kind) => {
                json!({"type": kind}).into()
            }
            ("true" | "null", _) => json!({}).into(),
            _ => is_empty_list(schema).then(|| json!({}).into())?,
        };
        Some(format!(r#""{name}":{schema}"#))
    };
    let members: Vec<_> = members.iter().map(member).collect::<Option<_>>()?;
    Json::parse(format!("{{{}}}", members.join(","))).ok()
}
