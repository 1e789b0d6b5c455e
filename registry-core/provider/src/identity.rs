//! A person or program whose credentials the gateway has verified.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Rate, Traffic, config::LoginUser};

/// Who a caller is, across all their clients and sessions. Paused runs store this, without the limits.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// Whether this is a user of the identity provider, or one of the gateway's tokens.
    pub kind: IdentityKind,
    /// The JWT's subject, or the token's name.
    pub name: Arc<str>,
    /// Tells this caller from all others, also from an earlier token of the same name. It is not secret.
    pub key: Arc<str>,
    /// The user and their groups, as `user:SUBJECT` and `group:NAME`. It is empty if the caller needs no grant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grantees: Vec<String>,
    /// The limit on the caller's calls that reach services.
    #[serde(skip)]
    pub rate: Option<Arc<Rate>>,
    #[serde(skip)]
    #[doc(hidden)]
    pub traffic: Option<Arc<Traffic>>,
}

/// How a caller has proved who they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IdentityKind {
    /// With a JWT of the identity provider.
    User,
    /// With one of the gateway's stored tokens.
    Token,
}

impl Identity {
    /// Creates an identity without limits.
    pub fn new(kind: IdentityKind, name: impl Into<Arc<str>>, key: impl Into<Arc<str>>) -> Self {
        Self {
            kind,
            name: name.into(),
            key: key.into(),
            grantees: Vec::new(),
            rate: None,
            traffic: None,
        }
    }

    #[doc(hidden)]
    pub fn as_login_user(&self) -> LoginUser {
        LoginUser { label: self.to_string(), key: self.key.to_string() }
    }
}

/// Prints `user:SUBJECT` or `token:NAME`.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.serialize(&mut *f)?;
        write!(f, ":{}", self.name)
    }
}

/// Returns whether a caller who `holds` this much of something may have more, while this much is `free`.
///
/// One caller can so take half, the next half of the rest, and a caller who has none gets what is left.
#[doc(hidden)]
pub fn is_within_share(holds: usize, free: usize) -> bool {
    holds < free
}
