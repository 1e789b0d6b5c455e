//! The options for opening a [`Weave`], and the assembly of its standard parts.

mod databases;

use std::{fmt, path::Path, sync::Arc};

use futures_util::future::BoxFuture;
use mcpweave_composite::{CompositeExtension, Pins, Settings};
use mcpweave_graphql_forge::{Encoder, GraphqlConnector, token_source};
use mcpweave_pool::{Pool, PoolConnector};
use mcpweave_registry_core::{
    Connector, Error, Limits, Registry, RegistryBuilder, SessionSettings,
    storage::{Journal, Store},
};
use mcpweave_secrets::MasterKey;
use mcpweave_transport::{LocalConnector, RemoteConnector};

use self::databases::Databases;
pub use self::databases::database_url;
use crate::{Weave, apis, database::Storage, upgrade};

/// The options for opening a [`Weave`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The bounds on starts and calls.
    pub limits: Limits,
    /// How composites and workflows are run. If it has no `encoder`, the forge's is used.
    pub composites: Settings,
    /// Whether tools that differ from the lock are withheld. This requires a lock.
    pub locked: bool,
    /// The largest message to accept from a server. The default is 64 MiB.
    pub max_message_bytes: Option<usize>,
    /// The size limit for logs, and separately for call records. It is stored, and applies to every
    /// process from then on. It is initially 64 MiB.
    pub max_log_bytes: Option<u64>,
    /// Whether call records keep callers' arguments.
    pub record_arguments: bool,
    /// For a short-lived command: adding a service does not start it, and other processes do not
    /// count this one as a gateway.
    pub transient: bool,
    /// Whether the audit names the user who runs this process for the calls of local callers, as it does for a
    /// `transient` one. Set this if that user is the only one.
    pub has_only_operator: bool,
    /// Whether a database that cannot be written to, or a journal that cannot be opened, is only a
    /// warning. Cached catalogs, statuses, logs and runs are then kept in memory.
    pub tolerates_unusable_storage: bool,
    /// For a gateway that other people use, such as over HTTP: a server inherits only the
    /// credentials that its entry names, unless the entry sets `inherit_env: true`.
    pub shared: bool,
    /// Environment variables that every local server gets.
    pub server_variables: Vec<(String, String)>,
    /// The one session that the registry works for, whose folder and client its services follow.
    pub session: SessionSettings,
    /// The pool in which to run the local servers that the user's sessions can share. It is not used
    /// together with `max_message_bytes`, since the pool has the default limit.
    pub pool: Option<Pool>,
    /// The key that encrypts the stored credentials. By default it is `MCPWEAVE_KEY`, or else the key
    /// file that the store remembers. A store that is not encrypted yet becomes so if there is a key.
    pub key: Option<MasterKey>,
    connectors: Vec<CustomConnector>,
}

#[derive(Clone)]
struct CustomConnector(Arc<dyn Connector>);

impl fmt::Debug for CustomConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.kind())
    }
}

impl Options {
    /// Adds a kind of service of your own. It replaces a built-in connector of the same kind.
    #[must_use]
    pub fn connector(mut self, connector: impl Connector + 'static) -> Self {
        self.connectors.push(CustomConnector(Arc::new(connector)));
        self
    }

    /// Opens the registry in a SQLite file, which is created if need be, or in the PostgreSQL database
    /// of a `postgres://` URL, which needs a [key](Self::key).
    pub async fn open(&self, database: impl AsRef<Path>) -> Result<Weave, Error> {
        self.open_registry(self.storage(databases::open(database.as_ref(), self).await?).await?)
            .await
    }

    /// Opens the registry in a store and a journal of your own, in place of SQLite.
    pub async fn open_store(
        &self,
        store: Arc<dyn Store>,
        journal: Arc<dyn Journal>,
    ) -> Result<Weave, Error> {
        self.open_registry(self.storage(Databases::new(store, journal)).await?).await
    }

    async fn storage(
        &self,
        Databases { store, journal, server }: Databases,
    ) -> Result<Storage, Error> {
        Ok(Storage::open(store, journal, self.key.clone(), server).await?)
    }

    pub(crate) async fn open_registry(&self, storage: Storage) -> Result<Weave, Error> {
        let store = storage.store.clone();
        let upgrade_notes = upgrade::follow_sessions(&*store, &*storage.journal).await?;
        let mut builder = self.builder(&storage).await?.store(store.clone());
        if self.locked {
            builder = builder.screen(Pins::in_store(store).await?);
        }
        Ok(self.weave(builder.open().await?, storage).with_upgrade_notes(upgrade_notes))
    }

    /// Opens the services, composites and workflows of a config file, and reloads them on edits.
    ///
    /// They are not stored in `database`, which keeps only tokens, grants, secrets, logins,
    /// catalogs and the journal.
    pub async fn open_config(
        &self,
        file: impl AsRef<Path>,
        database: Option<&Path>,
    ) -> Result<Weave, Error> {
        self.open_config_in(file.as_ref(), self.open_optional(database).await?).await
    }

    pub(crate) async fn open_config_in(
        &self,
        file: &Path,
        storage: Storage,
    ) -> Result<Weave, Error> {
        let mut builder = self.builder(&storage).await?;
        if self.locked {
            builder = builder.screen(Pins::beside(file).await?);
        }
        Ok(self.weave(builder.open_config(file).await?, storage))
    }

    /// Opens `database` only for its tokens and call records, to serve a provider of your own.
    pub async fn open_empty(&self, database: Option<&Path>) -> Result<Weave, Error> {
        let storage = self.open_optional(database).await?;
        Ok(self.weave(self.builder(&storage).await?.open().await?, storage))
    }

    async fn open_optional(&self, database: Option<&Path>) -> Result<Storage, Error> {
        self.storage(databases::open_optional(database, self).await?).await
    }

    fn weave(&self, registry: Registry, storage: Storage) -> Weave {
        let mut settings = self.composites.clone();
        settings.encoder.get_or_insert_with(|| Arc::new(Encoder::default()));
        Weave::new(registry, settings, storage, self.clone())
    }

    async fn builder(&self, storage: &Storage) -> Result<RegistryBuilder, Error> {
        let (mut local, mut remote) = (LocalConnector::default(), RemoteConnector::default());
        if let Some(limit) = self.max_message_bytes {
            (local, remote) = (local.max_message_bytes(limit), remote.max_message_bytes(limit));
        }
        for (name, value) in &self.server_variables {
            local = local.variable(name, value);
        }
        let local: Arc<dyn Connector> = match self.pool.clone() {
            Some(pool) if self.max_message_bytes.is_none() => {
                // A pooled server may run in another folder than this session.
                let variables = self.server_variables.iter().filter(|(name, _)| name != "PWD");
                let pooled = PoolConnector::new(pool, local);
                Arc::new(variables.fold(pooled, |it, (name, value)| it.variable(name, value)))
            }
            _ => Arc::new(local),
        };
        let Storage { store, journal, secrets, logins, audit, .. } = storage.clone();
        let expire = move || -> BoxFuture<'static, ()> {
            let audit = audit.clone();
            // Whatever is not deleted now is deleted the next time.
            Box::pin(async move { _ = audit.expire_if_due().await })
        };
        let mut builder = Registry::builder()
            .database(store.clone())
            .secrets(Arc::new(secrets))
            .user_logins(Arc::new(logins.clone()))
            .audit_upkeep(Arc::new(expire))
            .shared_connector(local)
            .connector(remote.logins(logins.clone()).token_commands(token_source))
            .connector(GraphqlConnector::default())
            .connector(apis::connector(&store, logins))
            .extension(CompositeExtension::default());
        for CustomConnector(connector) in &self.connectors {
            builder = builder.shared_connector(connector.clone());
        }
        if let Some(limit) = self.max_log_bytes {
            journal.set_retention(limit).await?;
        }
        builder = builder.journal(journal);
        if self.shared {
            builder = builder.shared();
        }
        builder = builder.limits(self.limits.clone()).session(self.session.clone());
        if self.record_arguments {
            builder = builder.record_arguments();
        }
        if self.transient || self.has_only_operator {
            builder = builder.operator(mcpweave_audit::operator);
        }
        Ok(if self.transient { builder.transient() } else { builder })
    }
}
