//! Keeps the gateway's tokens and grants from outliving the surfaces that they name.
//!
//! The gateway stores both as documents whose `surface` is one name or a list of them. A token or a
//! grant for a deleted surface would otherwise work for a new one of that name.

use serde_json::Value;

use super::Registry;
use crate::{
    Identity, IdentityKind,
    storage::{Batch, Document, Key, StorageError, Store},
};

const KINDS: [&str; 2] = ["token", "grant"];
const SURFACE: &str = "surface";
/// What includes any surface, beside `null`. An administrator can grant themselves the rest.
const UNLIMITED: [&str; 2] = ["all", "admin"];

fn surfaces(body: &Value) -> &[Value] {
    body[SURFACE].as_array().map_or(std::slice::from_ref(&body[SURFACE]), Vec::as_slice)
}

/// Adds to `batch` that no token or grant reaches the surfaces that `is_deleted` any more. Returns
/// a message for each that this changes.
pub(super) async fn withdraw(
    store: &dyn Store,
    batch: &mut Batch,
    is_deleted: impl Fn(&str, &Document) -> bool,
) -> Result<Vec<String>, StorageError> {
    let mut messages = Vec::new();
    for kind in KINDS {
        for document in store.snapshot(kind, Some("")).await?.documents {
            let Ok(mut body @ Value::Object(_)) = serde_json::from_str(&document.body) else {
                continue;
            };
            let (gone, kept): (Vec<_>, Vec<_>) = surfaces(&body)
                .iter()
                .filter_map(Value::as_str)
                .partition(|it| is_deleted(it, &document));
            if gone.is_empty() {
                continue;
            }
            let (name, gone) = (&document.key.name, gone.join(", "));
            batch.expect(&document.key, Some(&document));
            if kept.is_empty() {
                messages.push(format!("revoked the {kind} {name}, which reached only {gone}"));
                batch.delete(&document.key);
            } else {
                messages.push(format!("the {kind} {name} no longer reaches {gone}"));
                body[SURFACE] = Vec::from_iter(kept.into_iter().map(str::to_owned)).into();
                batch.put(&document.key, body.to_string());
            }
        }
    }
    Ok(messages)
}

impl Registry {
    /// Adds to `batch` that the tokens and grants that `applies_to` no longer reach `surface`, such as
    /// `composites/analyst`. Returns a message for each.
    pub async fn withdraw_access(
        &self,
        surface: &str,
        batch: &mut Batch,
        applies_to: impl Fn(&Key) -> bool,
    ) -> Result<Vec<String>, StorageError> {
        withdraw(&*self.pool.store, batch, |it, document| {
            it == surface && applies_to(&document.key)
        })
        .await
    }

    /// Returns whether no grant lets this user reach `surface` any more. `None` is all global services.
    pub async fn has_lost_grant(
        &self,
        user: &Identity,
        surface: Option<&str>,
    ) -> Result<bool, StorageError> {
        let includes = |reached: &Value| {
            reached.as_str().is_none_or(|it| UNLIMITED.contains(&it) || Some(it) == surface)
        };
        for grantee in &user.grantees {
            let grant = self.pool.host.database.get(&Key::new("grant", "", grantee)).await?;
            let body = grant.and_then(|it| serde_json::from_str::<Value>(&it.body).ok());
            if body
                .is_some_and(|it| it.get(SURFACE).is_some() && surfaces(&it).iter().any(includes))
            {
                return Ok(false);
            }
        }
        Ok(!user.grantees.is_empty())
    }

    /// Returns whether an operator has blocked this user, or revoked this token.
    pub async fn is_shut_out(&self, identity: &Identity) -> Result<bool, StorageError> {
        let database = &self.pool.host.database;
        Ok(match identity.kind {
            // A token's key is the digest of its secret, which a later token of that name does not have.
            IdentityKind::Token => database
                .get(&Key::new("token", "", &*identity.name))
                .await?
                .is_none_or(|token| !token.body.contains(&*identity.key)),
            _ => database.get(&Key::of_block(identity.to_string())).await?.is_some(),
        })
    }
}
