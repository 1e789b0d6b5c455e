//! One entry of a manifest's `tools`, `prompts` or `resources`.

use mcpweave_registry_core::{OutputFormat, config::ToolFilter, routing::served_name};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Rule {
    /// The key of an upstream.
    pub(crate) upstream: String,
    /// The upstream's own name for it, or a glob.
    #[serde(rename = "tool")]
    pub(crate) pattern: String,
    /// Names or globs that this glob leaves out.
    #[serde(default)]
    pub(crate) exclude: Vec<String>,
    /// The whole name to serve it under.
    pub(crate) alias: Option<String>,
    /// Replaces its description.
    pub(crate) description: Option<String>,
    /// Merged into its annotations.
    #[serde(default)]
    pub(crate) annotations: Map<String, Value>,
    /// Fixed values, which win over a caller's.
    #[serde(default)]
    pub(crate) arguments: Map<String, Value>,
    /// How a JSON result is spelled.
    #[schemars(schema_with = "super::json_schema::output", default)]
    pub(crate) output: Option<OutputFormat>,
    /// The part of a result to keep: keys, with dots between them.
    pub(crate) select: Option<String>,
    /// The size to which a result is cut; 0 is no limit.
    pub(crate) max_bytes: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct PromptRule {
    /// The key of an upstream.
    upstream: String,
    /// The upstream's own name for it, or a glob.
    prompt: String,
    /// Names or globs that this glob leaves out.
    #[serde(default)]
    exclude: Vec<String>,
    /// The whole name to serve it under.
    alias: Option<String>,
    /// Replaces its description.
    description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ResourceRule {
    /// The key of an upstream.
    upstream: String,
    /// A URI or template, or a glob.
    #[serde(alias = "resource")]
    uri: String,
    /// Names or globs that this glob leaves out.
    #[serde(default)]
    exclude: Vec<String>,
}

impl From<PromptRule> for Rule {
    fn from(PromptRule { upstream, prompt, exclude, alias, description }: PromptRule) -> Self {
        Self { upstream, pattern: prompt, exclude, alias, description, ..Self::default() }
    }
}

impl From<ResourceRule> for Rule {
    fn from(ResourceRule { upstream, uri, exclude }: ResourceRule) -> Self {
        Self { upstream, pattern: uri, exclude, ..Self::default() }
    }
}

impl Rule {
    pub(crate) fn is_glob(&self) -> bool {
        self.pattern.contains(['*', '?'])
    }

    pub(crate) fn selects(&self, name: &str) -> bool {
        if self.is_glob() { self.filter().allows(name) } else { self.pattern == name }
    }

    pub(crate) fn filter(&self) -> ToolFilter {
        let mut filter = ToolFilter::default();
        (filter.include, filter.exclude) = (Some(vec![self.pattern.clone()]), self.exclude.clone());
        filter
    }

    /// Returns the name under which clients see the selected tool or prompt `name`.
    pub(crate) fn served_name(&self, name: &str) -> String {
        self.alias.clone().unwrap_or_else(|| served_name(Some(&self.upstream), name))
    }

    /// Returns the rule as JSON. `field` is the key for the pattern in this kind of list.
    pub(super) fn to_value(&self, field: &str) -> Value {
        let mut value = json!({"upstream": self.upstream, field: self.pattern});
        for (key, is_set, setting) in [
            ("exclude", !self.exclude.is_empty(), json!(self.exclude)),
            ("alias", self.alias.is_some(), json!(self.alias)),
            ("description", self.description.is_some(), json!(self.description)),
            ("annotations", !self.annotations.is_empty(), json!(self.annotations)),
            ("arguments", !self.arguments.is_empty(), json!(self.arguments)),
            ("output", self.output.is_some(), json!(self.output)),
            ("select", self.select.is_some(), json!(self.select)),
            ("max_bytes", self.max_bytes.is_some(), json!(self.max_bytes)),
        ] {
            if is_set {
                value[key] = setting;
            }
        }
        value
    }
}
