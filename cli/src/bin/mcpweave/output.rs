//! What a command prints: text for a person, or one JSON document.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::Result;
use mcpweave::{
    Error, Object, composite,
    config::{Diagnostic, Severity},
    forge::ForgeError,
};

use crate::{
    args::{Global, Usage},
    spinner,
    styled::{Styled, label},
};

#[derive(Clone, Copy)]
pub(crate) struct Output {
    json: bool,
}

impl Output {
    pub(crate) fn new(global: &Global) -> Self {
        Self { json: global.json }
    }

    /// Prints whichever form was asked for.
    pub(crate) fn print<T: Into<Styled>>(
        self,
        json: impl Display,
        text: impl FnOnce() -> T,
    ) -> Result<()> {
        if self.json {
            return Ok(writeln!(io::stdout(), "{}", escaped(&json.to_string()))?);
        }
        Ok(write!(anstream::stdout().lock(), "{}", text().into().with_newline())?)
    }

    /// Like [`print`](Self::print), for a list. If it is truncated, `cut` is the note that says so.
    pub(crate) fn print_list<T: Into<Styled>>(
        self,
        mut json: Object,
        cut: Option<String>,
        text: impl FnOnce() -> T,
    ) -> Result<()> {
        if cut.is_some() {
            json.set("truncated", serde_json::Value::Bool(true).into());
        }
        self.print(json, text)?;
        cut.inspect(|cut| print_diagnostic(Severity::Note, cut));
        Ok(())
    }

    pub(crate) fn diagnostics(self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            print_diagnostic(diagnostic.severity, &diagnostic.to_string());
        }
    }

    pub(crate) fn failure(self, error: &anyhow::Error) -> ExitCode {
        // The reader, such as `head`, has all that it wanted.
        if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        let mut json = serde_json::json!({"error": error.to_string()});
        match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
            (Some(Error::Config(diagnostics)), ..)
            | (_, Some(ForgeError::Invalid(diagnostics)), _)
            | (.., Some(composite::Error::Invalid(diagnostics))) => {
                self.diagnostics(diagnostics);
                json["diagnostics"] = serde_json::json!(diagnostics);
            }
            _ => print_diagnostic(Severity::Error, &error.to_string()),
        }
        let _ = self.print(json, String::new);
        if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
    }
}

pub(crate) fn print_diagnostic(severity: Severity, message: &str) {
    let lines: Styled = message.lines().map(|line| label(severity) + line + "\n").collect();
    spinner::write_to_stderr(lines.to_string().as_bytes());
}

/// Escapes the control characters that JSON allows unescaped in strings.
pub(crate) fn escaped(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Formats a count with its noun, such as `1 tool` or `2 tools`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns the note for a list that `--limit` or a similar flag has truncated.
pub(crate) fn truncation_note(number: usize, noun: &str) -> String {
    format!("the list is cut to the last {}; there are more, which -n shows", count(number, noun))
}

/// Returns the first line of `text`, for a table's cell.
pub(crate) fn first_line(text: Option<&str>) -> String {
    text.and_then(|text| text.lines().next()).unwrap_or("").to_owned()
}

/// Formats `path` with `~` for the home folder.
pub(crate) fn short_path(path: &Path) -> String {
    let home = std::env::home_dir().filter(|home| cfg!(unix) && home.parent().is_some());
    let within = home.and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    within.as_deref().unwrap_or(path).display().to_string()
}
