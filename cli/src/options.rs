use std::{fmt, path::Path, sync::Arc};

use mcpweave_composite::{CompositeExtension, Pins, Settings};
use mcpweave_graphql_forge::{Encoder, GraphqlConnector, token_source};
use mcpweave_registry_core::{
    Connector, Error, Limits, Registry, RegistryBuilder,
    storage::{Journal, MemoryStore, StorageError, Store},
};
use mcpweave_store_sqlite as sqlite;
use mcpweave_transport::{LocalConnector, Logins, RemoteConnector};

use crate::Weave;

/// How the standard parts are put together.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The bounds on starts and calls.
    pub limits: Limits,
    /// How composites and workflows are run. Without an `encoder` there, it is the forge's.
    pub composites: Settings,
    /// Whether tools that are not as the lock has them are withheld. There has to be a lock.
    pub locked: bool,
    /// The largest message that is taken from a server, in place of 64 MiB.
    pub max_message_bytes: Option<usize>,
    /// How much of the logs is kept, and as much of the call records. This is stored, and holds for
    /// every process from then on. It is 64 MiB at first.
    pub max_log_bytes: Option<u64>,
    /// Whether call records keep callers' arguments.
    pub record_arguments: bool,
    /// For a short-lived command: adding a service does not start it, and other processes do not
    /// count this one as a gateway.
    pub transient: bool,
    /// For a gateway that others use, as over HTTP: a server inherits no credential from this process
    /// that its entry does not name, unless that says `inherit_env: true`.
    pub shared: bool,
    /// Environment variables that every local server gets.
    pub server_variables: Vec<(String, String)>,
    connectors: Vec<OwnConnector>,
}

#[derive(Clone)]
struct OwnConnector(Arc<dyn Connector>);

impl fmt::Debug for OwnConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.kind())
    }
}

impl Options {
    /// Adds a kind of service of your own. It replaces a built-in connector of the same kind.
    #[must_use]
    pub fn connector(mut self, connector: impl Connector + 'static) -> Self {
        self.connectors.push(OwnConnector(Arc::new(connector)));
        self
    }

    /// Opens the registry in a SQLite file, which is created if need be.
    pub async fn open(&self, database: impl AsRef<Path>) -> Result<Weave, Error> {
        let (store, journal) = sqlite::open(database).await.map_err(StorageError::from)?;
        self.open_store(Arc::new(store), Arc::new(journal)).await
    }

    /// Opens the registry in a store and a journal of your own, in place of SQLite.
    pub async fn open_store(
        &self,
        store: Arc<dyn Store>,
        journal: Arc<dyn Journal>,
    ) -> Result<Weave, Error> {
        let mut builder = self.builder(&store, Some(journal)).await?.store(store.clone());
        if self.locked {
            builder = builder.screen(Pins::in_store(store.clone()).await?);
        }
        Ok(self.weave(builder.open().await?, store))
    }

    /// Opens the services, composites and workflows of a config file, and follows edits to it.
    ///
    /// None of them enters `database`, which only keeps tokens, logins, catalogs and what happened.
    pub async fn open_config(
        &self,
        file: impl AsRef<Path>,
        database: Option<&Path>,
    ) -> Result<Weave, Error> {
        let (store, journal) = beside(database).await?;
        let mut builder = self.builder(&store, journal).await?;
        if self.locked {
            builder = builder.screen(Pins::beside(&file).await?);
        }
        Ok(self.weave(builder.open_config(file).await?, store))
    }

    /// Opens `database` only for its tokens and call records, to serve a provider of one's own.
    pub async fn open_empty(&self, database: Option<&Path>) -> Result<Weave, Error> {
        let (store, journal) = beside(database).await?;
        Ok(self.weave(self.builder(&store, journal).await?.open().await?, store))
    }

    fn weave(&self, registry: Registry, database: Arc<dyn Store>) -> Weave {
        let mut settings = self.composites.clone();
        settings.encoder.get_or_insert_with(|| Arc::new(Encoder::default()));
        Weave::new(registry, settings, database)
    }

    async fn builder(
        &self,
        database: &Arc<dyn Store>,
        journal: Option<Arc<dyn Journal>>,
    ) -> Result<RegistryBuilder, Error> {
        let (mut local, mut remote) = (LocalConnector::default(), RemoteConnector::default());
        if let Some(limit) = self.max_message_bytes {
            (local, remote) = (local.max_message_bytes(limit), remote.max_message_bytes(limit));
        }
        for (name, value) in &self.server_variables {
            local = local.variable(name, value);
        }
        let mut builder = Registry::builder()
            .connector(local)
            .connector(remote.logins(Logins::new(database.clone())).token_commands(token_source))
            .connector(GraphqlConnector::default())
            .extension(CompositeExtension::default());
        for OwnConnector(connector) in &self.connectors {
            builder = builder.shared_connector(connector.clone());
        }
        if let Some(journal) = journal {
            if let Some(limit) = self.max_log_bytes {
                journal.set_retention(limit).await?;
            }
            builder = builder.journal(journal);
        }
        if self.shared {
            builder = builder.shared();
        }
        builder = builder.limits(self.limits.clone());
        if self.record_arguments {
            builder = builder.record_arguments();
        }
        Ok(if self.transient { builder.transient() } else { builder })
    }
}

/// A database that the services do not come from, and so can be done without.
async fn beside(
    database: Option<&Path>,
) -> Result<(Arc<dyn Store>, Option<Arc<dyn Journal>>), StorageError> {
    let Some(database) = database else { return Ok((Arc::new(MemoryStore::default()), None)) };
    match sqlite::open(database).await {
        Ok((store, journal)) => Ok((Arc::new(store), Some(Arc::new(journal)))),
        // As in a container with a read-only home. One that exists may have tokens, and is needed.
        Err(error) if error.kind() == sqlite::ErrorKind::Create && !database.exists() => {
            tracing::warn!("{error} (going on without cached catalogs, status or logs)");
            Ok((Arc::new(MemoryStore::default()), None))
        }
        Err(error) => Err(error.into()),
    }
}
