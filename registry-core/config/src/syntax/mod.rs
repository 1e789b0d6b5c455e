//! Parses text into a tree: picks the syntax, and defines the limits that all syntaxes share.

mod fence;
mod json;
mod python;
mod toml;
mod tree;
mod yaml;

use crate::problem::Problem;
pub(crate) use tree::{Kind, Node};

pub(crate) const MAX_BYTES: usize = 8 << 20;
pub(crate) const TOO_LARGE: &str = "larger than the size limit of 8 MiB";
pub(crate) const EMPTY: &str = "the config is empty";
const MAX_DEPTH: usize = 64;
const NO_BREAK_SPACE: char = '\u{a0}';

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    Yaml,
    Toml,
}

impl Syntax {
    /// Returns the syntax that a file's extension or a code block's label names.
    fn named(label: &str) -> Option<Self> {
        match label.to_ascii_lowercase().as_str() {
            "json" | "jsonc" | "json5" | "js" | "javascript" | "py" | "python" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }

    /// Returns the syntaxes that `text` may be in, likeliest first.
    ///
    /// YAML is never tried on what looks like JSON: it would read many typos as something else.
    fn guessed(text: &str) -> &'static [Self] {
        let mut lines = text.split(['\n', '\r']).map(str::trim);
        let line = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or("");
        let is_table_header = line.starts_with('[')
            && line.trim_start_matches(['[', ' ']).starts_with(char::is_alphabetic);
        let is_assignment = line.find(['=', ':']).is_some_and(|at| line[at..].starts_with('='));
        match line.chars().next() {
            _ if is_table_header => &[Self::Toml, Self::Json],
            Some('[') => &[Self::Json, Self::Toml],
            Some('{' | '/' | ',' | '(') => &[Self::Json],
            // A TOML table is seldom opened at the end of a line, as a Python dict is.
            _ if is_assignment && line.ends_with('{') => &[Self::Json, Self::Toml],
            _ if is_assignment => &[Self::Toml, Self::Json],
            Some('"' | '\'') if line.contains(['{', '[', ',']) => &[Self::Json],
            Some('"' | '\'') => &[Self::Json, Self::Yaml],
            _ => &[Self::Yaml, Self::Json],
        }
    }

    fn parse(self, text: &str) -> Result<Node, Problem> {
        let root = match self {
            Self::Json => json::parse(text),
            Self::Yaml => {
                yaml::parse(text).map_err(|problem| explain_no_break_space(problem, text))
            }
            Self::Toml => {
                toml::parse(text).map_err(|problem| explain_no_break_space(problem, text))
            }
        }?;
        match root.kind {
            // The braces added around a fragment count too.
            _ if root.height() > MAX_DEPTH => Err(too_deep(None)),
            Kind::Map(_) | Kind::List(_) => Ok(root),
            Kind::Null => Err(empty()),
            _ => Err(Problem::error(None, "this is not a JSON, YAML or TOML object or list")),
        }
    }
}

/// Parses a document, or the one code block of a README that holds one.
pub(crate) fn parse(text: &str, extension: Option<&str>) -> Result<Node, Problem> {
    if text.len() > MAX_BYTES {
        return Err(too_large());
    }
    if text.trim().is_empty() {
        return Err(empty());
    }
    if let Some(offset) = text.find('\0') {
        let message = "the text has a NUL byte, so it is binary or UTF-16";
        return Err(Problem::error(Some(offset), message).fix("save it as UTF-8"));
    }
    let named = extension.and_then(Syntax::named);
    parse_as(text, named).or_else(|problem| fence::parse(text).unwrap_or(Err(problem)))
}

/// Parses `text` in the first syntax that fits, or returns the error of the likeliest.
fn parse_as(text: &str, named: Option<Syntax>) -> Result<Node, Problem> {
    let guessed = Syntax::guessed(text);
    let likeliest = named.unwrap_or(guessed[0]);
    likeliest.parse(text).or_else(|problem| {
        let mut others = guessed.iter().filter(|syntax| **syntax != likeliest);
        others.find_map(|syntax| syntax.parse(text).ok()).ok_or(problem)
    })
}

/// Text copied from a web page has no-break spaces, which look like the spaces that a syntax needs.
fn explain_no_break_space(problem: Problem, text: &str) -> Problem {
    let is_in_syntax = |at: &usize| {
        let (before, after) = (&text[..*at], &text[at + NO_BREAK_SPACE.len_utf8()..]);
        before.ends_with([':', '=', '-', '\n', ' ']) || after.starts_with('=')
    };
    let mut spaces = text.match_indices(NO_BREAK_SPACE).map(|(at, _)| at);
    spaces
        .find(is_in_syntax)
        .filter(|at| Some(*at) <= problem.offset)
        .map_or(problem, |at| no_break_space(Some(at)))
}

fn no_break_space(offset: Option<usize>) -> Problem {
    Problem::error(offset, "this is a no-break space").fix("replace each with a plain space")
}

fn empty() -> Problem {
    Problem::error(None, EMPTY)
}

fn too_large() -> Problem {
    Problem::error(None, format!("the config is {TOO_LARGE}"))
}

fn too_deep(offset: Option<usize>) -> Problem {
    Problem::error(offset, format!("nesting is deeper than the limit of {MAX_DEPTH} levels"))
}
