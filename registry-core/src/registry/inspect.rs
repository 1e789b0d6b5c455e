//! Reads the stored services, their settings and their logs.

use serde_json::{Map, Value, json};

use super::{
    Error, Scope,
    members::{Member, ScopeId},
    pool::Pool,
    record,
};
use crate::{
    Definition, ListKind, ServiceId, ServiceStatus,
    config::{Diagnostic, Entry, Overrides},
    storage::{LogLine, LogQuery},
};

/// A service's settings, as a scope sees them.
#[derive(Debug, Clone)]
pub struct ServiceInfo {
    id: ServiceId,
    seen_by: Option<String>,
    transport: Option<String>,
    entry: Result<Entry, String>,
    overrides: Overrides,
    version: u64,
}

impl ServiceInfo {
    /// Returns the service's name.
    pub fn name(&self) -> &str {
        &self.id.name
    }

    /// Returns the service's id. For a service that an agent has attached, this is the global id.
    pub fn id(&self) -> &ServiceId {
        &self.id
    }

    /// Returns the agent in whose scope the service was found, as private or as attached.
    pub fn agent(&self) -> Option<&str> {
        self.seen_by.as_deref()
    }

    /// Returns the declared or first-choice transport, or `None` if no connector handles the entry.
    pub fn transport(&self) -> Option<&str> {
        self.transport.as_deref()
    }

    /// Returns the switches that the scope's project has for it. [`entry`](Self::entry) has them applied.
    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    /// Returns a number that changes whenever the stored service does. Pass it to [`Scope::edit_service`].
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Returns the service's URL, folder or command line, with its secrets masked unless `shows_secrets`.
    pub fn target(&self, shows_secrets: bool) -> String {
        let entry = match self.entry() {
            Ok(entry) if shows_secrets => entry.to_value(),
            Ok(entry) => entry.to_masked_value(),
            Err(problem) => return problem.to_owned(),
        };
        let parts = ["url", "graphql", "openapi", "command", "args"]
            .into_iter()
            .filter_map(|key| entry.get(key));
        let words =
            parts.flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), |it| it));
        let quote = |word: &str| match word.is_empty() || word.contains(char::is_whitespace) {
            true => format!("'{}'", word.replace(['\n', '\t'], " ")),
            false => word.to_owned(),
        };
        words.filter_map(Value::as_str).map(quote).collect::<Vec<_>>().join(" ")
    }

    /// Returns the entry, or the reason why this program cannot read the stored settings.
    pub fn entry(&self) -> Result<&Entry, &str> {
        self.entry.as_ref().map_err(String::as_str)
    }
}

/// Everything that is known about a service.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ServiceDetails {
    /// The service's settings.
    pub info: ServiceInfo,
    /// The service's status.
    pub status: ServiceStatus,
    /// The tools that the service had when it last ran, under its own names for them.
    pub tools: Vec<Definition>,
    /// In the global scope, the agents that have attached it, and the composites that use it.
    pub used_by: Vec<String>,
}

impl Pool {
    pub(super) fn info(
        &self,
        id: ServiceId,
        seen_by: Option<String>,
        stored: Option<&Value>,
    ) -> ServiceInfo {
        let entry = record::entry(&id.name, stored, self.reader());
        let transport = entry.as_ref().ok().and_then(|entry| {
            Some(self.host.connector(entry.endpoint.kind())?.transport(entry).to_owned())
        });
        ServiceInfo { id, seen_by, transport, entry, overrides: Overrides::default(), version: 0 }
    }
}

impl Scope {
    /// Returns the scope's services, sorted by name. This starts nothing.
    pub async fn list_services(&self) -> Result<Vec<ServiceInfo>, Error> {
        Ok(self.members().await?.iter().map(|found| self.info(found)).collect())
    }

    /// Returns one service's settings. This starts nothing.
    pub async fn get_service(&self, name: &str) -> Result<ServiceInfo, Error> {
        Ok(self.info(&self.find(name).await?))
    }

    /// Returns the scope as `{"mcpServers": …}`, with secrets masked.
    pub async fn show_config(&self) -> Result<Value, Error> {
        self.config(Entry::to_masked_value).await
    }

    /// Returns the scope as `{"mcpServers": …}`, as [`add_service`](Self::add_service) reads it.
    pub async fn show_config_with_secrets(&self) -> Result<Value, Error> {
        self.config(Entry::to_value).await
    }

    /// Returns a service's details. An agent with no service of that name gets the global one.
    pub async fn get_service_info(&self, name: &str) -> Result<ServiceDetails, Error> {
        let found = self.find_or_global(name).await?;
        let catalog = self.pool.service(&found.id).await?.last_catalog().await;
        let (agents, others) = match self.agent().is_none() && found.id.project.is_none() {
            true => self.global().users_of(name).await?,
            false => Default::default(),
        };
        Ok(ServiceDetails {
            info: self.info(&found),
            status: self.get_service_status(name).await?,
            tools: catalog.list(ListKind::Tools).to_vec(),
            used_by: [agents, others].concat(),
        })
    }

    /// Returns up to `limit` log lines from all gateways, for `service` or else for the whole
    /// scope. These are the first lines after the sequence number `after`, or else the most recent
    /// lines.
    ///
    /// Any scope but an agent's reads all logs, including those of deleted services and of config files.
    pub async fn logs(
        &self,
        service: Option<&str>,
        after: Option<u64>,
        limit: usize,
    ) -> Result<Vec<LogLine>, Error> {
        let services = match (service, &self.id) {
            (None, ScopeId::Agent(_)) => {
                Some(self.members().await?.into_iter().map(|it| it.id).collect())
            }
            (None, _) => None,
            (Some(name), _) => Some(vec![match self.find(name).await {
                Err(Error::UnknownService { service, .. }) if self.agent().is_none() => service,
                found => found?.id,
            }]),
        };
        let lines = self.pool.host.journal.logs(&LogQuery { services, after, limit }).await?;
        if let Some(name) = service
            && lines.is_empty()
            && after.is_none()
            && self.file_services().await?.iter().all(|it| it.id.name != name)
        {
            // A mistyped name should not look like a quiet service.
            self.find(name).await?;
        }
        Ok(lines)
    }

    pub(super) fn info(&self, found: &Member) -> ServiceInfo {
        let in_scope = found.attached_at.is_some() || found.id.agent.is_some();
        let seen_by = self.agent().filter(|_| in_scope).map(str::to_owned);
        let info =
            self.pool.info(found.id.clone(), seen_by, record::value(&found.document).as_ref());
        ServiceInfo {
            overrides: found.overrides.clone(),
            version: found.document.generation,
            entry: info.entry.map(|entry| found.overrides.applied_to(entry)),
            ..info
        }
    }

    async fn config(&self, show: fn(&Entry) -> Value) -> Result<Value, Error> {
        let mut servers = Map::new();
        for service in self.list_services().await? {
            let entry = service.entry();
            let entry =
                entry.map_err(|cause| Diagnostic::error(cause).for_service(service.name()))?;
            servers.insert(service.name().to_owned(), show(entry));
        }
        Ok(json!({"mcpServers": servers}))
    }
}
