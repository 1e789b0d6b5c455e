//! The tools of search mode: their definitions, and their arguments.

use mcpweave_registry_core::{Catalog, Definition, Json, ListKind, Object, Request};
use serde_json::{Value, json};

use super::index::by_service;
use crate::{
    manifest::reserved::{CALL_TOOL, SEARCH_TOOLS},
    results,
};

/// The tools that call the others. A client approves a tool by its name, so there is one for each
/// degree of risk.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallTool {
    Read,
    Plain,
    Destructive,
}

impl CallTool {
    const ALL: [Self; 3] = [Self::Read, Self::Plain, Self::Destructive];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    /// Returns the call tool for `tool`. If it has both hints, `destructiveHint` wins.
    pub(super) fn of(tool: &Definition) -> Self {
        match (tool.hint("destructiveHint"), tool.hint("readOnlyHint")) {
            (Some(true), _) => Self::Destructive,
            (_, Some(true)) => Self::Read,
            _ => Self::Plain,
        }
    }

    pub(super) fn may_call(self, tool: &Definition) -> bool {
        self == Self::of(tool) || self == Self::Plain && Self::of(tool) == Self::Read
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Read => "call_read_tool",
            Self::Plain => CALL_TOOL,
            Self::Destructive => "call_destructive_tool",
        }
    }

    fn definition(self) -> Value {
        let (what, annotations) = match self {
            Self::Read => ("a read-only tool", json!({"readOnlyHint": true})),
            Self::Plain => ("a tool", json!({"destructiveHint": true})),
            Self::Destructive => ("a destructive tool", json!({"destructiveHint": true})),
        };
        json!({
            "name": self.name(),
            "description": format!("Calls {what} that {SEARCH_TOOLS} has found."),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "name": {"type": "string"},
                    "arguments": {"type": "object", "properties": {}, "additionalProperties": true},
                },
                "required": ["name"],
            },
            "annotations": annotations,
        })
    }
}

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 100;
const MAX_QUERY_BYTES: usize = 4 * 1024;
/// Limits the service names in the description, which is always in the model's context.
const MAX_SERVICE_BYTES: usize = 600;

pub(super) fn definitions(catalog: &Catalog) -> impl Iterator<Item = Definition> {
    let search = json!({
        "name": SEARCH_TOOLS,
        "description": format!(
            "Finds tools for a task, with their schemas. Search for each step on its own, then call \
             a hit by the tool that its `call_with` names.{}",
            services(catalog)
        ),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What is to be done, in a few words"},
                "limit": {"type": "integer", "default": DEFAULT_LIMIT, "minimum": 1, "maximum": MAX_LIMIT},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    });
    let definition = |body: Value| Definition::new(ListKind::Tools, body.try_into().ok()?);
    [search].into_iter().chain(CallTool::ALL.map(CallTool::definition)).filter_map(definition)
}

/// Lists the services for the description, since a model searches only for what it expects.
fn services(catalog: &Catalog) -> String {
    let services = by_service(catalog.list(ListKind::Tools));
    let names: Vec<_> = services.filter_map(|tools| Some(&*tools[0].origin()?.key)).collect();
    let mut bytes = 0;
    let fits = |name: &&&str| {
        bytes += name.len() + 2;
        bytes <= MAX_SERVICE_BYTES
    };
    let shown = names.iter().take_while(fits).count();
    match (shown, names.len() - shown) {
        (0, _) => String::new(),
        (_, 0) => format!(" Services: {}.", names.join(", ")),
        (_, more) => format!(" Services: {} and {more} more.", names[..shown].join(", ")),
    }
}

/// Returns the query and the limit of a search request.
pub(super) fn read_search(request: &Request) -> Result<(String, usize), String> {
    let given = results::arguments(request)?;
    let query = given.get_str("query").filter(|query| !query.trim().is_empty());
    let query = query.ok_or("`query` must be text that says what is to be done")?;
    if query.len() > MAX_QUERY_BYTES {
        return Err(format!("`query` is longer than the limit of {MAX_QUERY_BYTES} bytes"));
    }
    let Some(limit) = given.get("limit").filter(|limit| !limit.is_null()) else {
        return Ok((query.into(), DEFAULT_LIMIT));
    };
    // Models also write `5.0` and `"5"`.
    let limit = limit.as_text().parse::<f64>().ok().filter(|it| *it >= 1.0 && it.fract() == 0.0);
    let limit = limit.ok_or("`limit` must be a whole number from 1")?;
    Ok((query.into(), (limit as usize).min(MAX_LIMIT)))
}

/// Returns the name and the arguments of the tool to call.
pub(super) fn read_call(request: &Request) -> Result<(String, Json), String> {
    const KEYS: [&str; 2] = ["name", "arguments"];
    let given = results::arguments(request)?;
    let name = given.get_str("name").ok_or("`name` must be the name of a tool")?;
    // Reject stray keys, or the tool would run without arguments that were meant for it.
    let stray = given.iter().map(|(key, _)| key).find(|key| !KEYS.contains(key));
    if let Some(key) = stray.or(given.ambiguous_key(&KEYS)) {
        return Err(format!(
            "`{key:.80}` is an unexpected key; put the tool's own arguments in `arguments`"
        ));
    }
    let arguments = match given.get("arguments").filter(|arguments| !arguments.is_null()) {
        Some(arguments) if arguments.is_object() => arguments.clone(),
        Some(text) => {
            Json::from(&results::params_in(text).map_err(|_| "`arguments` must be an object")?)
        }
        None => Json::from(&Object::new()),
    };
    Ok((name.into(), arguments))
}
