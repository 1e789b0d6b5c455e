use std::{path::Path, sync::Arc};

use mcpweave_composite::{CompositeExtension, Settings};
use mcpweave_graphql_forge::GraphqlConnector;
use mcpweave_registry_core::{Error, Limits, Registry, RegistryBuilder, storage::StorageError};
use mcpweave_store_sqlite::{self as sqlite, SqliteJournal};
use mcpweave_transport::{LocalConnector, RemoteConnector};

use crate::Weave;

/// How the standard parts are put together.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The bounds on starts and calls.
    pub limits: Limits,
    /// What workflows may do.
    pub workflows: Settings,
    /// The largest message that is taken from a server, in place of 64 MiB.
    pub max_message_bytes: Option<usize>,
    /// How much of the log is kept, in place of 64 MiB.
    pub max_log_bytes: Option<u64>,
    /// For a short-lived command: adding a service does not start it, and other processes do not
    /// count this one as a gateway.
    pub transient: bool,
}

impl Options {
    /// Opens the registry in a SQLite file, which is created if need be.
    pub async fn open(&self, database: impl AsRef<Path>) -> Result<Weave, Error> {
        let (store, journal) = sqlite::open(database).await.map_err(StorageError::from)?;
        let registry = self.builder(Some(journal)).store(Arc::new(store)).open().await?;
        Ok(Weave::new(registry, self.workflows.clone()))
    }

    /// Opens the services, composites and workflows of a config file, and follows edits to it.
    ///
    /// None of them enters `database`, which only keeps their catalogs, statuses, logs and runs.
    pub async fn open_config(
        &self,
        file: impl AsRef<Path>,
        database: Option<&Path>,
    ) -> Result<Weave, Error> {
        let opened = match database {
            Some(database) => sqlite::open(database).await.map(|(_, journal)| Some(journal)),
            None => Ok(None),
        };
        let journal = match opened {
            // As in a container with a read-only home. There is nothing in it that could be missed.
            Err(error) if error.kind() == sqlite::ErrorKind::Create => {
                tracing::warn!("{error} (going on without cached catalogs, status or logs)");
                None
            }
            opened => opened.map_err(StorageError::from)?,
        };
        Ok(Weave::new(self.builder(journal).open_config(file).await?, self.workflows.clone()))
    }

    fn builder(&self, journal: Option<SqliteJournal>) -> RegistryBuilder {
        let (mut local, mut remote) = (LocalConnector::default(), RemoteConnector::default());
        if let Some(limit) = self.max_message_bytes {
            (local, remote) = (local.max_message_bytes(limit), remote.max_message_bytes(limit));
        }
        let mut builder = Registry::builder()
            .connector(local)
            .connector(remote)
            .connector(GraphqlConnector::default())
            .extension(CompositeExtension::default());
        builder = match (journal, self.max_log_bytes) {
            (Some(journal), Some(limit)) => builder.journal(Arc::new(journal.max_log_bytes(limit))),
            (Some(journal), None) => builder.journal(Arc::new(journal)),
            (None, _) => builder,
        };
        builder = builder.limits(self.limits.clone());
        if self.transient { builder.transient() } else { builder }
    }
}
