//! Makes the fields of a form from a tool's input schema.

use maud::{Markup, html};
use serde_json::Value;

use crate::html::Field;

/// A reference may lead back to itself.
const MAX_HOPS: usize = 8;

/// Returns a field for each property. One that is left empty is not sent, so the server's default applies.
pub(super) fn fields(root: &Value) -> Markup {
    let schema = simplified(root, root);
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
    };
    html! {
        @for (index, (name, property)) in schema["properties"].as_object().into_iter().flatten().enumerate() {
            (field(&format!("argument-{index}"), name, property, simplified(property, root), is_required(name)))
        }
    }
}

/// Follows references, and looks through the wrappers that only make a value optional.
fn simplified<'a>(mut schema: &'a Value, root: &'a Value) -> &'a Value {
    for _ in 0..MAX_HOPS {
        let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
        let options =
            ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
        match (target, &Vec::from_iter(options.filter(|it| it["type"] != "null"))[..]) {
            (Some(inner), _) => schema = inner,
            (None, &[inner]) if schema.get("properties").is_none() => schema = inner,
            _ => break,
        }
    }
    schema
}

fn field(id: &str, name: &str, written: &Value, schema: &Value, is_required: bool) -> Markup {
    let keyword = |key| written.get(key).or(schema.get(key));
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let types: Vec<_> = types.iter().filter_map(Value::as_str).filter(|it| *it != "null").collect();
    let label_of = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let values = match (schema["enum"].as_array(), &types[..]) {
        (Some(values), _) => values.clone(),
        (None, ["boolean"]) => vec![true.into(), false.into()],
        _ => Vec::new(),
    };
    let default = keyword("default").map(label_of);
    let unset = default.as_ref().map_or("Not set".into(), |it| format!("Default ({it})"));
    let mut choices: Vec<_> = values.iter().map(|it| (it.to_string(), label_of(it))).collect();
    let (kind, rows, example) = match types[..] {
        _ if !choices.is_empty() => {
            choices.insert(0, (String::new(), unset));
            (Some("json"), 0, "")
        }
        ["string"] => (None, 1, ""),
        ["integer" | "number"] => (Some("number"), 0, ""),
        ["array"] => (Some("json"), 2, "A JSON list, such as [\"a\", \"b\"]"),
        ["object"] => (Some("json"), 2, "A JSON object, such as {\"key\": 1}"),
        _ => (Some("json"), 2, "Any JSON, with text in \"quotes\""),
    };
    html! {
        (Field {
            id,
            group: Some("arguments"),
            hint: keyword("description").and_then(Value::as_str).unwrap_or_default(),
            placeholder: default.as_deref().unwrap_or(example),
            choices: &choices,
            is_required,
            kind,
            rows,
            ..Field::new(name, name)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_optional_reference_to_an_enum_is_a_menu() {
        let schema = json!({
            "properties": {"unit": {"anyOf": [{"$ref": "#/$defs/Unit"}, {"type": "null"}]}},
            "$defs": {"Unit": {"enum": ["<c>", 1]}},
        });

        let form = fields(&schema).0;

        assert!(form.contains(r#"<option value="&quot;&lt;c&gt;&quot;">&lt;c&gt;</option><option value="1">1</option>"#), "{form}");
    }

    #[test]
    fn a_schema_that_cannot_be_simplified_takes_json() {
        let schema = json!({"properties": {"a": {"$ref": "#/properties/a"}, "b": true, "c": {"type": ["string", "integer"]}}});

        assert_eq!(fields(&schema).0.matches(r#"data-kind="json""#).count(), 3);
    }
}
