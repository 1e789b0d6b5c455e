//! The keys of a YAML tool file.

use mcpweave_registry_core::config::{Diagnostic, Parsed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::inputs::Declared;

const DEFAULT_MAX_PAGES: u64 = 10;

/// An operation in a `.graphql` file is one of these with nothing but a name.
#[derive(Deserialize, Default)]
pub(crate) struct ToolFile {
    pub(crate) name: String,
    pub(super) description: Option<String>,
    pub(crate) query: String,
    pub(super) inputs: Option<Vec<Declared>>,
    #[serde(default)]
    pub(super) annotations: Annotations,
    pub(super) output: Option<String>,
    pub(super) select: Option<String>,
    #[serde(default)]
    pub(super) unwrap: bool,
    #[serde(default)]
    pub(super) paginate: MaxPages,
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

    /// Whether it uses a form that mcp-graphql-forge does not have. Its own files keep its defaults.
    pub(super) fn is_new_form(&self, has_variables: bool) -> bool {
        self.parsed.is_none()
            || !matches!(self.resource, Resource::No)
            || self
                .inputs
                .as_ref()
                .map_or(has_variables, |all| !all.iter().all(Declared::is_classic))
    }
}

/// What is left out is not sent either. MCP's defaults are those of mcp-graphql-forge.
#[derive(Deserialize, Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub(super) struct Annotations {
    pub(super) title: Option<String>,
    pub(super) read_only_hint: Option<bool>,
    destructive_hint: Option<bool>,
    idempotent_hint: Option<bool>,
    open_world_hint: Option<bool>,
}

#[derive(Deserialize, Default)]
#[serde(try_from = "Value")]
pub(super) struct MaxPages(pub(super) Option<u64>);

impl TryFrom<Value> for MaxPages {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_bool(), value.as_u64()) {
            (Some(on), _) => Ok(Self(on.then_some(DEFAULT_MAX_PAGES))),
            (_, Some(pages @ 1..)) => Ok(Self(Some(pages))),
            _ => Err("must be the most pages to fetch, or true for 10"),
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(try_from = "Value")]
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
