//! The registry: what the store says is wanted, made true in this process.

mod builder;
mod config_file;
mod error;
mod pool;
mod record;
mod scope;

use std::sync::Arc;

pub use builder::RegistryBuilder;
pub use error::Error;
pub use scope::Scope;

use self::pool::Pool;
use crate::config::Reader;

/// A set of supervised services. Clones share them.
///
/// A service starts when it is added here, waited for, listed or called. Call
/// [`shutdown`](Self::shutdown) to stop them and wait for it; dropping the last clone, with all its
/// scopes, only begins that.
#[derive(Clone)]
pub struct Registry {
    pool: Arc<Pool>,
}

impl Registry {
    /// A registry that is kept in memory and has no connectors, until told otherwise.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    /// The global services.
    pub fn for_store(&self) -> Scope {
        Scope::new(self.pool.clone(), None)
    }

    /// A config reader that knows the kinds of service which this registry can run.
    pub fn reader(&self) -> Reader {
        self.pool.reader()
    }

    /// Stops every service that this process runs, and writes out the journal.
    pub async fn shutdown(&self) {
        self.pool.shutdown().await;
    }
}
