//! The library's main handle, which joins a registry with its composites and workflows.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use mcpweave_audit::Audit;
use mcpweave_composite::{Composites, Manage, Settings, Workflows};
use mcpweave_registry_core::{
    Error, Registry, Scope, ServiceId, approvals::Approvals, config::Diagnostic, monitor::Monitor,
};
use mcpweave_secrets::{KeyError, MasterKey, Secrets};
use mcpweave_transport::{FrontOptions, Grants, Logins, Replication, Tokens};

use crate::{Options, Surfaces, database::Storage};

/// A registry with its composites and workflows. Clones share them.
///
/// Call [`shutdown`](Self::shutdown) to stop its services and wait for that.
#[derive(Clone)]
pub struct Weave {
    pub(crate) registry: Registry,
    composites: Composites,
    pub(crate) options: Arc<Options>,
    pub(crate) storage: Storage,
    upgrade_notes: Vec<Diagnostic>,
}

impl Weave {
    pub(crate) fn new(
        registry: Registry,
        settings: Settings,
        storage: Storage,
        options: Options,
    ) -> Self {
        Self {
            options: Arc::new(options),
            composites: Composites::new(registry.clone(), settings),
            registry,
            storage,
            upgrade_notes: Vec::new(),
        }
    }

    pub(crate) fn with_upgrade_notes(self, upgrade_notes: Vec<Diagnostic>) -> Self {
        Self { upgrade_notes, ..self }
    }

    /// Returns what opening has changed in the services that an earlier release stored. Show these
    /// notes to the user, since they are given only once.
    pub fn upgrade_notes(&self) -> &[Diagnostic] {
        &self.upgrade_notes
    }

    /// Returns the scope of the global services.
    pub fn for_store(&self) -> Scope {
        self.registry.for_store()
    }

    /// Returns one agent's scope: the global services that it has attached, and its private ones.
    pub fn for_agent(&self, id: impl Into<String>) -> Scope {
        self.registry.for_agent(id)
    }

    /// Returns the scope of the nearest project at or above `folder`: its services and the global
    /// ones. Changes apply only in that project. If there is none, a change makes `folder` one.
    pub fn for_project(&self, folder: impl AsRef<Path>) -> Scope {
        self.registry.for_project(folder)
    }

    /// Returns the scope that the [session](crate::Options::session) sees.
    pub fn for_session(&self) -> Scope {
        self.registry.for_session()
    }

    /// Returns the scope that owns `service`.
    pub fn for_owner(&self, service: &ServiceId) -> Scope {
        self.registry.for_owner(service)
    }

    /// Returns the folders of the projects.
    pub async fn projects(&self) -> Result<Vec<PathBuf>, Error> {
        self.registry.projects().await
    }

    /// Returns the ids of the agents that have any service.
    pub async fn agents(&self) -> Result<Vec<String>, Error> {
        self.registry.agents().await
    }

    /// See [`Registry::unnamed_credentials`].
    pub async fn unnamed_credentials(&self) -> Result<Vec<String>, crate::Failure> {
        self.registry.unnamed_credentials().await
    }

    /// See [`Registry::catch_up`].
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.registry.catch_up().await
    }

    /// Returns a handle to the composites.
    pub fn composites(&self) -> Composites {
        self.composites.clone()
    }

    /// Returns a handle to the workflows and their runs.
    pub fn workflows(&self) -> Workflows {
        self.composites.workflows()
    }

    /// Returns the surfaces that clients can be served, with management tools of this level. The
    /// default level is `Read` for a composite, and `Off` for any other surface.
    pub fn surfaces(&self, manage: Option<Manage>) -> Surfaces {
        Surfaces::new(
            self.registry.clone(),
            self.composites(),
            self.options.composites.search,
            manage,
        )
    }

    /// Returns a handle to the tokens with which HTTP clients authenticate.
    pub fn tokens(&self) -> Tokens {
        Tokens::new(self.storage.store.clone())
    }

    /// Returns a handle to what the users of an identity provider are granted, and to their blocks.
    pub fn grants(&self) -> Grants {
        Grants::new(self.storage.store.clone())
    }

    /// Returns the calls that wait for an operator's approval.
    pub fn approvals(&self) -> &Approvals {
        self.registry.approvals()
    }

    /// Returns the audit of calls, refusals, approvals and changes.
    pub fn audit(&self) -> &Audit {
        &self.storage.audit
    }

    /// Returns the secrets that entries refer to as `${secret:NAME}`.
    pub fn secrets(&self) -> &Secrets {
        &self.storage.secrets
    }

    /// Returns the key that the stored credentials are encrypted with, if they are.
    pub fn key(&self) -> Option<MasterKey> {
        self.storage.encryption.key()
    }

    /// Resolves once another process has encrypted the store with a key that this one lacks. A gateway
    /// should then stop, since it would never learn that a tool has been disabled or marked.
    pub async fn locked_out(&self) -> KeyError {
        self.storage.encryption.locked_out().await
    }

    /// Returns the file from which a process that is given no key reads it, if there is one.
    pub async fn key_file(&self) -> Result<Option<PathBuf>, KeyError> {
        self.storage.encryption.key_file().await
    }

    /// Encrypts the stored credentials with `key`, in place of any earlier one. If `file` is given, it
    /// must hold the key, and processes that are given none read it there.
    pub async fn set_key(&self, key: MasterKey, file: Option<&Path>) -> Result<(), KeyError> {
        self.storage.encryption.set_key(key, file).await?;
        self.storage.erase_leftovers_or_warn().await;
        Ok(())
    }

    /// Returns a handle to the OAuth logins of remote services.
    pub fn logins(&self) -> Logins {
        self.storage.logins.clone()
    }

    /// Returns the call records and metrics.
    pub fn monitor(&self) -> &Monitor {
        self.registry.monitor()
    }

    /// Returns the default options for serving clients, with this registry's database and monitor.
    /// `MCPWEAVE_TOKEN` is not read; a fixed token goes in [`FrontOptions::token`].
    pub fn front_options(&self) -> FrontOptions {
        let mut options = FrontOptions::default();
        (options.tokens, options.monitor) = (Some(self.tokens()), Some(self.monitor().clone()));
        options.logins = Some(self.logins());
        options.observer = Some(self.workflows().observer());
        options.instance = Some(self.registry.instance().clone());
        options.session = self.registry.session().clone();
        let mut replication =
            Replication::new(self.storage.store.clone(), self.storage.journal.clone());
        replication.server = self.storage.server.clone();
        replication.variant = serde_json::json!([
            self.registry.config_file(),
            self.options.composites.search,
            self.options.locked
        ])
        .to_string();
        replication.keeps_client_state = self.registry.keeps_client_state();
        options.replication = Some(replication);
        options
    }

    /// Stops every service that this process runs, and writes out the journal.
    pub async fn shutdown(&self) {
        self.composites.shutdown().await;
        self.registry.shutdown().await;
    }
}

impl From<Weave> for Registry {
    fn from(weave: Weave) -> Self {
        weave.registry
    }
}
