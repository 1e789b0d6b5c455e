use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Json;

/// Makes JSON results smaller, without changing any value.
pub trait ResultEncoder: fmt::Debug + Send + Sync {
    /// What is at `path`; of each item, where it leads through a list. `None` if nothing is.
    fn select(&self, value: &Json, path: &[String]) -> Option<Json>;

    /// `value` as text.
    fn encode(&self, value: &Json, format: OutputFormat) -> String;
}

/// How a JSON result is spelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OutputFormat {
    /// As it came.
    Raw,
    /// Minified.
    Json,
    /// As TOON, unless that would change a value.
    Toon,
    /// The shorter of minified JSON and TOON.
    Auto,
}

impl OutputFormat {
    /// All of them.
    pub const ALL: &[Self] = &[Self::Raw, Self::Json, Self::Toon, Self::Auto];
}
