//! The result of reading a config: its services and diagnostics.

use crate::{Diagnostic, Entry, Parsed, problem::Places};

/// What a config holds, and what is wrong with it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Reading {
    /// The services without an error, in the config's order, even if others have one.
    pub services: Vec<Service>,
    /// Errors, warnings and notes, in the config's order.
    pub diagnostics: Vec<Diagnostic>,
    pub(crate) unreadable: bool,
    pub(crate) document: Option<Parsed>,
    pub(crate) places: Places,
}

impl Reading {
    /// Whether any service, or the whole config, was refused.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Whether the config failed as a whole, so that it says nothing about which services exist.
    pub fn is_unreadable(&self) -> bool {
        self.unreadable
    }

    /// Locates `diagnostic` at the entry of `service`, which is private to `agent` or else global.
    pub fn place(&self, service: &str, agent: Option<&str>, diagnostic: Diagnostic) -> Diagnostic {
        let Some(document) = &self.document else { return diagnostic };
        let offset = self.places.get(&(service.to_owned(), agent.map(str::to_owned)));
        document.place_at(offset.copied(), diagnostic)
    }

    /// Returns the top-level section `key`, such as a project's `composites`.
    pub fn section(&self, key: &str) -> Result<Option<Parsed>, Diagnostic> {
        let section = self.document.as_ref().and_then(|document| document.part(key));
        section.map(Parsed::with_unique_keys).transpose()
    }
}

/// A named entry of a config.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Service {
    /// Its name, as typed.
    pub name: String,
    /// The agent that it is private to, if it is not global.
    pub agent: Option<String>,
    /// Its settings.
    pub entry: Entry,
    /// The agents that share it, if it is global.
    pub attached_agents: Vec<String>,
}

impl Service {
    /// Creates a global service that no agent has attached.
    pub fn new(name: impl Into<String>, entry: Entry) -> Self {
        Self { name: name.into(), agent: None, entry, attached_agents: Vec::new() }
    }
}
