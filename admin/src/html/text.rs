//! Shows messages, numbers and times.

use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use maud::{Markup, html};

/// Shows a message, with what is between backticks as code.
pub(crate) fn prose(message: &str) -> Markup {
    html! {
        @for (index, part) in message.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// Like [`prose`], with a capital letter, since the libraries' messages are made to follow `error:`.
pub(crate) fn sentence(message: &str) -> Markup {
    // A message that begins with a name, as in `files: …`, must keep its spelling.
    let is_word = message
        .split(' ')
        .next()
        .is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_lowercase()));
    let (first, rest) =
        message.split_at(usize::from(is_word && !message.is_empty() && !message.starts_with(' ')));
    prose(&(first.to_ascii_uppercase() + rest))
}

/// Writes a number with commas between its thousands.
pub(crate) fn number(value: usize) -> String {
    match value / 1_000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", number(thousands), value % 1_000),
    }
}

pub(crate) fn count(value: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

pub(crate) fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

pub(crate) fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..10.0 => format!("{milliseconds:.1} ms"),
        ..1_000.0 => format!("{milliseconds:.0} ms"),
        ..120_000.0 => format!("{:.1} s", milliseconds / 1_000.0),
        _ => format!("{:.0} min", milliseconds / 60_000.0),
    }
}

/// Shows a time of day. The script puts it in the reader's time zone.
pub(crate) fn clock(time: SystemTime) -> Markup {
    let text = humantime::format_rfc3339_seconds(time).to_string();
    html! { time data-clock datetime=(text) { (text) } }
}

/// Shows how far a time is from now, such as `3 min ago`.
pub(crate) fn relative(time: SystemTime) -> Markup {
    let rounded = |span: Duration| match span.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3_600 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", (seconds + 43_200) / 86_400),
    };
    let text = match time.elapsed() {
        Ok(past) if past.as_secs() < 5 => "just now".into(),
        Ok(past) => format!("{} ago", rounded(past)),
        Err(future) => format!("in {}", rounded(future.duration())),
    };
    html! { time datetime=(humantime::format_rfc3339_seconds(time).to_string()) { (text) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_stay_text() {
        assert_eq!(sentence("no `<b>` & more").0, "No <code>&lt;b&gt;</code> &amp; more");
        for unchanged in ["files: it failed", "é", " x", ""] {
            assert_eq!(sentence(unchanged).0, unchanged);
        }
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1_005, 12_000_345].map(number), ["0", "999", "1,005", "12,000,345"]);
    }
}
