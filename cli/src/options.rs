use std::path::Path;

use mcpweave_registry_core::{Error, Limits, Registry, RegistryBuilder, config::Diagnostic};
use mcpweave_transport::{LocalConnector, RemoteConnector};

/// How the standard parts are put together.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The bounds on starts and calls.
    pub limits: Limits,
    /// The largest message that is taken from a server, in place of 64 MiB.
    pub max_message_bytes: Option<usize>,
    /// See [`RegistryBuilder::transient`].
    pub transient: bool,
}

impl Options {
    /// A registry of the services in a config file, and what the file's author should be told.
    pub async fn open_config(&self, file: &Path) -> Result<(Registry, Vec<Diagnostic>), Error> {
        let registry = self.builder().source(file.display().to_string()).open().await?;
        let diagnostics = registry.load_config(&file.into()).await?;
        Ok((registry, diagnostics))
    }

    fn builder(&self) -> RegistryBuilder {
        let (mut local, mut remote) = (LocalConnector::default(), RemoteConnector::default());
        if let Some(limit) = self.max_message_bytes {
            (local, remote) = (local.max_message_bytes(limit), remote.max_message_bytes(limit));
        }
        let builder = Registry::builder().connector(local).connector(remote);
        let builder = builder.limits(self.limits.clone());
        if self.transient { builder.transient() } else { builder }
    }
}
