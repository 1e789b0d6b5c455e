use std::sync::Arc;

use super::{Service, inheritance::CredentialSplit};
use crate::{
    Catalog, ConnectContext, Connection, Failure, ServiceLog, SoleClient,
    config::{Diagnostic, Endpoint, Entry, Environment, Redactor, secrets_named_in},
    digest::hex_digest,
};

/// One attempt to start a service, with its variables resolved at that moment.
pub(super) struct Attempt<'a> {
    service: &'a Service,
    pub(super) entry: Entry,
    variables: CredentialSplit,
    lists_alike_anywhere: bool,
    /// The entry as it runs in the pool, if it does.
    pooled: Option<Entry>,
    /// Changes when the server is edited or upgraded. It is read only for a server that rests.
    pub(super) code_version: Option<String>,
}

impl<'a> Attempt<'a> {
    pub(super) async fn prepare(service: &'a Service, entry: &Arc<Entry>) -> Result<Self, Failure> {
        let attempt = Self::resolved(service, entry).await?;
        Ok(Self { variables: service.host.inheritance.split(entry).await?, ..attempt })
    }

    pub(super) async fn resolved(
        service: &'a Service,
        entry: &Arc<Entry>,
    ) -> Result<Self, Diagnostic> {
        let has_cwd = matches!(&entry.endpoint, Endpoint::Local(local) if local.cwd.is_some());
        let lists_alike_anywhere =
            entry.follows_session && !has_cwd && !entry.works_on_open_project();
        let (session, connector) =
            (&service.host.session, service.host.connector(entry.endpoint.kind()).cloned());
        let rests = session.client.is_some() && session.rests(entry);
        let entry = Self::resolve(service, entry).await?;
        let (entry, pooled, code_version) = read_files(move || {
            let pooled = connector.as_ref().and_then(|it| it.as_pooled(&entry));
            let running = pooled.as_ref().unwrap_or(&entry);
            let code_version = connector.filter(|_| rests).and_then(|it| it.code_version(running));
            Ok((entry, pooled, code_version))
        })
        .await?;
        let variables = CredentialSplit::default();
        Ok(Self { service, entry, variables, lists_alike_anywhere, pooled, code_version })
    }

    pub(super) async fn resolve(
        service: &Service,
        entry: &Arc<Entry>,
    ) -> Result<Entry, Diagnostic> {
        let secrets = service.secret_values(secrets_named_in(&entry.to_value())).await;
        let (entry, connector) =
            (entry.clone(), service.host.connector(entry.endpoint.kind()).cloned());
        let (mut entry, files) = read_files(move || {
            let entry = entry.resolve(&Environment::current().with_secrets(secrets))?;
            let files = connector.and_then(|connector| connector.settings(&entry));
            Ok((entry, files))
        })
        .await?;
        if let Some(files) = files {
            entry.secrets_for_files = service.secret_values(secrets_named_in(&files)).await;
        }
        Ok(entry)
    }

    /// Returns the client that the server belongs to, if there is just one.
    pub(super) fn owner(&self) -> Option<&'a SoleClient> {
        self.service.host.session.owner_of(&self.entry).filter(|_| self.pooled.is_none())
    }

    /// Returns a log that masks `credentials` and writes to the journal.
    pub(super) fn log(service: &Service, credentials: Redactor) -> ServiceLog {
        let (id, recorder) = (service.id.clone(), service.host.recorder.clone());
        let sink = Box::new(move |line: &str| recorder.line(&id, line));
        ServiceLog::with_sink(service.id.to_string(), credentials, sink)
    }

    pub(super) fn context(&self) -> ConnectContext {
        let mut credentials = self.entry.redactor();
        credentials.extend(&self.variables.inherited);
        let mut context = ConnectContext::new(Self::log(self.service, credentials));
        context.withheld_variables = self.variables.withheld.clone();
        context.service = self.service.id.clone();
        context.screened = self.service.host.screen.is_some();
        context.instance = Some(self.service.host.instance.clone());
        context
    }

    /// Returns a key that is equal for settings that reach the same server in the same way. It
    /// covers credentials, since a server may show other tools to another user.
    pub(super) fn fingerprint(&self) -> String {
        let mut target = Entry::new(self.entry.endpoint.clone());
        // Most servers list the same tools wherever they run.
        match &mut target.endpoint {
            Endpoint::Local(local) if self.lists_alike_anywhere => local.cwd = None,
            _ => target.base_dir = self.entry.base_dir.clone(),
        }
        target.description = self.service.id.project.clone();
        // A REST API lists a write only if its name is here.
        if let Endpoint::OpenApi(_) = target.endpoint {
            target.tools.include.clone_from(&self.entry.tools.include);
        }
        (target.isolation, target.legacy) = (self.entry.isolation, self.entry.legacy);
        // An earlier release's catalogs of GraphQL folders do not say which tool a resource runs.
        let version = if matches!(target.endpoint, Endpoint::Other { .. }) { "-2" } else { "" };
        format!("catalog{version}:{}", hex_digest(&[&target.to_value().to_string()]))
    }

    /// Like [`fingerprint`](Self::fingerprint), but it covers the folder in any case, since a
    /// catalog that stands in for a running server has to be exact.
    pub(super) fn launch(&self) -> String {
        let entry = self.pooled.as_ref().unwrap_or(&self.entry);
        let mut launch = Entry::new(entry.endpoint.clone());
        (launch.isolation, launch.legacy) = (entry.isolation, entry.legacy);
        if let Endpoint::Other { .. } = entry.endpoint {
            launch.base_dir = entry.base_dir.clone();
        }
        launch.to_value().to_string()
    }

    /// Returns the unfiltered catalog from when `entry` last ran. A cache miss only makes the first
    /// list slower.
    pub(super) async fn cached_catalog(
        service: &'a Service,
        entry: &Arc<Entry>,
    ) -> Option<Catalog> {
        Self::resolved(service, entry).await.ok()?.last_catalog().await
    }

    /// Returns the catalog that this server last gave to any client.
    pub(super) async fn last_catalog(&self) -> Option<Catalog> {
        let text = self.service.host.journal.recall(&self.fingerprint()).await.ok()??;
        serde_json::from_str(&text).ok()
    }

    pub(super) async fn connect(
        &self,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let host = &self.service.host;
        let kind = self.entry.endpoint.kind();
        let connector = host
            .connector(kind)
            .ok_or_else(|| Failure::new(format!("this program cannot run {kind} services")))?;
        let findings = connector.check(&self.entry);
        if let Some(error) = findings.into_iter().find(Diagnostic::is_error) {
            return Err(error.into());
        }
        let limit = self.entry.start_timeout.unwrap_or(host.limits.start_timeout);
        let connecting = tokio::time::timeout(limit, connector.connect(&self.entry, context));
        connecting.await.unwrap_or_else(|_| {
            Err(Failure::new(format!(
                "it did not start within {limit:?}; check that it is an MCP server, or raise its \
                 `start_timeout_sec`"
            )))
        })
    }
}

async fn read_files<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Diagnostic> + Send + 'static,
) -> Result<T, Diagnostic> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Diagnostic::error(error.to_string()))?
}
