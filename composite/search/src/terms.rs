//! Splits text into normalized search terms.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::{stem::stem, thesaurus::THESAURUS};

/// Anything longer is a key or a blob, and is not indexed.
const LONGEST_WORD: usize = 40;
const LONGEST_CHINESE_WORD: usize = 4;

const STOP_WORDS: &str = "a about all also an and any are as at be been by can could did do does \
    each for from how i if in into is it its me my no not of on or our please should so some such \
    than that the their them then these they this those to use using via was we were what when \
    where which who will with would you your";

/// Splits texts into terms, and caches each word's stem.
pub(crate) struct Analyzer {
    /// The stem of each word seen so far, or `None` for a stop word.
    stems: HashMap<Box<str>, Option<Box<str>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    /// A script that puts spaces between words.
    Spaced,
    /// Chinese, Japanese, Korean or Thai, where nothing marks the end of a word or its stem.
    Unspaced,
    Neither,
}

impl Analyzer {
    pub(crate) fn new() -> Self {
        Self { stems: HashMap::new() }
    }

    pub(crate) fn terms(&mut self, text: &str, mut take: impl FnMut(&str)) {
        let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
        let text: Vec<char> = match text.is_ascii() {
            true => text.chars().collect(),
            false => text.nfkd().filter(|c| !is_accent(c)).nfc().collect(),
        };
        for run in text.chunk_by(|a, b| script(*a) == script(*b)) {
            match script(run[0]) {
                Script::Unspaced => unspaced(run, &mut take),
                Script::Spaced if run.len() <= LONGEST_WORD => {
                    let parts = camel_case_parts(run);
                    // `GitHub` is also written `github`.
                    let whole = (parts.len() > 1).then_some(run);
                    parts.into_iter().chain(whole).for_each(|word| self.word(word, &mut take));
                }
                _ => {}
            }
        }
    }

    fn word(&mut self, word: &[char], take: &mut impl FnMut(&str)) {
        let word: String = word.iter().flat_map(|c| c.to_lowercase()).collect();
        let term = self.stems.entry(word.into()).or_insert_with_key(|word| {
            let is_stop_word = STOP_WORDS.split(' ').any(|stop| stop == &**word);
            (!is_stop_word).then(|| stem(word).into())
        });
        term.as_deref().into_iter().for_each(take);
    }
}

fn script(c: char) -> Script {
    match c {
        '\u{e00}'..='\u{e7f}'
        | '\u{3040}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}'
        | '\u{20000}'..='\u{323af}' => Script::Unspaced,
        _ if c.is_alphanumeric() => Script::Spaced,
        _ => Script::Neither,
    }
}

/// Splits `getHTTPStatus2` into `get`, `HTTP`, `Status` and `2`. `URLs` stays whole.
fn camel_case_parts(word: &[char]) -> Vec<&[char]> {
    let is_lower = |at: usize| word.get(at).is_some_and(|c| c.is_lowercase());
    let begins = |at: &usize| {
        let (before, here) = (word[at - 1], word[*at]);
        let is_plural = word.get(at + 1) == Some(&'s') && !is_lower(at + 2);
        before.is_numeric() != here.is_numeric()
            || here.is_uppercase() && (before.is_lowercase() || is_lower(at + 1) && !is_plural)
    };
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in (1..word.len()).filter(begins).chain([word.len()]) {
        parts.push(&word[start..end]);
        start = end;
    }
    parts
}

/// Emits each pair of characters, which matches words without a dictionary, and the English
/// translation of each known word.
fn unspaced(run: &[char], take: &mut impl FnMut(&str)) {
    let shortest = run.len().min(2);
    for length in shortest..=LONGEST_CHINESE_WORD {
        for piece in run.windows(length).map(String::from_iter) {
            if length == shortest {
                take(&piece);
            }
            THESAURUS.english(&piece).into_iter().for_each(&mut *take);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> String {
        let mut terms = Vec::new();
        Analyzer::new().terms(text, |term| terms.push(term.to_owned()));
        terms.join(" ")
    }

    #[test]
    fn spellings_of_the_same_words_give_the_same_terms() {
        for text in ["list_open-issues", "Listing the OPEN issue.", "ｌｉｓｔ ópen i\u{301}ssues"]
        {
            assert_eq!(terms(text), "list open issu", "{text}");
        }
        assert_eq!(terms("getHTTPStatus2"), "get http status 2 gethttpstatus2");
        assert_eq!(terms("URLs"), "url");
        assert_eq!(terms("查天气API"), "查天 天气 weather api");
    }
}
