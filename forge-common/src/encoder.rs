use mcpweave_registry_core::{Json, OutputFormat, ResultEncoder};

use crate::{Format, select};

/// The forges' `select` and output formats, for the results of any tool.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Encoder;

impl ResultEncoder for Encoder {
    fn select(&self, value: &Json, path: &[String]) -> Option<Json> {
        select::has(value, path, 0).then(|| select::select(value, path, 0))
    }

    fn encode(&self, value: &Json, format: OutputFormat) -> String {
        let format = match format {
            OutputFormat::Json => Format::Json,
            OutputFormat::Toon => Format::Toon,
            OutputFormat::Auto => Format::Auto,
            _ => Format::Raw,
        };
        format.encode(value.text()).text.into_owned()
    }
}
