#![doc = include_str!("../README.md")]

mod fields;
mod index;
mod ranking;
mod terms;
mod thesaurus;

use std::borrow::Cow;

pub use self::index::Index;

/// The parts of a tool that are searched. Any of them may be empty.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Tool<'a> {
    /// The tool's own name, without a prefix for its service.
    pub name: &'a str,
    /// Its title for people.
    pub title: Cow<'a, str>,
    /// Its description. The first sentence counts the most.
    pub description: Cow<'a, str>,
    /// The JSON Schema of its arguments, as JSON text.
    pub input_schema: &'a str,
    /// The name of the service that has it.
    pub service: &'a str,
    /// What that service says that it is for.
    pub service_purpose: &'a str,
}

impl<'a> Tool<'a> {
    /// A tool with only a name and a description.
    pub fn new(name: &'a str, description: impl Into<Cow<'a, str>>) -> Self {
        Self { name, description: description.into(), ..Self::default() }
    }
}
