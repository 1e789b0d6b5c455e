use std::{path::Path, sync::Arc};

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Error, Extension, Registry, config_file, members::real_path, pool::Pool, record};
use crate::{
    Connector, Limits, Screen, SecretSource, SessionSettings, UserLogins,
    approvals::Approvals,
    monitor::{Actor, AuditSettings, AuditUpkeep, Monitor},
    storage::{Journal, MemoryJournal, MemoryStore, Store},
    supervision::{Host, Inheritance, Recorder},
};

/// Configures and opens a [`Registry`].
#[must_use]
pub struct RegistryBuilder {
    store: Arc<dyn Store>,
    database: Option<Arc<dyn Store>>,
    secrets: Option<Arc<dyn SecretSource>>,
    user_logins: Option<Arc<dyn UserLogins>>,
    audit: AuditSettings,
    journal: Arc<dyn Journal>,
    connectors: Vec<Arc<dyn Connector>>,
    extensions: Vec<Arc<dyn Extension>>,
    screen: Option<Arc<dyn Screen>>,
    limits: Limits,
    session: SessionSettings,
    source: Option<String>,
    transient: bool,
    is_shared: bool,
    keeps_arguments: bool,
}

impl Default for RegistryBuilder {
    fn default() -> Self {
        Self {
            store: Arc::new(MemoryStore::default()),
            database: None,
            secrets: None,
            user_logins: None,
            audit: AuditSettings::default(),
            journal: Arc::new(MemoryJournal::default()),
            connectors: Vec::new(),
            extensions: Vec::new(),
            screen: None,
            limits: Limits::default(),
            session: SessionSettings::default(),
            source: None,
            transient: false,
            is_shared: false,
            keeps_arguments: false,
        }
    }
}

impl RegistryBuilder {
    /// Sets the store that holds the services' settings.
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self }
    }

    /// Sets the store in which calls wait for approval, and whose changes may be those of secrets or
    /// logins. By default it is the store of the services.
    pub fn database(self, database: Arc<dyn Store>) -> Self {
        Self { database: Some(database), ..self }
    }

    /// Sets what `${secret:NAME}` in an entry refers to.
    pub fn secrets(self, secrets: Arc<dyn SecretSource>) -> Self {
        Self { secrets: Some(secrets), ..self }
    }

    /// Sets how callers sign in to the services whose entries say `per_user`.
    pub fn user_logins(self, logins: Arc<dyn UserLogins>) -> Self {
        Self { user_logins: Some(logins), ..self }
    }

    /// Sets what deletes the audit's expired events.
    pub fn audit_upkeep(mut self, upkeep: AuditUpkeep) -> Self {
        self.audit.upkeep = Some(upkeep);
        self
    }

    /// Sets whom the audit names for the calls that a command makes itself.
    pub fn operator(mut self, operator: fn() -> Actor) -> Self {
        self.audit.operator = Some(operator);
        self
    }

    /// Sets the journal that receives statuses, catalogs and logs.
    pub fn journal(self, journal: Arc<dyn Journal>) -> Self {
        Self { journal, ..self }
    }

    /// Adds a connector for one kind of service, replacing any earlier connector of that kind.
    pub fn connector(self, connector: impl Connector + 'static) -> Self {
        self.shared_connector(Arc::new(connector))
    }

    /// Like [`connector`](Self::connector), for a connector that other registries use too.
    pub fn shared_connector(mut self, connector: Arc<dyn Connector>) -> Self {
        self.connectors.retain(|earlier| earlier.kind() != connector.kind());
        self.connectors.push(connector);
        self
    }

    /// Lets `extension` read config files, and keep the services that it uses from being deleted.
    pub fn extension(mut self, extension: impl Extension + 'static) -> Self {
        self.extensions.push(Arc::new(extension));
        self
    }

    /// Serves only what `screen` approves, however it is requested.
    pub fn screen(self, screen: Arc<dyn Screen>) -> Self {
        Self { screen: Some(screen), ..self }
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Configures the registry for one session, whose folder and client its services follow.
    pub fn session(self, mut session: SessionSettings) -> Self {
        session.folder = session.folder.as_deref().map(real_path);
        Self { session, ..self }
    }

    /// Configures the registry for a short-lived command: adding a service does not start it, and
    /// other processes do not count this one as a gateway.
    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    /// Configures the registry for a gateway with other users: a server inherits only the
    /// credentials that its entry names, unless the entry sets `inherit_env: true`.
    pub fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    /// Stores callers' arguments in call records, up to 4 KiB each.
    pub fn record_arguments(self) -> Self {
        Self { keeps_arguments: true, ..self }
    }

    /// Opens a registry whose services come from a config file instead of a store.
    ///
    /// The registry reloads the file when it changes, and keeps the last good version. A broken
    /// entry is logged and does not affect the others. Only an unreadable file is an error.
    pub async fn open_config(mut self, file: impl AsRef<Path>) -> Result<Registry, Error> {
        let file = std::path::absolute(&file).unwrap_or_else(|_| file.as_ref().to_owned());
        self.source = Some(file.display().to_string());
        let registry = self.store(Arc::new(MemoryStore::default())).open().await?;
        config_file::follow(&registry.pool, &file).await?;
        Ok(registry)
    }

    /// Opens the registry, without starting any service.
    pub async fn open(self) -> Result<Registry, Error> {
        let kinds = self.extensions.iter().flat_map(|extension| extension.kinds_with_variables());
        let inheritance = Inheritance {
            store: self.store.clone(),
            kinds: kinds.chain([record::KIND.to_owned()]).collect(),
            connectors: self.connectors.clone(),
            is_shared: self.is_shared,
            session: self.session.clone(),
            claims: Default::default(),
        };
        let database = self.database.unwrap_or_else(|| self.store.clone());
        let monitor = Monitor::new(self.journal.clone(), self.keeps_arguments, self.audit);
        let (recorder, tasks) =
            (Arc::new(Recorder::new(!self.transient, self.source.clone())), TaskTracker::new());
        let approvals = {
            let (storage, recorder) = ((database.clone(), self.journal.clone()), recorder.clone());
            Approvals::new(
                storage,
                monitor.clone(),
                self.limits.approval_wait,
                move || recorder.gateway(),
                tasks.clone(),
            )
        };
        let host = Host {
            inheritance,
            database,
            secrets: self.secrets,
            user_logins: self.user_logins,
            approvals,
            is_transient: self.transient,
            connectors: self.connectors,
            screen: self.screen,
            monitor,
            journal: self.journal,
            recorder,
            limits: self.limits,
            session: self.session,
            source: self.source,
            instance: format!("{:032x}", fastrand::u128(..)).into(),
            forwards_headers: false.into(),
            keeps_client_state: Arc::default(),
            tasks,
            stopping: CancellationToken::new(),
        };
        Ok(Registry { pool: Pool::open(self.store, host, self.extensions).await? })
    }
}
