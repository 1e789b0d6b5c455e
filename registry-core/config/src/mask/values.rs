//! Tells a credential from a plain setting, by its value and the name that it has.

use std::path::Path;

use super::{
    credentials_in,
    names::{is_descriptive, is_secret_name, is_setting_name, is_token},
};

/// Whether the variable or header `name` is, or holds, a credential when it has this `value`.
pub fn is_credential(name: &str, value: &str) -> bool {
    is_whole_credential(name, value)
        || generated_parts(name, value).next().is_some()
        || !credentials_in(value.into()).is_empty()
}

/// Returns the parts of a value that look like a key, as in a webhook's URL or in `123:AAH…`.
pub(super) fn generated_parts<'v>(
    name: &str,
    value: &'v str,
) -> impl Iterator<Item = &'v str> + use<'v> {
    let value = if is_setting_name(name) || is_plain(value) { "" } else { value };
    let parts = value.split(|it: char| !it.is_ascii_alphanumeric() && it != '_' && it != '-');
    parts.filter(|part| looks_generated(part))
}

/// Checks whether the whole `value` of a variable or header that a config sets or refers to should
/// be kept secret. If the name gives no hint, a value that could be a password is secret.
pub(crate) fn is_secret_variable(name: &str, value: &str) -> bool {
    const LONGEST_SETTING: usize = 15;
    let has_mixed_case = value.bytes().skip(1).any(|byte| byte.is_ascii_uppercase())
        && value.bytes().any(|byte| byte.is_ascii_lowercase());
    let could_be_password = (value.len() > LONGEST_SETTING || has_mixed_case)
        && !value.contains([' ', ',', ':', '.', '/', '\\']);
    is_whole_credential(name, value) || could_be_password && !is_setting_name(name)
}

/// Checks whether a variable could be a password: its value is one word, and its name is not that
/// of a common setting.
pub(crate) fn may_be_password(name: &str, value: &str) -> bool {
    const SHORTEST_PASSWORD: usize = 6;
    value.len() >= SHORTEST_PASSWORD
        && !value.contains([' ', ',', ':', '/', '\\', '='])
        && !(is_plain(value) || is_setting_name(name) || is_descriptive(name))
}

fn is_whole_credential(name: &str, value: &str) -> bool {
    let is_id = name
        .get(name.len().saturating_sub(3)..)
        .is_some_and(|end| end.eq_ignore_ascii_case("_id") || end.eq_ignore_ascii_case("-id"));
    (is_secret_name(name) && name != "PWD" || is_token(value) || !is_id && looks_generated(value))
        && !is_plain(value)
}

/// Checks whether the value is an on/off flag or a path, which is never a credential.
pub fn is_plain(value: &str) -> bool {
    const SWITCHES: &[&str] = &["", "0", "1", "false", "no", "none", "off", "on", "true", "yes"];
    // A password may start with a slash, and one key in 64 that is written in base64 does.
    let looks_like_path = || {
        value.matches('/').count() > 1
            && value.chars().all(|it| it.is_alphanumeric() || "/._-+@: ".contains(it))
            && !looks_generated(value)
    };
    let is_unix_path =
        || value.starts_with('/') && (looks_like_path() || Path::new(value).exists());
    SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch))
        || ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || matches!(value.get(1..3), Some(":\\" | ":/"))
        || is_unix_path()
}

/// Checks whether the value looks like hexadecimal, base64 or a UUID, as generated keys do.
fn looks_generated(value: &str) -> bool {
    const SHORTEST_RUN: usize = 16;
    let has = |run: &str, kind: fn(&u8) -> bool| run.as_bytes().iter().any(kind);
    let is_mixed = |run: &str| {
        run.len() >= SHORTEST_RUN
            && has(run, u8::is_ascii_digit)
            && has(run, u8::is_ascii_alphabetic)
    };
    let is_hexadecimal = value.len() >= 2 * SHORTEST_RUN
        && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_base64 = value.len() > SHORTEST_RUN + 4
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 4 >= value.len()
        && has(value, u8::is_ascii_lowercase);
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(&byte))
        && (is_hexadecimal || is_base64 || value.split(['_', '-', '/']).any(is_mixed))
}
