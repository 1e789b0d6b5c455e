//! The tokens that are limited to a surface, which end when it is deleted.
//!
//! A front keeps them as documents of the kind `token`, with the surface's name under `surface`.

use serde::Deserialize;

use super::Registry;
use crate::storage::{Document, StorageError, Store};

#[derive(Deserialize)]
struct Token {
    surface: String,
}

/// The stored tokens that reach only one surface, for which `is_meant` holds.
pub(super) async fn limited_to(
    store: &dyn Store,
    is_meant: impl Fn(&str) -> bool,
) -> Result<Vec<Document>, StorageError> {
    let mut tokens = store.snapshot("token", Some("")).await?.documents;
    tokens.retain(|it| serde_json::from_str(&it.body).is_ok_and(|it: Token| is_meant(&it.surface)));
    Ok(tokens)
}

impl Registry {
    /// The documents of the tokens that reach only `surface`, such as `composites/analyst`. Whoever
    /// deletes that deletes them in the same batch, or they would reach its successor.
    pub async fn tokens_of(&self, surface: &str) -> Result<Vec<Document>, StorageError> {
        limited_to(&*self.pool.store, |it| it == surface).await
    }
}
