//! Text for a terminal, in which the only escape sequences are our own.

use std::{fmt, ops::Add};

use anstyle::{AnsiColor, Style};
use mcpweave::config::Severity;
use unicode_width::UnicodeWidthStr;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
const HEAD: Style = Style::new().bold();

#[derive(Default)]
pub(crate) struct Styled(String);

impl Styled {
    pub(crate) fn new(style: Style, text: &str) -> Self {
        Self(format!("{style}{}{style:#}", strip_controls(text)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends a newline, unless the text is empty or already ends with one.
    pub(crate) fn with_newline(self) -> Self {
        if self.is_empty() || self.0.ends_with('\n') { self } else { self + "\n" }
    }
}

impl From<&str> for Styled {
    fn from(text: &str) -> Self {
        Self(strip_controls(text))
    }
}

impl From<String> for Styled {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl<T: Into<Styled>> Add<T> for Styled {
    type Output = Self;

    fn add(self, more: T) -> Self {
        Self(self.0 + &more.into().0)
    }
}

impl<T: Into<Styled>> FromIterator<T> for Styled {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), Self::add)
    }
}

impl fmt::Display for Styled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Removes the control characters with which a server could send commands to a terminal.
pub(crate) fn strip_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

pub(crate) fn one_line(text: &str) -> String {
    strip_controls(text).replace(['\n', '\t'], " ")
}

/// Returns the coloured prefix for a severity, such as `warning: `.
pub(crate) fn label(severity: Severity) -> Styled {
    let style = match severity {
        Severity::Error => BAD,
        Severity::Warning => WARNING,
        _ => Style::new(),
    };
    Styled::new(style.bold(), &format!("{severity}:")) + " "
}

/// Colours the lines of a unified diff.
pub(crate) fn diff(text: &str) -> Styled {
    let line = |line: &str| match line.trim_start().chars().next() {
        Some('+') => Styled::new(GOOD, line) + "\n",
        Some('-') => Styled::new(BAD, line) + "\n",
        _ => Styled::from(line) + "\n",
    };
    text.split('\n').map(line).collect()
}

/// Formats rows under headers. Cells under `STATUS` or `OUTCOME` are coloured by their meaning.
pub(crate) fn table<const N: usize>(
    heads: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Styled {
    let style = |row, column: usize, cell: &str| match (row, heads[column]) {
        (0, _) => HEAD,
        (_, "STATUS" | "OUTCOME") => status_style(cell),
        _ => Style::new(),
    };
    aligned([heads.map(String::from)].into_iter().chain(rows), style)
}

/// Formats rows as aligned columns, without headers.
pub(crate) fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Styled {
    aligned(rows, |_, _, _| Style::new())
}

fn aligned<const N: usize>(
    rows: impl IntoIterator<Item = [String; N]>,
    style: impl Fn(usize, usize, &str) -> Style,
) -> Styled {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let mut text = Styled::default();
    for (index, row) in rows.iter().enumerate() {
        let mut gap = 0;
        for (column, cell) in row.iter().enumerate() {
            if !cell.is_empty() {
                let padding = " ".repeat(std::mem::take(&mut gap));
                text = text + padding + Styled::new(style(index, column, cell), cell);
            }
            gap += widths[column] - cell.width() + 2;
        }
        text = text + "\n";
    }
    text
}

fn status_style(word: &str) -> Style {
    match word.trim_start_matches("would be ") {
        "healthy" | "ok" | "completed" | "added" | "replaced" => GOOD,
        "initializing" | "warning" | "reconnecting" | "needs_login" | "paused" | "running"
        | "input_required" | "cancelled" | "conflict" => WARNING,
        "idle" | "disabled" | "disconnected" | "skipped" | "pending" | "merged" | "unchanged" => {
            Style::new().dimmed()
        }
        _ => BAD,
    }
}
