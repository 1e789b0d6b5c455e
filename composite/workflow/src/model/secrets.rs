//! Finds and masks literal credentials in a tool's arguments.

use mcpweave_registry_core::{
    Json,
    config::{self, Redactor, Secret},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::ROOTS;

/// Returns `value` with each string that looks like a credential masked. References are kept.
pub fn masked(value: &Value) -> Value {
    masked_under_key("", value)
}

pub fn has_secret(value: &Value) -> bool {
    masked(value) != *value
}

/// Returns a digest that detects changes to `value` without revealing it.
pub fn digest(value: &Value) -> String {
    hex::encode(Sha256::digest(value.to_string()))
}

/// Checks whether `value` contains the mask. A longer run of asterisks is ordinary text.
pub fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.split(|c| c != '*').any(|stars| stars == Secret::MASK),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(members) => members.values().any(has_mask),
        _ => false,
    }
}

/// Returns `text` with each credential from `arguments` masked.
pub fn scrubbed(text: &str, arguments: &Json) -> String {
    redactor(arguments).text(text).into_owned()
}

/// Returns a redactor that masks the credentials in `arguments`.
pub fn redactor(arguments: &Json) -> Redactor {
    const LARGEST: usize = 1 << 20;
    let arguments =
        Some(arguments).filter(|it| it.text().len() <= LARGEST).and_then(|it| it.to().ok());
    let mut redactor = Redactor::default();
    within(&arguments.unwrap_or_default()).for_each(|secret| redactor.add(secret.expose()));
    redactor
}

/// Returns the literal credentials in `value`.
pub fn within(value: &Value) -> impl Iterator<Item = Secret> + use<> {
    let shown = masked(value);
    let (mut pairs, mut found) = (vec![(value, &shown)], Vec::new());
    while let Some(pair) = pairs.pop() {
        match pair {
            (Value::Object(plain), Value::Object(shown)) => {
                pairs.extend(plain.values().zip(shown.values()))
            }
            (Value::Array(plain), Value::Array(shown)) => pairs.extend(plain.iter().zip(shown)),
            (Value::String(plain), shown) if shown == Secret::MASK => found.push(plain.into()),
            (Value::String(plain), shown) if shown != plain => {
                found.extend(config::credentials_in(plain.as_str().into()));
            }
            _ => {}
        }
    }
    found.into_iter()
}

/// Returns `secret` as it appears inside a JSON string.
pub fn escaped(secret: &str) -> String {
    let quoted = Json::string(secret);
    quoted.text()[1..quoted.text().len() - 1].to_owned()
}

fn masked_under_key(name: &str, value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            members.iter().map(|(name, value)| (name, masked_under_key(name, value))).collect()
        }
        Value::Array(items) => items.iter().map(|item| masked_under_key(name, item)).collect(),
        Value::String(text) if !is_reference(text) => {
            // In arguments, a plain `key` is far more often a map or table key than a credential.
            let name = if matches!(name, "key" | "keys") { "" } else { name };
            let probe = as_in_a_config(text);
            let shown = config::masked(json!({name: probe}))[name].take();
            if shown == probe { value.clone() } else { shown }
        }
        other => other.clone(),
    }
}

fn is_reference(text: &str) -> bool {
    let word = text.strip_prefix('$').and_then(|rest| rest.split(['.', '[', '?']).next());
    word.is_some_and(|word| ROOTS.contains(&word) || matches!(word, "prev" | "step"))
}

/// Adapts `text` for the config masking, which skips variables: `${params.a}` becomes a variable,
/// and `$word` stops being one.
fn as_in_a_config(text: &str) -> String {
    let mut parts = text.split("${");
    let mut probe = parts.next().unwrap_or_default().replace('$', "＄");
    for part in parts {
        match part.split_once('}') {
            Some((_, after)) => probe.extend(["${VALUE}", after]),
            None => probe.extend(["${", part]),
        }
    }
    probe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_beside_references_and_references_are_not() {
        for (name, text, is_secret) in [
            ("url", "https://x.example/s?api_key=hush1234567&q=${params.q}", true),
            ("password", "$$hush", true),
            ("password", "$hush", true),
            ("password", "hush-${params.n}", true),
            ("Authorization", "Bearer ${env.TOKEN}", false),
            ("token", "$steps.login.result.token", false),
            ("url", "https://x.example/s?api_key=${env.KEY}", false),
            ("text", "$5 for ${params.what}", false),
        ] {
            let value = json!({name: text});
            assert_eq!(has_secret(&value), is_secret, "{text}");
            assert!(!masked(&value).to_string().contains("hush"), "{text}");
        }
    }
}
