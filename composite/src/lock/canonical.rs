//! Prints JSON in a canonical form, without rounding numbers or dropping duplicate keys.

use std::fmt::Write;

use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{DefaultIgnorableCodePoint, GeneralCategory as Category},
};
use mcpweave_registry_core::Json;

/// Deeper values are printed as written. A definition is nested deeper in the lock file than on its
/// own, so printing the lock reformats nothing that the comparison leaves alone.
const MAX_DEPTH: usize = 64;

/// Prints `json` on one line, with sorted keys.
pub(super) fn compact(json: &Json) -> String {
    let mut out = String::with_capacity(json.text().len());
    write(json, 0, false, &mut out);
    out
}

/// Prints `json` with one value per line, and sorted keys.
pub(super) fn pretty(json: &Json) -> String {
    let mut out = String::new();
    write(json, 0, true, &mut out);
    out + "\n"
}

fn write(json: &Json, depth: usize, is_pretty: bool, out: &mut String) {
    let (brackets, parts): (_, Vec<_>) = match json.text().as_bytes()[0] {
        b'"' => {
            return write_escaped(
                &json.as_str().map_or(json.clone(), |it| Json::string(&it)).to_string(),
                out,
            );
        }
        b'{' if depth < MAX_DEPTH => {
            let object = json.to_object().unwrap_or_default();
            let mut members: Vec<_> =
                object.iter().map(|(key, it)| (Some(key.to_owned()), it.clone())).collect();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            (['{', '}'], members)
        }
        b'[' if depth < MAX_DEPTH => {
            (['[', ']'], json.to_items().into_iter().flatten().map(|it| (None, it)).collect())
        }
        _ => return write_escaped(&json.text().replace(['\n', '\r'], " "), out),
    };
    let new_line = |depth: usize, out: &mut String| {
        if is_pretty {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth));
        }
    };
    out.push(brackets[0]);
    for (index, (key, value)) in parts.iter().enumerate() {
        out.push_str(if index == 0 { "" } else { "," });
        new_line(depth + 1, out);
        if let Some(key) = key {
            write_escaped(&format!("\"{key}\":{}", if is_pretty { " " } else { "" }), out);
        }
        write(value, depth + 1, is_pretty, out);
    }
    if !parts.is_empty() {
        new_line(depth, out);
    }
    out.push(brackets[1]);
}

/// Escapes the characters that a model reads and a reviewer would not see.
fn write_escaped(text: &str, out: &mut String) {
    for c in text.chars() {
        if matches!(c, '\t' | ' '..='~') || !is_invisible(c) {
            out.push(c);
            continue;
        }
        for unit in c.encode_utf16(&mut [0; 2]) {
            let _ = write!(out, "\\u{unit:04x}");
        }
    }
}

fn is_invisible(c: char) -> bool {
    use Category::{Control, Format, LineSeparator, ParagraphSeparator};
    let category = CodePointMapData::<Category>::new().get(c);
    matches!(category, Control | Format | LineSeparator | ParagraphSeparator)
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> String {
        compact(&Json::parse(text).unwrap())
    }

    #[test]
    fn order_spacing_and_escapes_make_no_difference() {
        assert_eq!(
            of(r#"{ "b": [ {"y": "\u00e9\/", "x": 1} ], "\u0061": {} }"#),
            r#"{"a":{},"b":[{"x":1,"y":"é/"}]}"#
        );
    }

    #[test]
    fn what_a_parser_would_lose_and_a_reader_overlook_is_kept_and_shown() {
        let kept = r#"{"a":2,"a":1,"cut":"\ud83d","n":123456789012345678901234567891}"#;
        assert_eq!(of(kept), kept);
        assert_eq!(of("\"a\u{200b}\u{e0041}\""), r#""a\u200b\udb40\udc41""#);
        assert_eq!(of("\"\u{3164}\u{fff9}\u{2028}\u{7f}\""), r#""\u3164\ufff9\u2028\u007f""#);
        assert_eq!(of("\"हिंदी 天\""), "\"हिंदी 天\"");
    }

    #[test]
    fn printing_changes_nothing_however_deep_it_goes() {
        let deep = of(&format!("{}0{}", "{\"b\": 1,\n\"a\": [".repeat(300), "]}".repeat(300)));
        let printed = pretty(&Json::parse(format!("[[{deep}]]")).unwrap());
        let inner = printed.trim().trim_matches(['[', ']', ' ', '\n']);
        assert_eq!(of(inner), deep);
    }
}
