#![doc = include_str!("../README.md")]

mod fields;
mod output_schema;
mod references;
mod tool_schemas;

pub use mcpweave_json::Object;

/// What a definition describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A tool.
    Tool,
    /// A prompt.
    Prompt,
    /// A resource with a fixed URI.
    Resource,
    /// A resource with a URI template.
    ResourceTemplate,
}

/// What [`mend`] found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// Whether strict clients now accept the definition. If not, the last problem says why.
    pub is_usable: bool,
    /// The problems to report to the definition's author.
    pub problems: Vec<String>,
}

/// Repairs `definition` in place. One that needs no repair stays byte for byte the same.
pub fn mend(kind: Kind, definition: &mut Object) -> Report {
    let mut problems = Vec::new();
    fields::mend(kind, definition, &mut problems);
    let is_usable = kind != Kind::Tool || tool_schemas::mend(definition, &mut problems);
    Report { is_usable, problems }
}
