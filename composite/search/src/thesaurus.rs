//! English synonyms, and English translations of Chinese words.

use std::{collections::HashMap, sync::LazyLock};

use crate::stem::stem;

pub(crate) static THESAURUS: LazyLock<Thesaurus> = LazyLock::new(Thesaurus::read);

#[derive(Default)]
pub(crate) struct Thesaurus {
    synonyms: HashMap<String, Vec<String>>,
    english: HashMap<&'static str, String>,
}

impl Thesaurus {
    fn read() -> Self {
        let mut thesaurus = Self::default();
        for line in include_str!("thesaurus.txt").lines().filter(|line| !line.starts_with('#')) {
            let (english, chinese): (Vec<_>, Vec<_>) =
                line.split_whitespace().partition(|word| word.is_ascii());
            let terms: Vec<_> = english.into_iter().map(stem).collect();
            thesaurus
                .english
                .extend(chinese.into_iter().zip(terms.iter().take(1).cycle().cloned()));
            for term in &terms {
                let others = terms.iter().filter(|other| *other != term).cloned();
                thesaurus.synonyms.entry(term.clone()).or_default().extend(others);
            }
        }
        thesaurus
    }

    pub(crate) fn synonyms(&self, term: &str) -> impl Iterator<Item = &str> {
        self.synonyms.get(term).into_iter().flatten().map(String::as_str)
    }

    /// Returns the English term for a Chinese word.
    pub(crate) fn english(&self, word: &str) -> Option<&str> {
        self.english.get(word).map(String::as_str)
    }
}
