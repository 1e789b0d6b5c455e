//! A config, a manifest or a workflow, as Python sends it.

use mcpweave::{Json, config::Source};
use serde::Deserialize;

/// It stays text until its own reader parses it, since a `Value` would round long numbers.
#[derive(Deserialize)]
pub(super) struct Document(Json);

impl From<Document> for Source {
    fn from(Document(json): Document) -> Self {
        Self::Text(json.as_text().into_owned())
    }
}
