//! One entry of a manifest's `chains`: a small workflow that the composite owns.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chain {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    pub(crate) steps: Vec<ChainStep>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChainStep {
    pub(crate) upstream: String,
    pub(crate) tool: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) input: Map<String, Value>,
}
