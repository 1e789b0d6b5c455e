//! Finds credentials inside one argument or URL.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    Masker, Suspicion,
    names::{is_secret_name, is_token},
    redactor::as_basic,
};
use crate::variable;

/// Masks `text`, which follows the argument `previous`.
pub(super) fn mask(masker: &mut Masker<'_>, text: &str, previous: &str) -> String {
    // One level only: JSON in a string in JSON can nest without bound.
    if text.starts_with('{')
        && !masker.is_in_json_text
        && let Ok(mut json) = serde_json::from_str::<Value>(text)
    {
        let before = masker.hidden.len();
        let suspicion = if takes_secret(previous) { Suspicion::Likely } else { Suspicion::None };
        masker.is_in_json_text = true;
        masker.mask(&mut json, suspicion);
        masker.is_in_json_text = false;
        return if masker.hidden.len() == before { text.to_owned() } else { json.to_string() };
    }
    // An argument is one value even with spaces in it, unless it is a shell's script.
    let is_script = matches!(previous, "-c" | "-lc" | "/c" | "/C" | "-Command");
    let whole = if is_script { None } else { named_value(masker, text, previous) };
    whole.unwrap_or_else(|| words(masker, text))
}

/// Masks a value that may have several parts, such as `host=db password=x`.
pub(super) fn mask_as_script(masker: &mut Masker<'_>, text: &str) -> String {
    mask(masker, text.trim_start(), "-c")
}

/// Masks word by word, as a script or a connection string needs.
fn words(masker: &mut Masker<'_>, text: &str) -> String {
    let (mut masked, mut previous, mut rest) = (String::new(), "", text);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(word_length(rest));
        let inner = word.trim_matches(['"', '\'']);
        let start = word.len() - word.trim_start_matches(['"', '\'']).len();
        masked += &word[..start];
        // After `Authorization: Bearer`, the credential is still to come.
        if matches!(inner, "Bearer" | "Basic") {
            masked += inner;
        } else {
            masked += &named_value(masker, inner, previous).unwrap_or_else(|| url(masker, inner));
            previous = inner;
        }
        masked += &word[start + inner.len()..];
        rest = after.trim_start_matches(is_gap);
        masked += &after[..after.len() - rest.len()];
    }
    masked
}

fn is_gap(character: char) -> bool {
    character.is_whitespace() || character == ';'
}

/// Returns the length of the first word. Quotes and braces hold a word together.
fn word_length(text: &str) -> usize {
    let mut closer = None;
    for (at, character) in text.char_indices() {
        match (closer, character) {
            (None, '"' | '\'') => closer = Some(character),
            (None, '{') => closer = Some('}'),
            (None, _) if is_gap(character) => return at,
            _ if closer == Some(character) => closer = None,
            _ => {}
        }
    }
    text.len()
}

fn takes_secret(previous: &str) -> bool {
    let is_label = previous.starts_with('-') || previous.ends_with(':');
    is_label && !previous.contains('=') && is_secret_name(previous)
}

fn takes_header(flag: &str) -> bool {
    matches!(flag, "-H" | "--header" | "--headers")
}

/// Masks a value that its flag, its name or its shape marks as secret.
fn named_value(masker: &mut Masker<'_>, text: &str, previous: &str) -> Option<String> {
    if takes_secret(previous) && !text.starts_with("--")
        || is_token(text)
        || text.starts_with("Bearer ")
    {
        return Some(masker.hide(text));
    }
    // `--env=NAME=value` and `--header=Name: value` name their value twice.
    let (mut flag, mut rest) = (previous, text);
    for _ in 0..2 {
        let at = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))?;
        let (name, is_assignment) = (&rest[..at], rest[at..].starts_with('='));
        if !is_assignment && (!rest[at..].starts_with(':') || rest[at..].starts_with("://")) {
            return None;
        }
        let value = rest[at + 1..].trim_start();
        let is_variable = is_assignment && variable::is_upper_case_name(name);
        let start = &text[..text.len() - value.len()];
        if is_variable || takes_header(flag) || is_secret_name(name) || is_token(value) {
            return Some(format!("{start}{}", masker.hide_setting(name, value)));
        } else if is_assignment && value.starts_with('{') && !masker.is_in_json_text {
            let is_json = serde_json::from_str::<Value>(value).is_ok();
            return is_json.then(|| format!("{start}{}", mask(masker, value, "")));
        }
        (flag, rest) = (name, value);
    }
    None
}

/// Splits a URL into its start, its user and password (if any), and the rest.
fn split_user(text: &str) -> Option<(&str, &str, &str)> {
    let (start, rest) = text.split_at(text.find("://")? + 3);
    let authority = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
    // People leave `/` and `#` unescaped in passwords; then what follows the `:` is no port.
    let has_raw_password = !authority.starts_with('[')
        && authority.rsplit_once(':').is_some_and(|(_, port)| {
            !port.contains(['@', '$', '}']) && port.parse::<u16>().is_err()
        });
    let at = if has_raw_password { rest.rfind('@') } else { authority.rfind('@') };
    let (user, rest) = rest.split_at(at.unwrap_or(0));
    Some((start, user, rest))
}

pub(super) fn password_in_url(text: &str) -> Option<&str> {
    let (_, password) = split_user(text)?.1.split_once(':')?;
    Some(password).filter(|password| !password.is_empty())
}

/// Masks the credentials of a URL; other text comes back unchanged.
fn url(masker: &mut Masker<'_>, text: &str) -> String {
    let Some((start, user, rest)) = split_user(text) else { return connection(masker, text) };
    masker.credentials.extend(as_basic(&percent_decode_str(user).decode_utf8_lossy()));
    let mut masked = start.to_owned();
    // Some services take the token as the user, with a dummy password.
    masked += &match user.split_once(':') {
        Some((name, password)) if name.len() < 20 && !password.is_empty() => {
            format!("{name}:{}", masker.hide(password))
        }
        Some((name, password)) if !name.contains('{') => {
            format!("{}:{}", masker.hide(name), masker.hide(password))
        }
        _ => masker.hide(user),
    };
    let (path, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    for (index, segment) in path.split('/').enumerate() {
        masked += if index == 0 { "" } else { "/" };
        let is_secret = index > 0 && (is_token(segment) || is_opaque(segment));
        masked += &if is_secret { masker.hide(segment) } else { segment.to_owned() };
    }
    for part in query.split_inclusive(['?', '&', '#']) {
        let pair = part.trim_end_matches(['?', '&', '#']);
        masked += &match pair.split_once('=') {
            Some((name, value)) if is_secret_name(name) || is_token(value) || is_opaque(value) => {
                format!("{name}={}", masker.hide(value))
            }
            _ => pair.to_owned(),
        };
        masked += &part[pair.len()..];
    }
    masked
}

/// Masks `user:password@host:port`, and Go's `user:password@tcp(host)/db`.
fn connection(masker: &mut Masker<'_>, text: &str) -> String {
    let parts = text.rsplit_once('@').and_then(|(user, host)| Some((user.split_once(':')?, host)));
    // An image's digest and a package's version follow an `@` too.
    let is_host = |host: &str| {
        let port = host.split('/').next().and_then(|it| it.rsplit_once(':')?.1.parse::<u16>().ok());
        port.is_some() || ["tcp(", "unix(", "(", "/"].iter().any(|start| host.starts_with(start))
    };
    match parts {
        Some(((user, password), host)) if !password.is_empty() && is_host(host) => {
            format!("{user}:{}@{host}", masker.hide(password))
        }
        _ => text.to_owned(),
    }
}

/// Whether the text looks generated: some hosts make the address itself the credential.
fn is_opaque(text: &str) -> bool {
    text.len() >= 32
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_=%".contains(c))
        && text.chars().filter(char::is_ascii_digit).count() >= 3
}
