//! `explore`: tools with which a model finds its way through the schema, and writes its own queries.

mod describe;
mod search;
mod written;

use std::sync::{Arc, OnceLock};

use mcpweave_registry_core::{Definition, ListKind, Object};
use serde_json::{Value, json};

use self::search::Index;
use crate::{inputs::InputTypes, schema::Schema, settings::Settings, tool::Tool};

/// What an exploring tool does with a call.
pub(crate) enum Step {
    Answer(String),
    /// Sends this operation with these variables.
    Send(Box<Tool>, Object),
}

pub(crate) struct Explorer {
    schema: Schema,
    types: Arc<InputTypes>,
    allows_writes: bool,
    index: OnceLock<Index>,
}

impl Explorer {
    pub(crate) fn new(schema: Schema, types: Arc<InputTypes>, allows_writes: bool) -> Self {
        Self { schema, types, allows_writes, index: OnceLock::new() }
    }

    pub(crate) fn names(&self) -> &'static [&'static str] {
        let all = &["search_schema", "describe_type", "query", "mutate"];
        if self.allows_writes { all } else { &all[..3] }
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.names()
            .iter()
            .filter_map(|name| Definition::new(ListKind::Tools, definition(name).try_into().ok()?))
    }

    /// Handles a call of one of [`names`](Self::names). This can be slow for a large schema.
    pub(crate) fn call(
        &self,
        name: &str,
        arguments: &Object,
        settings: &Settings,
    ) -> Result<Step, String> {
        let known = &definition(name)["inputSchema"]["properties"];
        if let Some((key, _)) = arguments.iter().find(|(key, _)| known.get(key).is_none()) {
            return Err(format!("`{key:.80}` is not an argument"));
        }
        let text = |key: &str| {
            arguments.get_str(key).ok_or_else(|| format!("`{key}` is required, and must be text"))
        };
        match name {
            "search_schema" => {
                let index = self.index.get_or_init(|| Index::of(&self.schema, self.allows_writes));
                Ok(Step::Answer(index.search(&text("query")?)))
            }
            "describe_type" => describe::named(&self.schema, &text("name")?).map(Step::Answer),
            _ => {
                let tool = self.compile(&text("query")?, name == "mutate", settings)?;
                let given = arguments.get("variables").filter(|given| !given.is_null());
                let given = given.map_or(Some(Object::new()), |given| given.to_object());
                let variables =
                    tool.inputs.variables(&given.ok_or("`variables` must be an object")?);
                let variables =
                    variables.map_err(|problems| format!("in `variables`: {problems}"))?;
                Ok(Step::Send(tool.into(), variables))
            }
        }
    }
}

fn definition(name: &str) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let operation = |kind: &str| {
        let variables = json!({"type": "object", "description": "The values of its variables"});
        json!({"query": text(&format!("One GraphQL {kind}, with any fragments that it uses")), "variables": variables})
    };
    let (description, required, properties) = match name {
        "search_schema" => (
            "Finds types and fields in the GraphQL API's schema, each with a path to it from the root.",
            "query",
            json!({"query": text("A few words, such as `open issues of a repository`")}),
        ),
        "describe_type" => (
            "Shows a type of the GraphQL API's schema, with its fields and their arguments.",
            "name",
            json!({"name": text("The type's name")}),
        ),
        "query" => (
            "Runs a GraphQL query. Find the fields with `search_schema` first.",
            "query",
            operation("query"),
        ),
        _ => (
            "Runs a GraphQL mutation. Find the fields with `search_schema` first.",
            "query",
            operation("mutation"),
        ),
    };
    let annotations = match name {
        "mutate" => json!({"readOnlyHint": false, "destructiveHint": true}),
        _ => json!({"readOnlyHint": true}),
    };
    let schema = json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": annotations})
}
