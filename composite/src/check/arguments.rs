//! Checks a step's arguments against its tool's schema, as far as they are known before a run.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use mcpweave_registry_core::{
    Definition,
    config::{Diagnostic, closest},
};
use mcpweave_workflow::model::Template;
use serde_json::{Map, Value};

const MAX_FINDINGS: usize = 10;

/// An argument value that is known only at run time.
struct Placeholder {
    pointer: String,
    is_text: bool,
}

/// Returns the problems with `arguments`. `fixed` holds the arguments that the composite sets.
pub(super) fn findings(
    arguments: &Template,
    tool: &Definition,
    fixed: &Map<String, Value>,
) -> Vec<Diagnostic> {
    let schema: Value =
        tool.body().get("inputSchema").and_then(|it| it.to().ok()).unwrap_or_default();
    let mut placeholders = Vec::new();
    let Value::Object(mut given) = with_placeholders(arguments, String::new(), &mut placeholders)
    else {
        return Vec::new();
    };
    let (name, properties) =
        (tool.key(), schema["properties"].as_object().cloned().unwrap_or_default());
    given.retain(|key, _| !fixed.contains_key(key));
    given.extend(fixed.clone().into_iter().filter(|(key, _)| properties.contains_key(key)));

    let (mut findings, is_closed) = (Vec::new(), schema["additionalProperties"] == false);
    let takes_others = schema.get("additionalProperties").is_some() && !is_closed
        || schema.get("patternProperties").is_some();
    let unknown: Vec<_> = given
        .keys()
        .filter(|key| !takes_others && !properties.contains_key(*key))
        .cloned()
        .collect();
    for key in unknown {
        let problem = Diagnostic::error(format!("`{name}` has no argument `{key}`"));
        let value = given.remove(&key).unwrap_or_default();
        let unused = properties.keys().filter(|it| !given.contains_key(*it));
        match closest(&key, unused.map(String::as_str).collect::<Vec<_>>()) {
            Some(meant) => {
                findings.push(problem.with_fix(format!("did you mean `{meant}`?")));
                // Report the typo once, and not also as a missing argument.
                placeholders.push(Placeholder { pointer: format!("/{meant}"), is_text: false });
                given.insert(meant.to_owned(), value);
            }
            None if is_closed => findings.push(problem.with_fix("remove it")),
            None if properties.is_empty() => drop(given.insert(key, value)),
            None => findings.push(Diagnostic::warning(problem.message).with_fix("remove it")),
        }
    }
    // An invalid schema is reported against its server instead.
    let Ok(validator) = jsonschema::validator_for(&schema) else { return findings };
    let given = Value::from(given);
    for error in validator
        .iter_errors(&given)
        .filter(|error| is_certain(error, &placeholders))
        .take(MAX_FINDINGS)
    {
        let path = error.instance_path().as_str().replace('/', ".");
        // Leave out the value, which may be a credential.
        let problem = Diagnostic::error(format!("for `{name}`, args{path}: {}", error.masked()));
        findings.push(match error.kind() {
            Kind::Required { .. } => problem.with_fix("add it to the step's arguments"),
            _ => problem,
        });
    }
    findings
}

/// Checks whether `error` occurs no matter which values replace the placeholders.
fn is_certain(error: &ValidationError<'_>, placeholders: &[Placeholder]) -> bool {
    let at = error.instance_path().as_str();
    let is_type = matches!(error.kind(), Kind::Type { .. });
    let is_about_keys =
        matches!(error.kind(), Kind::Required { .. } | Kind::AdditionalProperties { .. });
    let is_conditional =
        ["/then/", "/else/"].iter().any(|it| error.schema_path().as_str().contains(it));
    placeholders.iter().all(|placeholder| match placeholder.pointer.strip_prefix(at) {
        _ if is_conditional => false,
        Some("") => placeholder.is_text && is_type,
        Some(below) if below.starts_with('/') => is_type || is_about_keys,
        _ => !at.strip_prefix(&placeholder.pointer).is_some_and(|below| below.starts_with('/')),
    })
}

/// Returns the arguments with a placeholder for each value that is known only at run time.
fn with_placeholders(
    template: &Template,
    pointer: String,
    placeholders: &mut Vec<Placeholder>,
) -> Value {
    match template {
        Template::Literal(json) => json.to().unwrap_or_default(),
        Template::Reference(_) | Template::Text(_) => {
            let is_text = matches!(template, Template::Text(_));
            placeholders.push(Placeholder { pointer, is_text });
            if is_text { "".into() } else { Value::Null }
        }
        Template::List(items) => items
            .iter()
            .zip(0..)
            .map(|(it, n)| with_placeholders(it, format!("{pointer}/{n}"), placeholders))
            .collect(),
        Template::Map(members) => {
            let member = |(key, value): &(mcpweave_registry_core::Json, _)| {
                let key = key.as_str().unwrap_or_default().into_owned();
                let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                (key, with_placeholders(value, pointer, placeholders))
            };
            members.iter().map(member).collect()
        }
    }
}
