//! What a command prints: text for a person, or one JSON document.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::Result;

use crate::args::Global;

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
        let mut printed = if self.json { json.to_string() } else { text() };
        if io::stdout().is_terminal() {
            printed = harmless(&printed);
        }
        if !printed.is_empty() && !printed.ends_with('\n') {
            printed.push('\n');
        }
        match io::stdout().lock().write_all(printed.as_bytes()) {
            // The reader, such as `head`, has all that it wanted.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }

    pub(crate) fn failure(self, error: &anyhow::Error) -> ExitCode {
        let message = error.to_string();
        for line in harmless(&message).lines() {
            let _ = writeln!(io::stderr(), "error: {line}");
        }
        let _ = self.print(serde_json::json!({"error": message}), String::new);
        ExitCode::FAILURE
    }
}

/// `text` without the characters by which a server could command a terminal.
pub(crate) fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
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
