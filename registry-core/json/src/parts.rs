//! Walks the parts of a large value one at a time, in memory that does not grow with it.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Number, value::RawValue};

use crate::{Json, json::PIECE_BYTES};

/// Deeper parts are compared by their text.
const MAX_COMPARED_DEPTH: usize = 64;

/// An iterator over the items of an array, each still unparsed. A clone resumes from the same item.
#[derive(Debug, Clone)]
pub struct Items {
    array: Json,
    /// The position after the bracket or the last item.
    offset: usize,
}

impl Iterator for Items {
    type Item = Json;

    fn next(&mut self) -> Option<Json> {
        let text = self.array.text();
        let rest = text[self.offset..].trim_start().trim_start_matches(',');
        if rest.starts_with(']') {
            return None;
        }
        let item = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?;
        self.offset = item.get().as_bytes().as_ptr_range().end.addr() - text.as_ptr().addr();
        Some(Json::within(&self.array.0, item))
    }
}

impl Json {
    /// Returns an iterator over the items, or `None` if this is not an array.
    pub fn items(&self) -> Option<Items> {
        self.0.starts_with('[').then(|| Items { array: self.clone(), offset: 1 })
    }

    /// Splits a string into strings of about 64 KiB, between whole characters. Returns `None` if this
    /// is not a string.
    pub fn string_pieces(&self) -> Option<impl Iterator<Item = Json>> {
        let mut rest = self.0.strip_prefix('"')?.strip_suffix('"')?;
        Some(std::iter::from_fn(move || {
            let piece;
            (piece, rest) = rest.split_at(end_of_piece(rest));
            (!piece.is_empty()).then(|| Self(["\"", piece, "\""].concat().into()))
        }))
    }

    /// Returns whether both are the same value, whatever their white space, escapes and order of
    /// keys. `1.0` is the same as `1`.
    pub fn is_same_value(&self, other: &Self) -> bool {
        is_same(self, other, 0)
    }
}

/// Finds a place to cut the content of a string that is within no escape, character or surrogate pair.
fn end_of_piece(content: &str) -> usize {
    let (bytes, mut end) = (content.as_bytes(), 0);
    let is_low_surrogate = |at: usize| {
        matches!(bytes[at..], [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..])
    };
    while end < bytes.len()
        && (end < PIECE_BYTES || !content.is_char_boundary(end) || is_low_surrogate(end))
    {
        end += match bytes[end..] {
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
    }
    end
}

fn is_same(left: &Json, right: &Json, depth: usize) -> bool {
    if left == right || depth > MAX_COMPARED_DEPTH {
        return left == right;
    }
    if let Some((mut left, mut right)) = left.items().zip(right.items()) {
        return left.all(|a| right.next().is_some_and(|b| is_same(&a, &b, depth + 1)))
            && right.next().is_none();
    }
    if let Some((left, right)) = left.to_object().and_then(|left| Some((left, right.to_object()?)))
    {
        let [left, right] = [&left, &right].map(|it| it.iter().collect::<HashMap<_, _>>());
        return left.len() == right.len()
            && left
                .iter()
                .all(|(key, a)| right.get(key).is_some_and(|b| is_same(a, b, depth + 1)));
    }
    match (left.text().parse::<Number>(), right.text().parse::<Number>()) {
        (Ok(a), Ok(b)) if a.is_f64() != b.is_f64() => a.as_f64() == b.as_f64(),
        (Ok(a), Ok(b)) => a == b,
        _ => right.0.starts_with('"') && left.as_str().is_some_and(|a| right.as_str() == Some(a)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json {
        Json::parse(text).unwrap()
    }

    #[test]
    fn items_are_found_however_they_are_spaced() {
        for text in ["[]", "[ \n]", "[1,-2.5e3,null]", " [ [ ] ,\n{\"a\": [1, 2]}\t, \",]\" , 7 ] "]
        {
            let array = json(text);
            let expected: Vec<&RawValue> = array.to().unwrap();
            let found: Vec<_> = array.items().unwrap().map(|item| item.to_string()).collect();
            assert_eq!(found, expected.iter().map(|it| it.get()).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_long_string_is_cut_within_no_escape_or_character() {
        for unit in [r"\ud83d\ude00", r"\\u", "😀", r"\n"] {
            for shift in 0..12 {
                let text =
                    json(&format!("\"{}{}\"", "x".repeat(PIECE_BYTES - shift), unit.repeat(9)));
                let pieces: String =
                    text.string_pieces().unwrap().map(|it| it.to::<String>().unwrap()).collect();
                assert!(pieces == text.to::<String>().unwrap(), "{unit} at {shift}");
            }
        }
    }

    #[test]
    fn spelling_makes_no_difference_to_a_value() {
        let value = json(r#"{"a": [1.0, "\u00e9"], "b": {}}"#);
        assert!(value.is_same_value(&json(r#"{"b":{ },"a":[1,"é"]}"#)));
        for other in [
            r#"{"a":[1,"é",2],"b":{}}"#,
            r#"{"a":[1],"b":{}}"#,
            r#"{"a":["1","é"],"b":{}}"#,
            r#"{"a":[1,"é"]}"#,
        ] {
            assert!(!value.is_same_value(&json(other)), "{other}");
        }
    }
}
