//! What the users of an identity provider may reach, in a store. Stored registries depend on this format.
//!
//! A document of the kind `grant` is a [`Stored`] grant, and one of the kind `block` is empty. Each is
//! named for its [`Grantee`].

use std::{fmt, num::NonZeroU32, str::FromStr, sync::Arc};

use mcpweave_registry_core::storage::{Batch, Document, Key, StorageError, Store};
use serde::{Deserialize, Serialize};

use crate::Reach;

pub(crate) const KIND: &str = "grant";
const MAX_NAME_BYTES: usize = 1_024;

/// The grants and blocks for the gateways that use a store. Running gateways pick up each change.
#[derive(Clone)]
pub struct Grants {
    store: Arc<dyn Store>,
}

/// A user or a group of the identity provider. It is written `user:SUBJECT` or `group:NAME`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grantee {
    /// The user whose JWTs have this `sub`.
    User(String),
    /// The users whose JWTs have this among their `groups` or `roles`.
    Group(String),
}

/// What one user or group may reach.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grant {
    /// Who it is for.
    pub grantee: Grantee,
    /// What they may reach.
    pub reach: Reach,
    /// How many calls each user may make in a minute, in each gateway.
    pub rate: Option<NonZeroU32>,
}

/// Why a grant or a block was not changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GrantError {
    /// The text is not a [`Grantee`].
    #[error("write `user:SUBJECT`, or for a grant `group:NAME`; for a token, use `mcpweave token`")]
    InvalidGrantee,
    /// The reach is empty, or names a surface that is not of the form `KIND/NAME`.
    #[error(
        "a grant must reach something, and a surface must be KIND/NAME, such as `composites/analyst`"
    )]
    InvalidReach,
    /// The grantee has no grant, or none of what was to be taken away.
    #[error(
        "`{0}` has no such grant; a part of `--all` cannot be revoked, so see `mcpweave grant list`"
    )]
    Unknown(Grantee),
    /// The user is not blocked.
    #[error("`{0}` is not blocked")]
    NotBlocked(Grantee),
    /// A group cannot be blocked.
    #[error("only a user can be blocked; revoke the group's grant instead")]
    BlockedGroup,
    /// The store failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(deserialize_with = "Reach::deserialize")]
    surface: Reach,
    calls_a_minute: Option<NonZeroU32>,
}

impl FromStr for Grantee {
    type Err = GrantError;

    fn from_str(text: &str) -> Result<Self, GrantError> {
        let parts = text
            .trim()
            .split_once(':')
            .map(|(kind, name)| (kind.to_ascii_lowercase(), name.trim()));
        let is_name = |name: &str| {
            (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control)
        };
        match parts
            .as_ref()
            .map(|(kind, name)| (kind.as_str(), *name))
            .filter(|(_, name)| is_name(name))
        {
            Some(("user", subject)) => Ok(Self::User(subject.into())),
            Some(("group", name)) => Ok(Self::Group(name.into())),
            _ => Err(GrantError::InvalidGrantee),
        }
    }
}

impl fmt::Display for Grantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(subject) => write!(f, "user:{subject}"),
            Self::Group(name) => write!(f, "group:{name}"),
        }
    }
}

impl fmt::Debug for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Grants")
    }
}

/// A document that cannot be parsed grants nothing.
pub(crate) fn read(document: &Document) -> Option<Grant> {
    let Stored { surface, calls_a_minute } = serde_json::from_str(&document.body).ok()?;
    Some(Grant { grantee: document.key.name.parse().ok()?, reach: surface, rate: calls_a_minute })
}

impl Grants {
    /// Opens the grants in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    /// Adds `reach` to what `grantee` has, and returns the whole grant. A `rate` replaces the earlier one.
    pub async fn grant(
        &self,
        grantee: &Grantee,
        reach: &Reach,
        rate: Option<NonZeroU32>,
    ) -> Result<Grant, GrantError> {
        self.change(grantee, |grant| {
            grant.reach = std::mem::take(&mut grant.reach).and(reach);
            grant.rate = rate.or(grant.rate);
            if grant.reach.is_valid() { Ok(()) } else { Err(GrantError::InvalidReach) }
        })
        .await
    }

    /// Takes `reach` away from `grantee`, or else all of their grant, and returns what is left.
    /// Calls, streams and sessions that depended on it are ended.
    pub async fn revoke(
        &self,
        grantee: &Grantee,
        reach: Option<&Reach>,
    ) -> Result<Grant, GrantError> {
        self.change(grantee, |grant| {
            let left = reach.map(|reach| grant.reach.without(reach)).unwrap_or_default();
            match std::mem::replace(&mut grant.reach, left) == grant.reach {
                true => Err(GrantError::Unknown(grantee.clone())),
                false => Ok(()),
            }
        })
        .await
    }

    async fn change(
        &self,
        grantee: &Grantee,
        edit: impl Fn(&mut Grant) -> Result<(), GrantError>,
    ) -> Result<Grant, GrantError> {
        let key = Key::new(KIND, "", grantee.to_string());
        loop {
            let (document, mut batch) = (self.store.get(&key).await?, Batch::default());
            let none = || Grant { grantee: grantee.clone(), reach: Reach::default(), rate: None };
            let mut grant = document.as_ref().and_then(read).unwrap_or_else(none);
            edit(&mut grant)?;
            let stored = Stored { surface: grant.reach.clone(), calls_a_minute: grant.rate };
            batch.expect(&key, document.as_ref());
            batch.writes.push((
                key.clone(),
                (!grant.reach.is_empty()).then(|| serde_json::json!(stored).to_string()),
            ));
            match self.store.apply(batch).await {
                // Someone else has changed this grant, so the edit is applied to theirs.
                Err(StorageError::Conflict) => {}
                applied => return Ok(applied.map(|_| grant)?),
            }
        }
    }

    /// Returns the grants, those of groups first.
    pub async fn list(&self) -> Result<Vec<Grant>, StorageError> {
        Ok(self.store.snapshot(KIND, None).await?.documents.iter().filter_map(read).collect())
    }

    /// Refuses all of a user's requests, whatever they are granted, and ends their calls and sessions.
    pub async fn block(&self, user: &Grantee) -> Result<(), GrantError> {
        let (Grantee::User(_), mut batch) = (user, Batch::default()) else {
            return Err(GrantError::BlockedGroup);
        };
        batch.put(&Key::of_block(user.to_string()), "{}");
        Ok(self.store.apply(batch).await.map(drop)?)
    }

    /// Ends a block.
    pub async fn unblock(&self, user: &Grantee) -> Result<(), GrantError> {
        let (key, mut batch) = (Key::of_block(user.to_string()), Batch::default());
        self.store.get(&key).await?.ok_or_else(|| GrantError::NotBlocked(user.clone()))?;
        batch.delete(&key);
        Ok(self.store.apply(batch).await.map(drop)?)
    }

    /// Returns the users who are blocked.
    pub async fn blocked(&self) -> Result<Vec<Grantee>, StorageError> {
        let documents = self.store.snapshot(&Key::of_block("").kind, None).await?.documents;
        Ok(documents.iter().filter_map(|it| it.key.name.parse().ok()).collect())
    }
}
