//! Converts Python's `str(cfg)` output into text that a lenient JSON parser accepts.
//!
//! Each token keeps its offset. Nesting is checked on the way, before any parser recurses.

use super::{MAX_DEPTH, too_deep};
use crate::problem::Problem;

pub(super) fn to_json(text: &str) -> Result<String, Problem> {
    let mut json = String::with_capacity(text.len());
    let mut depth = 0_usize;
    let mut is_first_token = true;
    // In JSON, the `\x64` of a Windows path is a mistake to report, not an escape.
    let mut is_python = false;
    while let Some(first) = text[json.len()..].chars().next() {
        let (offset, rest) = (json.len(), &text[json.len()..]);
        let line = || &rest[..rest.find(['\n', '\r']).unwrap_or(rest.len())];
        match first {
            '/' if rest.starts_with("//") => json.push_str(line()),
            '/' if rest.starts_with("/*") => {
                json.push_str(rest[2..].find("*/").map_or(rest, |end| &rest[..end + 4]));
            }
            '#' => pad(&mut json, offset + line().len()),
            _ if first.is_whitespace() => json.push(first),
            _ => {
                match first {
                    '"' | '\'' => {
                        is_python |= first == '\'';
                        copy_string(rest, first, is_python, &mut json)?;
                    }
                    '{' | '[' | '(' if depth == MAX_DEPTH => return Err(too_deep(Some(offset))),
                    '{' | '[' | '(' => {
                        depth += 1;
                        json.push(if first == '(' { '[' } else { first });
                    }
                    '}' | ']' | ')' => {
                        depth = depth.saturating_sub(1);
                        json.push(if first == ')' { ']' } else { first });
                    }
                    // A leftover separator, where the text was cut from a larger document.
                    ',' | ';'
                        if depth == 0 && (is_first_token || rest[1..].trim_start().is_empty()) =>
                    {
                        json.push(' ');
                    }
                    _ if first.is_alphanumeric() => copy_word(rest, is_first_token, &mut json),
                    _ => json.push(first),
                }
                is_first_token = false;
            }
        }
    }
    Ok(json)
}

pub(super) fn unclosed_string(offset: usize) -> Problem {
    Problem::error(Some(offset), "invalid JSON: this string is not closed on its line")
        .fix(r"add the quotation mark; a backslash before it must be written `\\`")
}

fn pad(json: &mut String, to_length: usize) {
    json.extend(std::iter::repeat_n(' ', to_length.saturating_sub(json.len())));
}

fn copy_word(rest: &str, is_first_token: bool, json: &mut String) {
    let after = rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    let word = &rest[..rest.len() - after.len()];
    match (word, after.trim_start().strip_prefix('=')) {
        // `cfg = {…}`
        (_, Some(value)) if is_first_token && value.trim_start().starts_with(['{', '[']) => {
            pad(json, json.len() + rest.len() - value.len());
        }
        ("True", _) => json.push_str("true"),
        ("False", _) => json.push_str("false"),
        ("None", _) => json.push_str("null"),
        _ => json.push_str(word),
    }
}

fn copy_string(rest: &str, quote: char, is_python: bool, json: &mut String) -> Result<(), Problem> {
    let offset = json.len();
    json.push(quote);
    let mut body = &rest[1..];
    while let Some(at) = body.find([quote, '\\', '\n', '\r']) {
        json.push_str(&body[..at]);
        body = &body[at..];
        if let Some(after) = body.strip_prefix(quote) {
            json.push(quote);
            pad(json, offset + rest.len() - after.len());
            return Ok(());
        }
        let Some(escape) = body.strip_prefix('\\') else { break };
        if let Some((character, after)) = python_escape(escape).filter(|_| is_python) {
            if character == quote || character == '\\' {
                json.push('\\');
            }
            json.push(character);
            body = after;
        } else {
            let Some(escaped) = escape.chars().next() else { break };
            json.extend(['\\', escaped]);
            body = &escape[escaped.len_utf8()..];
        }
    }
    Err(unclosed_string(offset))
}

/// Decodes `xNN` or `UNNNNNNNN`, which `repr` writes for characters that do not print.
fn python_escape(escape: &str) -> Option<(char, &str)> {
    let digits = match escape.chars().next()? {
        'x' => 2,
        'U' => 8,
        _ => return None,
    };
    let (hex, after) = escape[1..].split_at_checked(digits)?;
    Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, after))
}
