//! Collects what is wrong with a config, by byte offset, and turns it into diagnostics.

use std::{collections::HashMap, path::Path};

use super::{Diagnostic, Severity};

/// How many errors, and how many other diagnostics, one reading keeps.
const MAX_KEPT: usize = 1000;

/// A diagnostic before its file, line and service are filled in.
#[derive(Debug)]
pub(super) struct Problem {
    severity: Severity,
    pub(super) offset: Option<usize>,
    message: String,
    fix: Option<String>,
}

impl Problem {
    pub(super) fn new(
        severity: Severity,
        offset: Option<usize>,
        message: impl Into<String>,
    ) -> Self {
        Self { severity, offset, message: message.into(), fix: None }
    }

    pub(super) fn error(offset: Option<usize>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, offset, message)
    }

    pub(super) fn warning(offset: Option<usize>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, offset, message)
    }

    pub(super) fn note(offset: Option<usize>, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, offset, message)
    }

    pub(super) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// The diagnostic for a problem in `text`.
    pub(super) fn placed(self, text: &str, file: Option<&Path>) -> Diagnostic {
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

/// Every problem of one reading.
#[derive(Default)]
pub(super) struct Problems {
    kept: Vec<(Problem, Option<String>)>,
    errors: usize,
    others: usize,
    service: Option<String>,
    /// Where each service stands, by its name and agent, for what is found later.
    pub(super) places: Places,
}

pub(super) type Places = HashMap<(String, Option<String>), usize>;

impl Problems {
    pub(super) fn push(&mut self, problem: Problem) {
        let is_error = problem.severity == Severity::Error;
        let count = if is_error { &mut self.errors } else { &mut self.others };
        *count += 1;
        if *count <= MAX_KEPT {
            self.kept.push((problem, self.service.clone()));
        }
    }

    /// Keeps the problem of a failed step, so that reading can go on to find the others.
    pub(super) fn keep<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.push(problem)).ok()
    }

    /// Runs `read` with its problems put down to the service, and drops its result on any error.
    pub(super) fn of_service<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let errors = self.errors;
        let outer = self.service.replace(name.to_owned());
        let result = read(self);
        self.service = outer;
        result.filter(|_| self.errors == errors)
    }

    pub(super) fn error_count(&self) -> usize {
        self.errors
    }

    /// The diagnostics, in the order of `text`.
    pub(super) fn placed(mut self, text: &str, file: Option<&Path>) -> Vec<Diagnostic> {
        self.kept.sort_by_key(|(problem, _)| problem.offset);
        for (count, severity, what) in [
            (self.errors, Severity::Error, "errors"),
            (self.others, Severity::Warning, "warnings and notes"),
        ] {
            if count > MAX_KEPT {
                let message = format!("{} more {what} are not shown", count - MAX_KEPT);
                self.kept.push((Problem::new(severity, None, message), None));
            }
        }
        let mut cursor = Cursor::new(text);
        let place =
            |(problem, service): (Problem, _)| problem.into_diagnostic(&mut cursor, file, service);
        self.kept.into_iter().map(place).collect()
    }
}

/// Finds the lines and columns of rising offsets in one pass over the text.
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

/// A name from a config in backticks, short and with nothing that a terminal would act on.
pub(super) fn quoted(name: &str) -> String {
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
