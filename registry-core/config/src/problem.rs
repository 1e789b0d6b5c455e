//! Collects what is wrong with a config, by byte offset, and turns it into diagnostics.

use std::{collections::HashMap, path::Path};

use crate::{Diagnostic, Severity};

/// How many errors, and how many other diagnostics, one reading keeps.
const MAX_KEPT: usize = 1000;

/// A diagnostic before its file, line and service are filled in.
#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) severity: Severity,
    pub(crate) offset: Option<usize>,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

impl Problem {
    pub(crate) fn new(
        severity: Severity,
        offset: Option<usize>,
        message: impl Into<String>,
    ) -> Self {
        Self { severity, offset, message: message.into(), fix: None }
    }

    pub(crate) fn error(offset: Option<usize>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, offset, message)
    }

    pub(crate) fn warning(offset: Option<usize>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, offset, message)
    }

    pub(crate) fn note(offset: Option<usize>, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, offset, message)
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Converts a problem in `text` to a diagnostic with a line and column.
    pub(crate) fn placed(self, text: &str, file: Option<&Path>) -> Diagnostic {
        self.into_diagnostic(&mut Cursor::new(text), file, None)
    }

    fn into_diagnostic(
        self,
        cursor: &mut Cursor<'_>,
        file: Option<&Path>,
        service: Option<String>,
    ) -> Diagnostic {
        let (line, column) = self.offset.map(|offset| cursor.advance_to(offset)).unzip();
        let Self { severity, message, fix, .. } = self;
        Diagnostic { severity, file: file.map(Path::to_owned), line, column, service, message, fix }
    }
}

/// The problems found while reading one config.
pub(crate) struct Problems {
    /// How many errors are kept, and how many other problems.
    limit: usize,
    kept: Vec<(Problem, Option<String>)>,
    errors: usize,
    others: usize,
    service: Option<String>,
    /// Each service's offset, by name and agent, for locating problems that are found later.
    pub(crate) places: Places,
}

pub(crate) type Places = HashMap<(String, Option<String>), usize>;

impl Default for Problems {
    fn default() -> Self {
        Self::with_limit(MAX_KEPT)
    }
}

impl Problems {
    pub(crate) fn with_limit(limit: usize) -> Self {
        Self { limit, kept: Vec::new(), errors: 0, others: 0, service: None, places: Places::new() }
    }

    pub(crate) fn push(&mut self, problem: Problem) {
        self.push_for(self.service.clone(), problem);
    }

    pub(crate) fn push_for(&mut self, service: Option<String>, problem: Problem) {
        let is_error = problem.severity == Severity::Error;
        let count = if is_error { &mut self.errors } else { &mut self.others };
        *count += 1;
        if *count <= self.limit {
            self.kept.push((problem, service));
        }
    }

    pub(crate) fn into_problems(self) -> impl Iterator<Item = Problem> {
        self.kept.into_iter().map(|(problem, _)| problem)
    }

    /// Records the problem of a failed step, so that reading can continue and find the others.
    pub(crate) fn keep<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.push(problem)).ok()
    }

    /// Runs `read`, attributing its problems to the service, and drops its result on any error.
    pub(crate) fn of_service<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let errors = self.errors;
        let outer = self.service.replace(name.to_owned());
        let result = read(self);
        self.service = outer;
        if self.errors == errors { result } else { None }
    }

    pub(crate) fn error_count(&self) -> usize {
        self.errors
    }

    /// Returns the diagnostics, in the order of `text`.
    pub(crate) fn placed(mut self, text: &str, file: Option<&Path>) -> Vec<Diagnostic> {
        self.kept.sort_by_key(|(problem, _)| problem.offset);
        for (count, severity, what) in [
            (self.errors, Severity::Error, "errors"),
            (self.others, Severity::Warning, "warnings and notes"),
        ] {
            if count > self.limit {
                let message = format!("{} more {what} are not shown", count - self.limit);
                self.kept.push((Problem::new(severity, None, message), None));
            }
        }
        let mut cursor = Cursor::new(text);
        let place =
            |(problem, service): (Problem, _)| problem.into_diagnostic(&mut cursor, file, service);
        self.kept.into_iter().map(place).collect()
    }
}

/// Finds the lines and columns of increasing offsets in one pass over the text.
struct Cursor<'t> {
    rest: std::str::CharIndices<'t>,
    line: u32,
    column: u32,
}

impl<'t> Cursor<'t> {
    fn new(text: &'t str) -> Self {
        Self { rest: text.char_indices(), line: 1, column: 1 }
    }

    fn advance_to(&mut self, offset: usize) -> (u32, u32) {
        while self.rest.offset() < offset
            && let Some((_, character)) = self.rest.next()
        {
            if character == '\n' || character == '\r' && !self.rest.as_str().starts_with('\n') {
                (self.line, self.column) = (self.line + 1, 1);
            } else {
                self.column += 1;
            }
        }
        (self.line, self.column)
    }
}

/// Puts a name from a config in backticks, truncated and with control characters escaped.
pub(crate) fn quoted(name: &str) -> String {
    const MAX_CHARS: usize = 80;
    let mut shown = String::from('`');
    for (index, character) in name.chars().enumerate() {
        if index == MAX_CHARS {
            shown.push('…');
            break;
        } else if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown + "`"
}
