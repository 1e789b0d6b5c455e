//! The library for code that has no async runtime.

use std::path::Path;

pub use mcpweave_registry_core::blocking::{Registry, Scope};

use crate::Error;

/// Like [`crate::open`], but returns only the registry of services. For other options, pass
/// [`crate::Options::open`] to [`Registry::open`].
pub fn open(database: impl AsRef<Path>) -> Result<Registry, Error> {
    Registry::open(crate::open(database))
}
