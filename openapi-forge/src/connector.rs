//! The connector that runs an OpenAPI spec as a service of a registry.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::{
    ConnectContext, Connection, Connector, Definition, Failure, ListKind, ServiceId, TokenSource,
    config::{Diagnostic, Entry, OpenApi, Remote},
    storage::Store,
};

use crate::{
    SpecError,
    load::{Loader, LoginFactory, Shared, Source},
    service::Service,
    spec::{Location, check_file},
};

/// Runs the services that are written `{"openapi": "FILE_OR_URL"}`.
#[derive(Clone, Default)]
pub struct OpenApiConnector(Shared);

/// What a spec gives with an entry's settings.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The address that calls go to.
    pub base_url: String,
    /// The tools, before the entry's `include_tools` and `exclude_tools` are applied.
    pub tools: Vec<Definition>,
    /// How many operations are not served only because they write.
    pub withheld_writes: usize,
    /// The operations that are left out, and the credentials that are missing.
    pub diagnostics: Vec<Diagnostic>,
}

impl fmt::Debug for OpenApiConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenApiConnector").finish_non_exhaustive()
    }
}

impl OpenApiConnector {
    /// Remembers in `store` which host each spec first named. Without a store, a spec can name
    /// another host whenever its service starts.
    #[must_use]
    pub fn known_hosts(self, store: Arc<dyn Store>) -> Self {
        Self(Shared { store: Some(store), ..self.0 })
    }

    /// Uses `source_of` to get the tokens of an OAuth login. Its second argument has the API's address.
    #[must_use]
    pub fn logins(
        self,
        source_of: impl Fn(&ServiceId, &Remote) -> Option<Arc<dyn TokenSource>> + Send + Sync + 'static,
    ) -> Self {
        Self(Shared { logins: Some(Arc::new(source_of) as Arc<LoginFactory>), ..self.0 })
    }

    /// Loads the spec of a resolved `entry`, and calls none of its operations. Unless this is a
    /// `dry_run`, the host that it names becomes [known](Self::known_hosts).
    pub async fn inspect(
        &self,
        service: &ServiceId,
        entry: &Entry,
        dry_run: bool,
    ) -> Result<Report, SpecError> {
        let mut loader = Loader::new(&self.0, service, entry).await?;
        if dry_run {
            loader.store_nothing();
        }
        let compiled = loader.load().await?.compiled;
        Ok(Report {
            base_url: compiled.base.into(),
            tools: compiled.catalog.list(ListKind::Tools).to_vec(),
            withheld_writes: compiled.withheld_writes,
            diagnostics: compiled.diagnostics,
        })
    }
}

#[async_trait]
impl Connector for OpenApiConnector {
    fn kind(&self) -> &str {
        OpenApi::KIND
    }

    fn check(&self, entry: &Entry) -> Vec<Diagnostic> {
        let checked = Source::of(entry).and_then(|source| match &source.setup.location {
            Location::File(path) => check_file(path, crate::spec::MAX_BYTES),
            Location::Url(_) => Ok(()),
        });
        checked.err().into_iter().collect()
    }

    async fn examine(&self, service: &ServiceId, entry: &Entry, offline: bool) -> Vec<Diagnostic> {
        if offline && Source::of(entry).is_ok_and(|it| it.setup.location.url().is_some()) {
            return Vec::new();
        }
        match self.inspect(service, entry, true).await {
            Ok(report) => report.diagnostics,
            Err(error) => vec![error.into_diagnostic()],
        }
    }

    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let opening = async {
            let loader = Loader::new(&self.0, &context.service, entry).await?;
            Service::open(loader, entry.forward_headers.clone(), context.log.clone()).await
        };
        Ok(Arc::new(opening.await.map_err(SpecError::into_diagnostic)?))
    }
}
