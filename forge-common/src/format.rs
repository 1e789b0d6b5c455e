//! The output formats of a reply: unchanged, minified JSON, or TOON.

use std::{borrow::Cow, sync::Mutex};

use mcpweave_registry_core::config::{Diagnostic, Parsed};

/// The value of `output`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Format {
    /// The reply as it is.
    Raw,
    /// Minified JSON.
    Json,
    /// TOON, unless that would change a value.
    Toon,
    /// The shorter of minified JSON and TOON.
    Auto,
}

/// The TOON encoder needs a tree of about 200 times this size, so larger values stay JSON.
const MAX_TOON_BYTES: usize = 1024 * 1024;
/// Values above this size are encoded one at a time, so that only one large tree exists.
pub const MAX_INLINE_BYTES: usize = 64 * 1024;

const NAMES: [(&str, Format); 4] =
    [("raw", Format::Raw), ("json", Format::Json), ("toon", Format::Toon), ("auto", Format::Auto)];

/// A value in an output format.
pub struct Encoded<'a> {
    /// The text to send.
    pub text: Cow<'a, str>,
    /// Whether that is TOON, and not JSON.
    pub is_toon: bool,
}

impl Format {
    /// Parses the `output` setting of `file`. An unknown name means `raw`, with a warning.
    pub fn named(
        name: Option<&str>,
        default: Self,
        file: &Parsed,
        findings: &mut Vec<Diagnostic>,
    ) -> Self {
        let Some(name) = name.filter(|name| !name.is_empty()) else { return default };
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, it)| *it).unwrap_or_else(|| {
            let unknown =
                Diagnostic::warning(format!("`output` cannot be `{name:.80}`, so it is `raw`"))
                    .with_fix("use `raw`, `json`, `toon` or `auto`")
                    .suggesting(name, NAMES.map(|(known, _)| known));
            findings.push(file.place("output", unknown));
            Self::Raw
        })
    }

    /// Encodes `json`, which must be valid JSON, in this format.
    pub fn encode(self, json: &str) -> Encoded<'_> {
        let as_json = |text| Encoded { text, is_toon: false };
        let as_toon = |text: String| Encoded { text: text.into(), is_toon: true };
        match self {
            Self::Raw => as_json(json.into()),
            Self::Json => as_json(minified(json).into()),
            Self::Toon | Self::Auto => {
                let minified = minified(json);
                match (minified.len() <= MAX_TOON_BYTES).then(|| toon(&minified)) {
                    // Fewer bytes meant fewer tokens in every sample, so no tokenizer is needed.
                    Some(Some(toon)) if self == Self::Toon || toon.len() < minified.len() => {
                        as_toon(toon)
                    }
                    Some(None) if self == Self::Toon => as_json(json.into()),
                    _ => as_json(minified.into()),
                }
            }
        }
    }
}

/// Splits valid JSON into strings and the runs between them. The flag is true for a string.
fn runs(mut json: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::from_fn(move || {
        let is_string = *json.as_bytes().first()? == b'"';
        let end = if is_string {
            let mut escaped = false;
            let closes = |byte| {
                byte == b'"' && !escaped || {
                    escaped = byte == b'\\' && !escaped;
                    false
                }
            };
            json.bytes().skip(1).position(closes).map(|at| at + 2)
        } else {
            json.find('"')
        };
        let run;
        (run, json) = json.split_at(end.unwrap_or(json.len()));
        Some((run, is_string))
    })
}

/// Removes whitespace without parsing, which would round numbers and change string escapes.
pub fn minified(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for (run, is_string) in runs(json) {
        if is_string { text.push_str(run) } else { text.extend(run.split_ascii_whitespace()) }
    }
    text
}

/// Encodes `json` as TOON, or returns `None` if TOON would not preserve every value exactly.
fn toon(json: &str) -> Option<String> {
    let words = runs(json)
        .filter(|(_, is_string)| !is_string)
        .flat_map(|(run, _)| run.split(|c: char| c.is_ascii_whitespace() || ",:[]{}".contains(c)));
    if !words
        .filter(|word| word.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
        .all(is_exact)
    {
        return None;
    }
    static LARGE_TREE: Mutex<()> = Mutex::new(());
    let _turn = (json.len() > MAX_INLINE_BYTES).then(|| LARGE_TREE.lock());
    toon_format::encode_default(&serde_json::from_str::<serde_json::Value>(json).ok()?).ok()
}

/// Whether the encoder, which holds a number in 64 bits, prints the same digits again.
fn is_exact(number: &str) -> bool {
    fn digits(number: &str) -> String {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    }
    // Above this, a float cannot represent every whole number.
    const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;
    number.parse::<i64>().is_ok()
        || number.parse::<u64>().is_ok()
        || number.parse::<f64>().is_ok_and(|float| {
            float.abs() < EXACT_FLOATS && digits(&format!("{float:e}")) == digits(number)
        })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::Value;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"[a-c "\\\n:,\-0-9é{}\[\]]{0,6}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-1e6..1e6_f64).prop_map(|float| Value::from(float.trunc() + 0.123_456_789)),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 40, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_format_holds_the_same_value_and_auto_is_never_longer(value in values()) {
            let value = serde_json::json!({"data": value});
            let (pretty, compact) = (format!("{value:#}"), value.to_string());
            prop_assert_eq!(&Format::Json.encode(&pretty).text, &compact);
            let toon = Format::Toon.encode(&pretty);
            prop_assert!(toon.is_toon);
            prop_assert_eq!(toon_format::decode_default::<Value>(&toon.text).unwrap(), value);
            let shorter = if toon.text.len() < compact.len() { &toon.text } else { &*compact };
            prop_assert_eq!(Format::Auto.encode(&pretty).text, shorter);
        }
    }

    #[test]
    fn a_value_just_over_the_limit_for_toon_is_sent_as_minified_json() {
        let spaced =
            |bytes: usize| format!(r#"{{ "a": "{}" }}"#, "x".repeat(bytes - r#"{"a":""}"#.len()));
        assert!(Format::Toon.encode(&spaced(MAX_TOON_BYTES)).is_toon);
        let over = spaced(MAX_TOON_BYTES + 1);
        assert!(Format::Toon.encode(&over).text == over.replace(' ', ""));
    }

    #[test]
    fn a_value_that_toon_would_change_is_sent_as_json() {
        let long = "123456789012345678901234567890";
        for value in [long, "0.12345678901234567890", "1e400", "1e-400", "1e18", r#""\ud800""#] {
            let json = format!(r#"{{ "z": [{value}, {value}], "a": 1 }}"#);
            assert_eq!(Format::Toon.encode(&json).text, json);
            assert_eq!(Format::Auto.encode(&json).text, json.replace(' ', ""));
        }
        let json = format!(r#"{{"z": [18446744073709551615, 1.50, -2e3, 0.0], "a": "{long}"}}"#);
        let toon = format!("z[4]: 18446744073709551615,1.5,-2000,0\na: \"{long}\"");
        assert_eq!(Format::Toon.encode(&json).text, toon);
    }
}
