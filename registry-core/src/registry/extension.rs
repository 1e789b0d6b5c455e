use async_trait::async_trait;

use super::{Error, Registry};
use crate::config::{Diagnostic, Reading};

/// A component that keeps its own documents in a registry's store, as composites do.
#[async_trait]
pub trait Extension: Send + Sync {
    /// Stores the extension's sections of a config file, and returns the problems in them. The
    /// file's services are already in the store when this is called.
    async fn load(&self, registry: &Registry, config: &Reading) -> Result<Vec<Diagnostic>, Error>;

    /// Returns the kinds of the extension's documents that may name variables. A service does not
    /// inherit the credentials that these documents name.
    fn kinds_with_variables(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns a short description of each of the extension's items that uses the global `service`.
    async fn users_of(&self, registry: &Registry, service: &str) -> Result<Vec<String>, Error>;
}
