//! Removes known credentials from the output of a server or an API.

use std::{borrow::Cow, collections::VecDeque, fmt, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::{Masker, names::is_secret_name};
use crate::Secret;

const SHORTEST_DISTINCT: usize = 8;
/// A password such as `postgres` is also a word, and its mask in a sentence would give it away.
const LONGEST_WORD: usize = 12;
/// Every text is searched for every spelling, and a caller's arguments may have any number of
/// lines.
const MAX_SPELLINGS: usize = 2_048;
const LONGEST_KEY: usize = 64;
const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Masks credentials in text.
///
/// A credential that is short or a plain word is masked only beside a key such as `password`, or in
/// a URL.
#[derive(Clone, Default, PartialEq)]
pub struct Redactor {
    /// Each credential in each way that it may be written. The newest is last.
    spellings: VecDeque<Spelling>,
}

#[derive(Clone, PartialEq)]
struct Spelling {
    text: String,
    /// Whether the credential is too distinctive to appear in a text by chance.
    is_distinct: bool,
}

impl Redactor {
    /// Masks `credential` from now on, and any credential inside it, such as a URL's password.
    pub fn add(&mut self, credential: &str) {
        let mut masker = Masker::default();
        masker.note_credential(credential);
        masker.credentials.iter().for_each(|found| self.add_spellings(found));
    }

    /// Masks what seems to be a credential in the value of the environment variable `name`.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let mut masker = Masker::default();
        masker.note_variable(name, value);
        masker.credentials.iter().for_each(|found| self.add_spellings(found));
    }

    /// Adds the credentials that `other` masks.
    pub fn extend(&mut self, other: &Self) {
        other.spellings.iter().for_each(|spelling| self.insert(spelling.clone()));
    }

    /// Forgets the oldest credentials, so that at most `limit` spellings are looked for.
    pub fn keep_newest(&mut self, limit: usize) {
        self.spellings.drain(..self.spellings.len().saturating_sub(limit));
    }

    /// Whether `credential` has been added.
    pub fn knows(&self, credential: &str) -> bool {
        self.spellings.iter().any(|spelling| spelling.text == credential)
    }

    /// Returns the credentials that are masked wherever they appear.
    pub fn distinct(&self) -> impl Iterator<Item = Secret> {
        self.spellings.iter().filter(|it| it.is_distinct).map(|it| it.text.as_str().into())
    }

    pub(super) fn add_spellings(&mut self, credential: &str) {
        // Output comes line by line, and a private key has many.
        for line in credential.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let decoded = percent_decode_str(line).decode_utf8().unwrap_or(line.into());
            for plain in [line, &decoded] {
                let quoted = Value::from(plain).to_string();
                let encoded = utf8_percent_encode(plain, ESCAPED_IN_URLS).to_string();
                for text in [plain, &quoted[1..quoted.len() - 1], &encoded] {
                    self.insert(Spelling { text: text.into(), is_distinct: is_distinct(plain) });
                }
            }
            if let Some(text) = as_basic(line) {
                self.insert(Spelling { text, is_distinct: true });
            }
        }
    }

    fn insert(&mut self, spelling: Spelling) {
        if self.spellings.len() < MAX_SPELLINGS && !self.spellings.contains(&spelling) {
            self.spellings.push_back(spelling);
        }
    }

    /// Returns `text` with [`Secret::MASK`] in place of each credential.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for Spelling { text: wanted, is_distinct } in &self.spellings {
            let ranges = text.match_indices(wanted.as_str()).map(|(at, it)| at..at + it.len());
            found.extend(ranges.filter(|range| *is_distinct || is_labelled(text, range)));
        }
        if found.is_empty() {
            return text.into();
        }
        found.sort_unstable_by_key(|range| range.start);
        let (mut masked, mut done) = (String::new(), 0);
        for range in found {
            if range.start >= done {
                masked.extend([&text[done..range.start], Secret::MASK]);
            }
            done = done.max(range.end);
        }
        (masked + &text[done..]).into()
    }

    /// Like [`text`](Self::text), for valid JSON, which stays valid and otherwise unchanged.
    pub fn json(&self, json: &str) -> String {
        let (mut masked, mut rest, mut key) = (String::with_capacity(json.len()), json, "");
        while let Some(start) = rest.find(|it: char| it == '"' || it == '-' || it.is_ascii_digit())
        {
            let (between, token) = (&rest[..start], scalar_at(&rest[start..]));
            let raw = token.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(token);
            // Servers differ in what they escape. Half a surrogate pair cannot be decoded.
            let decoded = raw.contains('\\').then(|| serde_json::from_str::<String>(token).ok());
            let plain = decoded.flatten().map_or(Cow::Borrowed(raw), Cow::Owned);
            let is_labelled = between.trim() == ":" && self.knows(&plain) && is_secret_name(key);
            masked += between;
            match if is_labelled { Secret::MASK.to_owned().into() } else { self.text(&plain) } {
                Cow::Borrowed(_) => masked += token,
                Cow::Owned(text) => masked += &Value::from(text).to_string(),
            }
            (key, rest) = (raw, &rest[start + token.len()..]);
        }
        masked + rest
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// Returns `user:password` as HTTP's Basic scheme sends it, which a server may quote.
pub(super) fn as_basic(pair: &str) -> Option<String> {
    let (user, password) = pair.split_once(':')?;
    let is_pair =
        !user.is_empty() && !password.starts_with("//") && pair.len() >= SHORTEST_DISTINCT;
    is_pair.then(|| BASE64_STANDARD.encode(pair))
}

fn is_distinct(credential: &str) -> bool {
    let is_word = credential.len() <= LONGEST_WORD
        && credential.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    credential.len() >= SHORTEST_DISTINCT && !is_word
}

/// Whether what is around `range` marks it as a credential.
fn is_labelled(text: &str, range: &Range<usize>) -> bool {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '_' || it == '-';
    if after.starts_with(is_in_name) || before.ends_with(is_in_name) {
        return false;
    }
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_KEY))..];
    let label = near.trim_end_matches([' ', '=', ':', '>', '"', '\'', '`', '\\', '(']);
    let label = label.strip_suffix(" is").unwrap_or(label);
    let key = label.rsplit(|it| !is_in_name(it)).next().unwrap_or_default();
    let is_in_url = after.starts_with('@') && (before.ends_with(':') || before.ends_with("://"));
    is_in_url || is_secret_name(key)
}

/// Returns the JSON string or number that `json` starts with.
fn scalar_at(json: &str) -> &str {
    let mut is_escaped = false;
    let is_closing_quote = |character: char| {
        let closes = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        closes
    };
    let end = match json.strip_prefix('"') {
        Some(inside) => inside.find(is_closing_quote).map(|at| at + 2),
        None => json.find(|it: char| !it.is_ascii_digit() && !"+-.eE".contains(it)),
    };
    &json[..end.unwrap_or(json.len())]
}
