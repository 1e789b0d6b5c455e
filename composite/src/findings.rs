//! Collects what is wrong with a manifest, each thing at its place.

use mcpweave_registry_core::config::{Diagnostic, Parsed, Severity};
use serde::de::DeserializeOwned;

use crate::Error;

/// Finding a place takes a pass over the text, so no more than this many of a severity are kept.
const MAX_KEPT: usize = 100;

pub(crate) struct Findings<'d> {
    document: &'d Parsed,
    kept: Vec<Diagnostic>,
    errors: usize,
}

impl<'d> Findings<'d> {
    pub(crate) fn new(document: &'d Parsed) -> Self {
        Self { document, kept: Vec::new(), errors: 0 }
    }

    /// The part at `path` as a `T`. A key that `T` lacks is an error.
    pub(crate) fn decode<T: DeserializeOwned>(&mut self, path: &str) -> Option<T> {
        let (value, diagnostics) = self.document.part(path).filter(|_| !self.is_full())?.decode();
        let clean = diagnostics.is_empty();
        for mut diagnostic in diagnostics {
            diagnostic.severity = Severity::Error;
            self.keep(path, diagnostic);
        }
        value.filter(|_| clean)
    }

    pub(crate) fn add(&mut self, path: &str, diagnostic: Diagnostic) {
        if self.has_room_for(&diagnostic) {
            self.keep(path, self.document.place(path, diagnostic));
        }
    }

    pub(crate) fn error(&mut self, path: &str, message: impl Into<String>) {
        self.add(path, Diagnostic::error(message));
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub(crate) fn is_full(&self) -> bool {
        self.errors >= MAX_KEPT
    }

    /// `value` with the warnings, unless there was an error.
    pub(crate) fn finish<T>(self, value: Option<T>) -> Result<(T, Vec<Diagnostic>), Error> {
        match value.filter(|_| !self.has_errors()) {
            Some(value) => Ok((value, self.kept)),
            None => Err(Error::Invalid(self.kept)),
        }
    }

    fn has_room_for(&self, diagnostic: &Diagnostic) -> bool {
        let others = self.kept.len() - self.errors;
        MAX_KEPT > if diagnostic.is_error() { self.errors } else { others }
    }

    fn keep(&mut self, path: &str, mut diagnostic: Diagnostic) {
        if !self.has_room_for(&diagnostic) {
            return;
        }
        // A tool's arguments have no lines.
        if diagnostic.line.is_none() && !path.is_empty() {
            diagnostic.message = format!("{}: {}", path.replace('/', "."), diagnostic.message);
        }
        self.errors += usize::from(diagnostic.is_error());
        self.kept.push(diagnostic);
    }
}
