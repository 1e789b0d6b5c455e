//! English word stems.

use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

static ENGLISH: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));

pub(crate) fn stem(word: &str) -> String {
    ENGLISH.stem(word).into_owned()
}
