#![doc = include_str!("../README.md")]

mod fields;
mod index;
mod ranking;
mod stem;
mod terms;
mod thesaurus;

use std::borrow::Cow;

pub use self::index::{Index, Indexer};

/// The parts of a tool that are searched. Any of them may be empty.
#[derive(Debug, Clone, Default, Hash)]
#[non_exhaustive]
pub struct Tool<'a> {
    /// The tool's own name, without a prefix for its service.
    pub name: &'a str,
    /// The human-readable title.
    pub title: Cow<'a, str>,
    /// The description. Its first sentence counts the most.
    pub description: Cow<'a, str>,
    /// The JSON Schema of the tool's arguments, as JSON text.
    pub input_schema: &'a str,
    /// The name of the service that provides the tool.
    pub service: &'a str,
    /// The service's own description of its purpose.
    pub service_purpose: &'a str,
}

impl<'a> Tool<'a> {
    /// Creates a tool with only a name and a description.
    pub fn new(name: &'a str, description: impl Into<Cow<'a, str>>) -> Self {
        Self { name, description: description.into(), ..Self::default() }
    }
}
