//! Which of this process's credentials a server inherits.
//!
//! A server can show its environment to its callers, so it gets no credential that is meant for
//! another service.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;
use tokio::{sync::Mutex, task::spawn_blocking};

use super::SessionSettings;
use crate::{
    Connector, Failure,
    config::{Endpoint, Entry, Environment, Reader, Redactor, is_credential},
    storage::{Document, Store},
};

pub(crate) struct Inheritance {
    pub(crate) store: Arc<dyn Store>,
    /// The kinds of document that may name variables.
    pub(crate) kinds: Vec<String>,
    pub(crate) connectors: Vec<Arc<dyn Connector>>,
    /// Whether callers may be other users than the one who owns this environment.
    pub(crate) is_shared: bool,
    pub(crate) session: SessionSettings,
    /// The claims that were read from the store, cached with its revision.
    pub(crate) claims: Mutex<Option<(u64, Arc<Claims>)>>,
}

#[derive(Default)]
pub(crate) struct Claims {
    /// The credential variables that any stored document names.
    names: BTreeSet<String>,
    /// The entries whose connectors read more settings, which can change while the store does not.
    with_files: Vec<Entry>,
}

/// This process's credentials, split into those that one server inherits and those withheld.
#[derive(Default)]
pub(super) struct CredentialSplit {
    pub(super) withheld: Vec<String>,
    /// Masks the credentials that the server inherits.
    pub(super) inherited: Redactor,
}

impl Inheritance {
    /// Splits the credentials for `entry`, whose variables must still be unresolved.
    pub(super) async fn split(&self, entry: &Arc<Entry>) -> Result<CredentialSplit, Failure> {
        self.split_as(entry, self.is_shared).await
    }

    pub(super) async fn split_as(
        &self,
        entry: &Arc<Entry>,
        is_shared: bool,
    ) -> Result<CredentialSplit, Failure> {
        let withholds_unnamed = match &entry.endpoint {
            Endpoint::Local(local) if local.inherit_env => is_shared && !local.inherits_credentials,
            _ => return Ok(CredentialSplit::default()),
        };
        // In place of a client's entry, the environment is the one that the client gave this server.
        let claims = if self.session.stands_in() { Arc::default() } else { self.claims().await? };
        let (connectors, entry) = (self.connectors.clone(), entry.clone());
        let withheld = self.session.withheld_variables.clone();
        let split = move || {
            let environment = Environment::current();
            let own = environment.named_in(&entry.to_value());
            let claimed = claims.names_including_files(&connectors, &environment);
            let mut credentials = CredentialSplit { withheld, ..CredentialSplit::default() };
            for (name, value) in
                environment.iter().filter(|(name, _)| !name.starts_with("MCPWEAVE_"))
            {
                let is_claimed = claimed.contains(name);
                if !is_claimed && !is_credential(name, value) {
                    continue;
                }
                let is_needed = own.contains(name) || is_proxy(name);
                match !is_needed && (is_claimed || withholds_unnamed) {
                    true => credentials.withheld.push(name.to_owned()),
                    false => credentials.inherited.add_variable(name, value),
                }
            }
            credentials.withheld.sort();
            credentials.withheld.dedup();
            credentials
        };
        spawn_blocking(split).await.map_err(unreadable)
    }

    pub(crate) async fn unnamed_credentials(&self) -> Result<Vec<String>, Failure> {
        let (claims, connectors) = (self.claims().await?, self.connectors.clone());
        let find = move || {
            let environment = Environment::current();
            let claimed = claims.names_including_files(&connectors, &environment);
            let credentials = environment.iter().filter(|(name, value)| is_credential(name, value));
            credentials
                .map(|(name, _)| name.to_owned())
                .filter(|name| {
                    !(name.starts_with("MCPWEAVE_") || is_proxy(name) || claimed.contains(name))
                })
                .collect()
        };
        spawn_blocking(find).await.map_err(unreadable)
    }

    async fn claims(&self) -> Result<Arc<Claims>, Failure> {
        let mut known = self.claims.lock().await;
        let revision = self.store.revision().await.map_err(unreadable)?;
        if let Some((_, claims)) = known.as_ref().filter(|(at, _)| *at == revision) {
            return Ok(claims.clone());
        }
        let mut documents = Vec::new();
        for kind in &self.kinds {
            documents.extend(self.store.snapshot(kind, None).await.map_err(unreadable)?.documents);
        }
        let kinds = self.connectors.iter().map(|connector| connector.kind().to_owned());
        let kinds: Vec<_> = kinds.filter(|kind| kind != "local" && kind != "remote").collect();
        let claims =
            spawn_blocking(move || Claims::of(&documents, kinds)).await.map_err(unreadable)?;
        Ok(known.insert((revision, Arc::new(claims))).1.clone())
    }
}

impl Claims {
    /// Collects the claims. `kinds` are the service kinds that additional connectors provide.
    fn of(documents: &[Document], kinds: Vec<String>) -> Self {
        let (environment, reader) =
            (Environment::current(), Reader::default().kinds(kinds.clone()));
        let mut claims = Self::default();
        for document in documents {
            let Ok(body) = serde_json::from_str::<Value>(&document.body) else { continue };
            claims.names.extend(environment.credentials_named_in(&body));
            // A composite contains nested entries.
            let mut pending = vec![&body];
            while let Some(value) = pending.pop() {
                if kinds.iter().any(|kind| value[kind].is_string()) {
                    let services = reader.read_entry("service", value).services;
                    claims.with_files.extend(services.into_iter().map(|service| service.entry));
                }
                pending.extend(value.as_array().into_iter().flatten());
                pending.extend(value.as_object().into_iter().flat_map(|members| members.values()));
            }
        }
        claims
    }

    fn names_including_files(
        &self,
        connectors: &[Arc<dyn Connector>],
        environment: &Environment,
    ) -> BTreeSet<String> {
        let settings = self.with_files.iter().filter_map(|entry| {
            let connector =
                connectors.iter().find(|connector| connector.kind() == entry.endpoint.kind())?;
            connector.settings(&entry.resolve(environment).ok()?)
        });
        let in_files = settings.flat_map(|settings| environment.credentials_named_in(&settings));
        in_files.chain(self.names.iter().cloned()).collect()
    }
}

/// A server behind a proxy needs the proxy variable, even with a password in it.
fn is_proxy(variable: &str) -> bool {
    variable.to_ascii_lowercase().ends_with("_proxy")
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot tell which variables it may inherit: {error}"))
}
