use std::fmt;

use crate::{Json, config::OutputFormat};

/// Makes JSON results smaller, without changing any value.
pub trait ResultEncoder: fmt::Debug + Send + Sync {
    /// Returns the value at `path`, or `None` if there is none. A list on the path is mapped over.
    fn select(&self, value: &Json, path: &[String]) -> Option<Json>;

    /// Encodes `value` as text in `format`.
    fn encode(&self, value: &Json, format: OutputFormat) -> String;
}
