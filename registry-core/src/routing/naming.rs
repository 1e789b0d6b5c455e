//! Served names match `^[A-Za-z0-9_-]{1,64}$`, and depend on nothing but the key and the tool.
//!
//! Users keep these names in allow-lists and prompts, so the rule must never change.

use crate::{VIEW_SCHEME, digest::hex_digest};

pub(super) const URI_SCHEME: &str = "mcpweave://";
const MAX_NAME: usize = 64;
/// How much of the key is left in a name that had to be shortened.
const SHORT_KEY: usize = 24;
const KEY_DIGEST: usize = 6;
const NAME_DIGEST: usize = 8;

/// Returns the served name of a tool or prompt. `key` is `None` for an unprefixed mount.
pub fn served_name(key: Option<&str>, name: &str) -> String {
    key.map_or(Namespace::NONE, Namespace::new).served_name(name)
}

/// Returns `uri` in the form that leads to the mount with `prefix`. A view must keep its scheme.
pub(super) fn qualified_uri(prefix: &str, uri: &str) -> String {
    match uri.strip_prefix(VIEW_SCHEME) {
        Some(rest) => format!("{VIEW_SCHEME}{}{rest}", prefix.trim_start_matches(URI_SCHEME)),
        None => format!("{prefix}{uri}"),
    }
}

/// Generates the served names of one mount's tools and prompts.
#[derive(Debug, Clone)]
pub(super) struct Namespace {
    prefix: String,
}

impl Namespace {
    /// The namespace with no prefix, which leaves legal names unchanged.
    pub(super) const NONE: Self = Self { prefix: String::new() };

    pub(super) fn new(key: &str) -> Self {
        if is_legal(key) {
            return Self { prefix: key.to_owned() };
        }
        // Without a digest, `my.svc` would collide with `my_svc`, as would all Chinese names.
        let readable = Some(legal_words(key)).filter(|words| !words.is_empty());
        let readable = readable.as_deref().unwrap_or("svc");
        Self { prefix: format!("{readable}-{}", &hex_digest(&[key])[..KEY_DIGEST]) }
    }

    pub(super) fn served_name(&self, name: &str) -> String {
        let joint = if self.prefix.is_empty() { "" } else { "_" };
        let plain = format!("{}{joint}{name}", self.prefix);
        if plain.len() <= MAX_NAME && is_legal(name) {
            return plain;
        }
        let mut readable = format!("{}{joint}{}", self.short_prefix(), legal_words(name));
        readable.truncate(MAX_NAME - NAME_DIGEST - 1);
        format!("{readable}_{}", &hex_digest(&[&self.prefix, name])[..NAME_DIGEST])
    }

    /// Returns whether a tool of this mount could get the name `served`. This only decides which
    /// services to wait for. It never routes a call.
    pub(super) fn could_serve(&self, served: &str) -> bool {
        [&self.prefix, self.short_prefix()]
            .iter()
            .any(|prefix| served.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('_')))
    }

    /// Returns the prefix that marks a URI as this mount's. The rule must never change.
    pub(super) fn uri_prefix(&self) -> String {
        format!("{URI_SCHEME}{}/", self.prefix)
    }

    fn short_prefix(&self) -> &str {
        &self.prefix[..self.prefix.len().min(SHORT_KEY)]
    }
}

fn is_legal_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn is_legal(text: &str) -> bool {
    text.chars().all(is_legal_char)
}

fn legal_words(text: &str) -> String {
    let words = text.split(|c| !is_legal_char(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn served(key: &str, name: &str) -> String {
        Namespace::new(key).served_name(name)
    }

    #[test]
    fn names_stay_what_they_were_in_earlier_releases() {
        assert_eq!(served("my_db", "inner__run_query"), "my_db_inner__run_query");
        assert_eq!(served("my.svc", "echo"), "my_svc-159775_echo");
        assert_eq!(served("天气", "search"), "svc-5942ef_search");
        assert_eq!(served_name(None, "data-fetch"), "data-fetch");
        assert_eq!(served_name(None, "daily report"), "daily_report_81bf92ff");
        assert_eq!(served("files", "a:b"), "files_a_b_9a9a9f0c");
        assert_eq!(
            served(&"k".repeat(30), &"t".repeat(70)),
            "kkkkkkkkkkkkkkkkkkkkkkkk_tttttttttttttttttttttttttttttt_05086270"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn names_are_legal_and_distinct(
            key in "[a-c_.天 ]{1,40}",
            stem in "[a-c_:图]{0,70}",
            ends in prop::collection::hash_set("[a-c_:.图]{1,2}", 2..6),
        ) {
            let namespace = Namespace::new(&key);
            let mut names = std::collections::HashSet::new();
            for end in &ends {
                let name = namespace.served_name(&format!("{stem}{end}"));
                prop_assert!(is_legal(&name) && (1..=MAX_NAME).contains(&name.len()), "{name}");
                prop_assert!(namespace.could_serve(&name), "{name}");
                prop_assert!(names.insert(name));
            }
        }
    }
}
