//! Opens a [`Weave`], by assembling its standard parts.

mod databases;

use std::{path::Path, sync::Arc};

use futures_util::future::BoxFuture;
use mcpweave_composite::{CompositeExtension, Pins};
use mcpweave_graphql_forge::{Encoder, GraphqlConnector, token_source};
use mcpweave_pool::PoolConnector;
use mcpweave_registry_core::{
    Connector, Error, Registry, RegistryBuilder,
    storage::{Journal, Store},
};
use mcpweave_transport::{LocalConnector, RemoteConnector};

use self::databases::Databases;
pub use self::databases::database_url;
use crate::{Options, Weave, apis, database::Storage, options::CustomConnector, upgrade};

impl Options {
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
