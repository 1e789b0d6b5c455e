//! Builds a tool's `inputSchema`, in the forms that most clients accept.
//!
//! A nullable input is only marked optional, since some clients reject a list of types. An input
//! object is inlined, unless it is recursive.

use apollo_compiler::{
    Name,
    ast::{self, Type},
    collections::IndexMap,
    schema::InputObjectType,
};
use serde_json::{Map, Value, json};

use super::{Input, InputTypes, JsonType, types::Named};

type Schema = Map<String, Value>;

/// Types that share parts can double in size at each level. Past these limits, all input objects go
/// into `$defs`.
const MAX_INLINE_FIELDS: usize = 1_000;
const MAX_INLINE_DEPTH: usize = 12;

/// Custom scalars that are strings wherever they appear. This is a hint, and is not enforced.
const STRING_SCALARS: &[(&str, &str)] = &[
    ("Date", "date"),
    ("DateTime", "date-time"),
    ("URI", "uri"),
    ("URL", "uri"),
    ("UUID", "uuid"),
];

pub(super) fn of(inputs: &[Input], types: &InputTypes) -> Value {
    let inline = Writer::new(types, true).root(inputs);
    inline.or_else(|| Writer::new(types, false).root(inputs)).unwrap_or_default()
}

struct Writer<'a> {
    types: &'a InputTypes,
    inline: bool,
    inlined_fields: usize,
    depth: usize,
    referenced: IndexMap<&'a Name, &'a InputObjectType>,
}

/// Each method returns `None` once too much has been inlined.
impl<'a> Writer<'a> {
    fn new(types: &'a InputTypes, inline: bool) -> Self {
        Self { types, inline, inlined_fields: 0, depth: 0, referenced: IndexMap::default() }
    }

    fn root(mut self, inputs: &[Input]) -> Option<Value> {
        let mut properties = Map::new();
        for input in inputs {
            let schema = match (&input.ty, input.served_as) {
                (Some(ty), None) => self.ty(ty)?,
                (_, json_type) => json_type.map(JsonType::schema).unwrap_or_default(),
            };
            let schema = annotated(schema, input.description.as_deref(), input.default.as_deref());
            properties.insert(input.name.clone(), schema);
        }
        let required = inputs.iter().filter(|input| input.required).map(|input| &*input.name);
        let mut root = object(properties, required.collect());
        root.insert("additionalProperties".into(), false.into());

        let mut definitions = Map::new();
        while let Some((name, &input)) = self.referenced.get_index(definitions.len()) {
            definitions.insert(name.to_string(), self.input_object(input)?.into());
        }
        if !definitions.is_empty() {
            root.insert("$defs".into(), definitions.into());
        }
        Some(root.into())
    }

    fn ty(&mut self, ty: &Type) -> Option<Schema> {
        let name = ty.inner_named_type();
        let mut schema = self.types.json_type(ty).map(JsonType::schema).unwrap_or_default();
        let mut description = self.types.description(name).unwrap_or_default().to_owned();
        match self.types.named(name) {
            _ if ty.is_list() => {
                schema.insert("items".into(), self.ty(ty.item_type())?.into());
                return Some(schema);
            }
            Named::Object(input) if self.inline && !self.types.is_recursive(name) => {
                (self.depth, self.inlined_fields) =
                    (self.depth + 1, self.inlined_fields + input.fields.len());
                if self.depth > MAX_INLINE_DEPTH || self.inlined_fields > MAX_INLINE_FIELDS {
                    return None;
                }
                let written = self.input_object(input);
                self.depth -= 1;
                return written;
            }
            Named::Object(input) => {
                self.referenced.insert(&input.name, input);
                return Some(Map::from_iter([("$ref".into(), format!("#/$defs/{name}").into())]));
            }
            Named::Enum(choice) => {
                schema.insert("enum".into(), choice.values.keys().map(Name::as_str).collect());
                for (name, value) in &choice.values {
                    description.extend(
                        value.description.iter().map(|it| format!("\n{name}: {}", it.trim())),
                    );
                }
            }
            Named::Configured(configured) => schema.extend(configured.clone()),
            Named::Unknown => match STRING_SCALARS.iter().find(|(known, _)| name == known) {
                Some((_, format)) => {
                    schema = JsonType::String.schema();
                    schema.insert("format".into(), (*format).into());
                }
                None if description.is_empty() => description = format!("A GraphQL `{name}`."),
                None => {}
            },
            Named::Int | Named::Id | Named::Plain(_) => {}
        }
        if !description.trim().is_empty() {
            schema.entry("description").or_insert(description.trim().into());
        }
        Some(schema)
    }

    fn input_object(&mut self, input: &InputObjectType) -> Option<Schema> {
        let mut properties = Map::new();
        for (name, field) in &input.fields {
            let (description, default) =
                (field.description.as_deref(), field.default_value.as_deref());
            properties
                .insert(name.to_string(), annotated(self.ty(&field.ty)?, description, default));
        }
        let required = input.fields.values().filter(|field| field.is_required());
        let mut schema = object(properties, required.map(|field| field.name.as_str()).collect());
        schema.insert("additionalProperties".into(), false.into());
        if input.directives.has("oneOf") {
            schema.extend(["minProperties", "maxProperties"].map(|key| (key.into(), 1.into())));
        }
        schema.extend(input.description.iter().map(|it| ("description".into(), it.trim().into())));
        Some(schema)
    }
}

fn object(properties: Schema, required: Vec<&str>) -> Schema {
    let mut schema = Map::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
    ]);
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

/// Adds a value's description and default to its schema. The type's own description is appended
/// only if it explains the allowed values.
fn annotated(mut schema: Schema, description: Option<&str>, default: Option<&ast::Value>) -> Value {
    if let Some(description) = description.map(str::trim).filter(|text| !text.is_empty()) {
        let explains_values = schema.contains_key("enum") || !schema.contains_key("type");
        let whole = match schema.get("description").and_then(Value::as_str) {
            Some(of_type) if explains_values && of_type != description => {
                format!("{description}\n{of_type}")
            }
            _ => description.to_owned(),
        };
        schema.insert("description".into(), whole.into());
    }
    if let Some(default) = default.and_then(literal).filter(|default| !default.is_null()) {
        schema.insert("default".into(), coerced(default, &schema));
    }
    schema.into()
}

/// GraphQL takes one item for a list, and a number for an ID; JSON Schema does not.
fn coerced(value: Value, schema: &Schema) -> Value {
    let within = |part: Option<&Value>, value| match part.and_then(Value::as_object) {
        Some(part) => coerced(value, part),
        None => value,
    };
    match (schema.get("type").and_then(Value::as_str), value) {
        (Some("array"), Value::Array(items)) => {
            items.into_iter().map(|item| within(schema.get("items"), item)).collect()
        }
        (Some("array"), only) if !only.is_null() => json!([within(schema.get("items"), only)]),
        (Some("object"), Value::Object(members)) => {
            let part = |key: &str| schema.get("properties")?.get(key);
            members.into_iter().map(|(key, it)| (key.clone(), within(part(&key), it))).collect()
        }
        (Some("string"), Value::Number(number)) => number.to_string().into(),
        (_, value) => value,
    }
}

/// Converts a GraphQL literal to JSON. Returns `None` if it holds an integer that would be rounded.
fn literal(value: &ast::Value) -> Option<Value> {
    Some(match value {
        ast::Value::Null | ast::Value::Variable(_) => Value::Null,
        ast::Value::Enum(name) => name.as_str().into(),
        ast::Value::String(text) => text.as_str().into(),
        ast::Value::Boolean(flag) => (*flag).into(),
        ast::Value::Int(number) => {
            number.as_str().parse().ok().filter(|it: &Value| !it.is_f64())?
        }
        ast::Value::Float(number) => number.as_str().parse().ok()?,
        ast::Value::List(items) => items.iter().map(|item| literal(item)).collect::<Option<_>>()?,
        ast::Value::Object(members) => {
            let members = members.iter().map(|(name, it)| Some((name.as_str(), literal(it)?)));
            members.collect::<Option<_>>()?
        }
    })
}
