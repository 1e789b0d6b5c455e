//! Finds the tokens that are limited to one surface, which are revoked when it is deleted.
//!
//! The gateway stores them as documents of the kind `token`, with the surface's name in `surface`.

use serde::Deserialize;

use super::Registry;
use crate::storage::{Document, StorageError, Store};

#[derive(Deserialize)]
struct Token {
    surface: String,
}

/// Returns the stored tokens that are limited to a surface for which `is_match` returns `true`.
pub(super) async fn limited_to(
    store: &dyn Store,
    is_match: impl Fn(&str) -> bool,
) -> Result<Vec<Document>, StorageError> {
    let mut tokens = store.snapshot("token", Some("")).await?.documents;
    tokens.retain(|document| {
        serde_json::from_str(&document.body).is_ok_and(|token: Token| is_match(&token.surface))
    });
    Ok(tokens)
}

impl Registry {
    /// Returns the documents of the tokens limited to `surface`, such as `composites/analyst`.
    /// Delete them in the same batch as the surface, or they would work for a new one of that name.
    pub async fn tokens_of(&self, surface: &str) -> Result<Vec<Document>, StorageError> {
        limited_to(&*self.pool.store, |it| it == surface).await
    }
}
