//! Converts the parts of one schema that hold further schemas.

use mcpweave_registry_core::{Json, Object};
use serde_json::json;

use super::{Schemas, keywords, object_of};
use crate::spec::{Node, members};

/// Deeper parts accept any value.
const MAX_DEPTH: usize = 24;
/// The keywords that say nothing about which values are valid.
const ANNOTATIONS: [&str; 5] = ["default", "deprecated", "description", "examples", "title"];

impl Schemas {
    /// Converts `schema`, and adds the definitions that it refers to to `uses`.
    pub(super) fn convert(
        &mut self,
        document: usize,
        schema: &Json,
        depth: usize,
        uses: &mut Vec<usize>,
    ) -> Result<Object, String> {
        let Some(members) = schema.to_object().filter(|_| depth <= MAX_DEPTH) else {
            return Ok(Object::new());
        };
        let node = Node { document, members };
        let mut converted = keywords::plain(&node);
        self.add_properties(&node, depth, uses, &mut converted)?;
        self.add_subschemas(&node, depth, uses, &mut converted)?;
        if let Some(reference) = node.members.get_str("$ref") {
            let id = self.definition(document, &reference)?;
            let only_annotates = converted.iter().all(|(key, _)| ANNOTATIONS.contains(&key));
            if only_annotates && (depth == 0 || self.definitions[id].is_inlined) {
                let target = self.converted(id)?;
                uses.extend(&target.uses);
                let overlay = |all: Object, (key, value): (_, &Json)| all.with(key, value.clone());
                converted = converted.iter().fold(target.schema.clone(), overlay);
            } else {
                uses.push(id);
                let name = &self.definitions[id].name;
                converted.set("$ref", Json::string(&format!("#/$defs/{name}")));
            }
        }
        let is_nullable = ["nullable", "x-nullable"].iter().any(|it| node.flag(it) == Some(true));
        Ok(if is_nullable { keywords::or_null(converted) } else { converted })
    }

    /// Converts `properties` and `required`, without the properties that only replies have.
    fn add_properties(
        &mut self,
        node: &Node,
        depth: usize,
        uses: &mut Vec<usize>,
        converted: &mut Object,
    ) -> Result<(), String> {
        let (mut properties, mut required) = (Vec::new(), node.texts("required"));
        let mut excluded = std::collections::HashSet::new();
        for (name, property) in members(&node.child("properties").members) {
            let own = node.beside(property);
            let is_read_only = match (own.flag("readOnly"), own.members.get_str("$ref")) {
                (None, Some(reference)) => {
                    let id = self.definition(node.document, &reference)?;
                    self.definitions[id].is_read_only
                }
                (stated, _) => stated == Some(true),
            };
            if is_read_only {
                excluded.insert(name.into_owned());
                continue;
            }
            let schema = self.convert(node.document, property, depth + 1, uses)?;
            properties.push(format!("{}:{schema}", Json::string(&name)));
            // This is how draft 3 of JSON Schema said it, and many specs still do.
            required.extend((own.flag("required") == Some(true)).then(|| name.into_owned()));
        }
        if !properties.is_empty() {
            converted.set("properties", object_of(&properties));
        }
        required.retain(|name| excluded.insert(name.clone()));
        if !required.is_empty() {
            converted.set("required", json!(required).into());
        }
        Ok(())
    }

    fn add_subschemas(
        &mut self,
        node: &Node,
        depth: usize,
        uses: &mut Vec<usize>,
        converted: &mut Object,
    ) -> Result<(), String> {
        let mut convert = |schema: &Json| {
            self.convert(node.document, schema, depth + 1, uses).map(|it| Json::from(&it))
        };
        for key in ["items", "additionalProperties", "not"] {
            match node.get(key) {
                Some(schema) if schema.is_object() => converted.set(key, convert(schema)?),
                // With `patternProperties`, which is left out, this would refuse valid names.
                Some(flag)
                    if key == "additionalProperties" && node.get("patternProperties").is_none() =>
                {
                    converted.set(key, json!(flag.text() != "false").into());
                }
                _ => {}
            }
        }
        // OpenAI refuses an array without `items`.
        if converted.get("items").is_none() && keywords::allows(converted, "array") {
            converted.set("items", json!({}).into());
        }
        let mut list =
            |key| node.items(key).iter().map(&mut convert).collect::<Result<Vec<_>, _>>();
        let (mut all, mut any, one) = (list("allOf")?, list("anyOf")?, list("oneOf")?);
        // The choices of a `oneOf` often overlap, and a client that checks it would refuse both.
        if any.is_empty() {
            any = one;
        } else if !one.is_empty() {
            all.push((&Object::new().with("anyOf", one.into_iter().collect())).into());
        }
        for (key, schemas) in
            [("prefixItems", list("prefixItems")?), ("allOf", all), ("anyOf", any)]
        {
            if !schemas.is_empty() {
                converted.set(key, schemas.into_iter().collect());
            }
        }
        Ok(())
    }
}
