//! One entry of a manifest's `chains`: a small workflow that the composite owns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Chain {
    /// The name of its tool.
    pub(crate) name: String,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    /// The calls, in their order.
    pub(crate) steps: Vec<ChainStep>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ChainStep {
    /// The key of an upstream.
    pub(crate) upstream: String,
    /// The upstream's own name for it.
    pub(crate) tool: String,
    /// The arguments. A value may be `$prev.PATH` or `$step[N].PATH`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) input: Map<String, Value>,
}
