use async_trait::async_trait;

use super::{Error, Registry};
use crate::config::{Diagnostic, Reading};

/// Something that keeps documents of its own in a registry's store, as composites do.
#[async_trait]
pub trait Extension: Send + Sync {
    /// Makes the store hold its sections of a config file, whose services are in the store by now.
    /// Returns what is wrong with them.
    async fn load(&self, registry: &Registry, config: &Reading) -> Result<Vec<Diagnostic>, Error>;

    /// The kinds of its documents that may name variables. A service does not inherit the
    /// credentials that these name.
    fn kinds_with_variables(&self) -> Vec<String> {
        Vec::new()
    }

    /// What of its own uses the global `service`, each in a few words.
    async fn users_of(&self, registry: &Registry, service: &str) -> Result<Vec<String>, Error>;
}
