//! Shows JSON indented. Parsing it would round long numbers and drop repeated keys.

use maud::{Markup, html};

use super::text::size;

/// A browser becomes slow with much more in one block.
const MAX_SHOWN_BYTES: usize = 256 * 1024;
/// Deeper levels are not indented further, so that the text grows no faster than its source.
const MAX_INDENT: usize = 20;

pub(crate) fn json_block(json: &str) -> Markup {
    let shown = &json[..json.floor_char_boundary(MAX_SHOWN_BYTES)];
    html! {
        pre tabindex="0" { (indented(shown)) }
        @if shown.len() < json.len() {
            p.hint { "Only the first " (size(shown.len() as u64)) " of " (size(json.len() as u64)) " are shown." }
        }
    }
}

fn indented(json: &str) -> String {
    let (mut text, mut depth, mut characters) = (String::new(), 0_usize, json.chars());
    let new_line = |text: &mut String, depth: usize| {
        text.push('\n');
        text.extend(std::iter::repeat_n("  ", depth.min(MAX_INDENT)));
    };
    while let Some(character) = characters.next() {
        let is_first_inside = text.ends_with(['{', '[']);
        match character {
            ' ' | '\n' | '\r' | '\t' => continue,
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                if !is_first_inside {
                    new_line(&mut text, depth);
                }
            }
            _ if is_first_inside || text.ends_with(',') => new_line(&mut text, depth),
            _ => {}
        }
        text.push(character);
        match character {
            '{' | '[' => depth += 1,
            ':' => text.push(' '),
            '"' => {
                while let Some(inside) = characters.next() {
                    text.push(inside);
                    match inside {
                        '"' => break,
                        '\\' => text.extend(characters.next()),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_space_between_tokens_changes() {
        let json = r#"{"a":[ 12345678901234567890123,{} ],"a" : "{x, \"y\":\\"}"#;

        let expected = "{\n  \"a\": [\n    12345678901234567890123,\n    {}\n  ],\n  \"a\": \"{x, \\\"y\\\":\\\\\"\n}";
        assert_eq!(indented(json), expected);
    }
}
