//! Why a credential is not admitted.

use std::sync::Arc;

use mcpweave_registry_core::Identity;

/// Why a token was not admitted.
#[derive(Clone)]
#[doc(hidden)]
pub enum Rejection {
    /// With the reason, if there is more to say.
    Invalid(Option<&'static str>),
    Expired(Option<Arc<Identity>>),
    Forbidden(Arc<Identity>, Forbidden),
    NoKeys,
}

/// Why a known caller may not use a route.
#[derive(Debug, Clone, PartialEq, Eq)]
#[doc(hidden)]
pub enum Forbidden {
    Blocked,
    /// With the JWT's groups, since a grant for a misspelled one is hard to notice otherwise.
    NotGranted {
        groups: String,
    },
    /// The caller might get another token that does reach the route.
    OutOfScope,
}
