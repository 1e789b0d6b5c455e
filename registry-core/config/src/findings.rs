//! Collects what is wrong with a parsed document, by the path of each part.

use serde::de::DeserializeOwned;

use crate::{
    Diagnostic, Parsed, Severity,
    problem::{Problem, Problems},
};

/// A suggestion compares a name with all the others, so reading stops after this many errors.
const MAX_KEPT: usize = 100;

/// The problems of a strict document, such as a manifest, in which an unknown key is an error.
pub struct Findings<'d> {
    document: &'d Parsed,
    problems: Problems,
}

impl<'d> Findings<'d> {
    /// Creates an empty collection for `document`.
    pub fn new(document: &'d Parsed) -> Self {
        Self { document, problems: Problems::with_limit(MAX_KEPT) }
    }

    /// Decodes the part at `path`. A key that `T` lacks is an error.
    pub fn decode<T: DeserializeOwned>(&mut self, path: &str) -> Option<T> {
        if self.is_full() {
            return None;
        }
        let (value, found) = self.document.part(path)?.decode_with_problems();
        let mut is_clean = true;
        for mut problem in found.into_problems() {
            problem.severity = Severity::Error;
            self.push(path, problem, None);
            is_clean = false;
        }
        if is_clean { value } else { None }
    }

    /// Reports `diagnostic` at the part `path`.
    pub fn add(&mut self, path: &str, diagnostic: Diagnostic) {
        let Diagnostic { severity, message, fix, service, .. } = diagnostic;
        let offset = self.document.offset_of(path);
        self.push(path, Problem { severity, offset, message, fix }, service);
    }

    /// Reports an error at the part `path`.
    pub fn error(&mut self, path: &str, message: impl Into<String>) {
        self.add(path, Diagnostic::error(message));
    }

    /// Whether any error has been reported.
    pub fn has_errors(&self) -> bool {
        self.problems.error_count() > 0
    }

    /// Whether there are so many errors that reading should stop.
    pub fn is_full(&self) -> bool {
        self.problems.error_count() >= MAX_KEPT
    }

    /// Returns `value` with the warnings, or all the diagnostics if there was an error.
    pub fn finish<T>(self, value: Option<T>) -> Result<(T, Vec<Diagnostic>), Vec<Diagnostic>> {
        let has_errors = self.has_errors();
        let diagnostics = self.document.place_all(self.problems);
        match value {
            Some(value) if !has_errors => Ok((value, diagnostics)),
            _ => Err(diagnostics),
        }
    }

    fn push(&mut self, path: &str, mut problem: Problem, service: Option<String>) {
        // A document that came as a tool's arguments has no lines, so the path says where it is.
        if problem.offset.is_none() && !path.is_empty() {
            problem.message = format!("{}: {}", path.replace('/', "."), problem.message);
        }
        self.problems.push_for(service, problem);
    }
}
