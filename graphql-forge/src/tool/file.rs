//! The keys of a YAML tool file.

use mcpweave_registry_core::config::{Diagnostic, Parsed, ResultSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::inputs::Declared;

// An operation in a `.graphql` file becomes a `ToolFile` with only a name.
#[derive(Deserialize, Default, JsonSchema)]
pub(crate) struct ToolFile {
    /// The tool's name.
    pub(crate) name: String,
    /// What it does.
    pub(super) description: Option<String>,
    /// Its one query or mutation.
    pub(crate) query: String,
    /// What the operation's variables do not say by themselves.
    pub(super) inputs: Option<Vec<Declared>>,
    /// Hints for clients.
    #[serde(default)]
    pub(super) annotations: Annotations,
    /// How a reply is spelled.
    #[schemars(schema_with = "crate::field_schemas::output", default)]
    pub(super) output: Option<String>,
    /// A dotted path below `data`. Only that part is sent.
    pub(super) select: Option<String>,
    /// Take Relay's `edges` and `node` wrappers away.
    #[serde(default)]
    pub(super) unwrap: bool,
    /// The most pages to fetch, or `true` for 10.
    #[serde(default)]
    pub(super) paginate: MaxPages,
    /// Also serve it as a resource: `true`, or a URI template.
    #[serde(default)]
    pub(super) resource: Resource,
    /// Where findings are placed; `None` for a `.graphql` file.
    #[serde(skip)]
    pub(super) parsed: Option<Parsed>,
}

impl ToolFile {
    pub(crate) fn decode(parsed: &Parsed, findings: &mut Vec<Diagnostic>) -> Option<Self> {
        let (file, more) = parsed.decode::<Self>();
        findings.extend(more);
        file.map(|file| Self { parsed: Some(parsed.clone()), ..file })
    }

    pub(crate) fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// Checks whether the file uses a form that mcp-graphql-forge lacks. Files in that project's
    /// form keep its defaults.
    pub(super) fn is_new_form(&self, has_variables: bool) -> bool {
        self.parsed.is_none()
            || !matches!(self.resource, Resource::No)
            || self
                .inputs
                .as_ref()
                .map_or(has_variables, |all| !all.iter().all(Declared::is_classic))
    }
}

// An omitted annotation is not sent. MCP's defaults are the same as mcp-graphql-forge's.
#[derive(Deserialize, Serialize, Default, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Annotations {
    pub(super) title: Option<String>,
    pub(super) read_only_hint: Option<bool>,
    destructive_hint: Option<bool>,
    idempotent_hint: Option<bool>,
    open_world_hint: Option<bool>,
}

#[derive(Deserialize, Default, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["boolean", "integer"], "minimum" = 1))]
pub(super) struct MaxPages(pub(super) Option<u64>);

impl TryFrom<Value> for MaxPages {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_bool(), value.as_u64()) {
            (Some(on), _) => Ok(Self(on.then_some(ResultSettings::USUAL_PAGES))),
            (_, Some(pages @ 1..)) => Ok(Self(Some(pages))),
            _ => Err("must be the most pages to fetch, or true for 10"),
        }
    }
}

#[derive(Deserialize, Default, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["boolean", "string"]))]
pub(super) enum Resource {
    #[default]
    No,
    Yes,
    At(String),
}

impl TryFrom<Value> for Resource {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Bool(on) => Ok(if on { Self::Yes } else { Self::No }),
            Value::String(template) => Ok(Self::At(template)),
            _ => Err("must be true, or a URI such as `github://users/{login}`"),
        }
    }
}
