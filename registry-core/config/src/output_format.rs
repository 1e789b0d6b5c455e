use serde::{Deserialize, Serialize};

/// The text format of a JSON result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OutputFormat {
    /// The result as it was received.
    Raw,
    /// Minified JSON.
    Json,
    /// TOON, unless that would change a value.
    Toon,
    /// The shorter of minified JSON and TOON.
    Auto,
}

impl OutputFormat {
    /// All formats.
    pub const ALL: &[Self] = &[Self::Raw, Self::Json, Self::Toon, Self::Auto];
}
