use serde_json::{Value, json};

use crate::Parsed;

impl Parsed {
    /// Turns the schema `derived` for a type into the JSON Schema of the documents that
    /// [`decode`](Self::decode) accepts without a warning, which excludes unknown keys.
    pub fn json_schema(title: &str, mut derived: Value) -> Value {
        close(&mut derived);
        derived.as_object_mut().map(|it| it.insert("title".into(), title.into()));
        derived
    }
}

fn close(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| !(key == "format" || key == "default" && value.is_null()));
    schema.get_mut("items").into_iter().for_each(close);
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    properties.values_mut().for_each(close);
    schema.entry("additionalProperties").or_insert(false.into());
    schema.insert("patternProperties".into(), json!({"^(x-|\\$schema$)": true}));
}
