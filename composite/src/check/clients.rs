//! Finds features of tool schemas that known clients and model APIs reject.

use std::collections::BTreeMap;

use mcpweave_registry_core::{
    Definition,
    config::{Diagnostic, Severity},
};
use serde_json::Value;

/// Limits quoted names and schema text, which come from the server and may be of any length.
const QUOTED_CHARS: usize = 80;
const NAMED_TOOLS: usize = 3;

/// Returns a warning for each tool that a client rejects. Features that only some models or
/// versions reject occur in most real servers, so each of those gets a single note.
pub(super) fn findings(tools: &[Definition]) -> Vec<Diagnostic> {
    let (mut findings, mut doubts) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for tool in tools {
        let name = quoted(tool.key());
        let mut refusals = Vec::new();
        match tool.body().get("inputSchema").map(|schema| schema.to::<Value>()) {
            Some(Ok(schema)) => {
                refusals = certain_rejections(&schema);
                for doubt in possible_rejections(&schema) {
                    doubts.entry(doubt).or_default().push(name.clone());
                }
            }
            Some(Err(error)) => {
                refusals.push(format!("has a schema that parsers refuse ({error})"))
            }
            None => {}
        }
        findings.extend(refusals.iter().map(|why| Diagnostic::warning(format!("{name} {why}"))));
    }
    for (doubt, names) in doubts {
        let more = names.len().checked_sub(NAMED_TOOLS).filter(|&more| more > 0);
        let more = more.map_or(String::new(), |more| format!(" and {more} more"));
        let names = names[..names.len().min(NAMED_TOOLS)].join(", ");
        findings.push(Diagnostic::note(format!("{doubt}, as in {names}{more}")));
    }
    findings.sort_by_key(|finding| finding.severity == Severity::Note);
    findings
}

fn quoted(text: &str) -> String {
    format!("`{:.QUOTED_CHARS$}`", text.escape_debug().to_string())
}

fn compile_failure(schema: &Value) -> Option<String> {
    if !schema.is_object() {
        return None;
    }
    let error = jsonschema::validator_for(schema).err()?;
    Some(format!("that does not compile ({})", quoted(&error.to_string())))
}

fn certain_rejections(schema: &Value) -> Vec<String> {
    let mut reasons = Vec::new();
    if let Err(error) = jsonschema::draft202012::meta::validate(schema) {
        let place = quoted(error.instance_path().as_str());
        reasons.push(format!(
            "is not valid JSON Schema 2020-12 at {place}, which Claude Code refuses"
        ));
    } else if let Some(why) = compile_failure(schema) {
        reasons.push(format!("has an `inputSchema` {why}, so that arguments cannot be checked"));
    }
    if let Some(key) = ["anyOf", "oneOf", "allOf"].into_iter().find(|key| schema.get(key).is_some())
    {
        reasons.push(format!(
            "has `{key}` at the top of its schema, which Claude Code flattens or skips"
        ));
    }
    let is_legal = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let mut names = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
    if let Some(name) = names.find(|name| !is_legal(name)) {
        reasons.push(format!("has a parameter named {}, which Claude Code refuses", quoted(name)));
    }
    let lacks_items = |(_, it): &(_, &Value)| has_type(it, "array") && it.get("items").is_none();
    if let Some((path, _)) = subschemas(schema).into_iter().find(lacks_items) {
        let place = quoted(&path);
        reasons.push(format!(
            "has an array without `items` at {place}, which VS Code and OpenAI refuse"
        ));
    }
    reasons
}

fn possible_rejections(schema: &Value) -> Vec<&'static str> {
    let subschemas = subschemas(schema);
    let any_has = |keys: &[&str]| {
        subschemas.iter().any(|(_, it)| keys.iter().any(|key| it.get(key).is_some()))
    };
    let doubts = [
        (schema.get("properties").is_none(), "OpenAI may refuse a schema without `properties`"),
        (any_has(&["$ref", "if"]), "Gemini models may refuse `$ref` and `if`"),
        (
            any_has(&["const", "exclusiveMinimum"]),
            "Gemini models may refuse `const` and `exclusiveMinimum`",
        ),
        (
            subschemas.iter().any(|(_, it)| it["type"].is_array()),
            "Gemini models may refuse a list of types",
        ),
    ];
    doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, doubt)| doubt).collect()
}

fn has_type(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind
        || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
}

/// Returns a schema and its subschemas with their paths. Property names are not read as keywords.
fn subschemas(schema: &Value) -> Vec<(String, &Value)> {
    let (mut found, mut next) = (vec![(String::new(), schema)], 0);
    while let Some((path, schema)) = found.get(next).cloned() {
        next += 1;
        for (key, value) in schema.as_object().into_iter().flatten() {
            let at = |step: &str| format!("{path:.QUOTED_CHARS$}/{key}{step}");
            match (key.as_str(), value) {
                (
                    "properties" | "patternProperties" | "$defs" | "definitions",
                    Value::Object(named),
                ) => {
                    found.extend(named.iter().map(|(name, it)| (at(&format!("/{name}")), it)));
                }
                ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                    found.extend(listed.iter().zip(0..).map(|(it, n)| (at(&format!("/{n}")), it)));
                }
                ("items" | "additionalProperties", _) => found.push((at(""), value)),
                _ => {}
            }
        }
    }
    found
}
