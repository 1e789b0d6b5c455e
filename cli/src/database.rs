//! Wraps a store and a journal, so that changes are audited and credentials encrypted.

use std::{env, sync::Arc, time::Duration};

use mcpweave_audit::{Audit, AuditedStore};
use mcpweave_graphql_forge::{GraphqlConnector, TokenCommand};
use mcpweave_registry_core::{
    Connector,
    config::{Environment, KEY_VARIABLE, Reader},
    storage::{Journal, StorageError, Store},
};
use mcpweave_secrets::{EncryptedJournal, EncryptedStore, MasterKey, Secrets};
use mcpweave_transport::Logins;
use serde_json::Value;

/// A keychain may wait for its user.
const SECRET_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// The database as the rest of the program uses it, and the parts that keep their state in it.
#[derive(Clone)]
pub(crate) struct Storage {
    /// Holds the tokens, secrets and logins. For a config file, this is not the registry's store.
    pub(crate) store: Arc<dyn Store>,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) encryption: Arc<EncryptedStore>,
    pub(crate) secrets: Secrets,
    pub(crate) logins: Logins,
    pub(crate) audit: Audit,
    /// The `HOST:PORT` of the database's server, if it is no file.
    pub(crate) server: Option<String>,
}

impl Storage {
    pub(crate) async fn open(
        store: Arc<dyn Store>,
        journal: Arc<dyn Journal>,
        key: Option<MasterKey>,
        server: Option<String>,
    ) -> Result<Self, StorageError> {
        let key = match (key, env::var_os(KEY_VARIABLE)) {
            // An empty value is most likely a key that failed to load, and must not turn encryption off.
            (None, Some(text)) => {
                Some(MasterKey::parse(&text.to_string_lossy()).map_err(|error| {
                    StorageError::Backend(format!("{KEY_VARIABLE} is not usable: {error}").into())
                })?)
            }
            (key, _) => key,
        };
        let encryption = EncryptedStore::open_recording(store, key, |had_key| {
            mcpweave_audit::change("encryption key", if had_key { "changed" } else { "created" })
        })
        .await?;
        // A file is only its owner's, but a server has its own administrators, logs and backups.
        if server.is_some() && encryption.key().is_none() {
            let problem = format!(
                "a PostgreSQL database needs {KEY_VARIABLE}, which encrypts its credentials; `mcpweave secret key` prints a new key"
            );
            return Err(StorageError::Backend(problem.into()));
        }
        let journal: Arc<dyn Journal> =
            Arc::new(EncryptedJournal::new(journal, encryption.clone()));
        let store: Arc<dyn Store> = Arc::new(AuditedStore::new(encryption.clone()));
        let secrets = Secrets::new(store.clone())
            .files(forge_settings)
            .commands(|line| Box::pin(TokenCommand::output_of(line, SECRET_COMMAND_TIMEOUT)));
        let logins = Logins::new(store.clone()).secrets(Arc::new(secrets.clone()));
        let audit = Audit::new(store.clone(), journal.clone());
        let storage = Self { store, journal, encryption, secrets, logins, audit, server };
        storage.erase_leftovers_or_warn().await;
        Ok(storage)
    }

    /// The key is in effect even if this fails, so that must not look like a failure to set it.
    pub(crate) async fn erase_leftovers_or_warn(&self) {
        if let Err(error) = self.encryption.erase_leftovers(self.journal.erase_old_data()).await {
            tracing::warn!("old, unencrypted pages may remain until the next command: {error}");
        }
    }
}

/// Returns the `forge.yaml` of a stored entry, if it is for a GraphQL folder.
fn forge_settings(stored: &Value) -> Option<Value> {
    stored.get("graphql")?;
    let connector = GraphqlConnector::default();
    let entry = Reader::default()
        .kinds([connector.kind().into()])
        .read_entry("service", stored)
        .services
        .pop()?
        .entry;
    connector.settings(&entry.resolve(&Environment::current()).ok()?)
}
