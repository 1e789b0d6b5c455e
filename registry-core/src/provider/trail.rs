//! What a call's record learns while the call is on its way to a service.

use std::sync::{Arc, OnceLock};

/// What is learnt of a call on its way.
#[derive(Debug, Default)]
pub(crate) struct Trail {
    /// The tool that it was passed on to.
    pub(crate) meant: OnceLock<String>,
    pub(crate) reached: OnceLock<Reached>,
}

/// What a service says of a call that has reached it.
#[derive(Debug)]
pub(crate) struct Reached {
    pub(crate) service: Arc<str>,
    pub(crate) tool: String,
    pub(crate) is_listed: bool,
}
