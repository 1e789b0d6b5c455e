//! What a command prints: text for a person, or one JSON document.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use mcpweave::{Error, composite, config::Diagnostic, forge::ForgeError};

use crate::args::{Global, Usage};

#[derive(Clone, Copy)]
pub(crate) struct Output {
    json: bool,
}

impl Output {
    pub(crate) fn new(global: &Global) -> Self {
        Self { json: global.json }
    }

    /// Prints whichever form was asked for.
    pub(crate) fn print(self, json: impl Display, text: impl FnOnce() -> String) -> Result<()> {
        // Also in a pipe, which may end at a terminal. JSON has the text as it was, in escapes.
        let mut printed = if self.json { escaped(&json.to_string()) } else { harmless(&text()) };
        if !printed.is_empty() && !printed.ends_with('\n') {
            printed.push('\n');
        }
        Ok(io::stdout().lock().write_all(printed.as_bytes())?)
    }

    pub(crate) fn diagnostics(self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            complain(diagnostic.severity, &diagnostic.to_string());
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
            _ => complain("error", &error.to_string()),
        }
        let _ = self.print(json, String::new);
        if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
    }
}

pub(crate) fn complain(severity: impl Display, message: &str) {
    for line in harmless(message).lines() {
        let _ = writeln!(io::stderr(), "{severity}: {line}");
    }
}

/// `text` without the characters by which a server could command a terminal.
pub(crate) fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

/// JSON allows some control characters in its strings as they are.
fn escaped(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Such as `1 tool` and `2 tools`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// As much of `text` as fits a table's cell.
pub(crate) fn first_line(text: Option<&str>) -> String {
    text.and_then(|text| text.lines().next()).unwrap_or("").to_owned()
}

/// Rows in aligned columns.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    use unicode_width::UnicodeWidthStr;

    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| harmless(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)));
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
