//! Joins the OpenAPI connector to a registry's store and logins.

use std::sync::Arc;

use mcpweave_openapi_forge::{OpenApiConnector, Report, SpecError};
use mcpweave_registry_core::{
    SecretSource, ServiceId,
    config::{Diagnostic, Endpoint, Entry},
    storage::Store,
};
use mcpweave_transport::Logins;

use crate::Weave;

pub(crate) fn connector(database: &Arc<dyn Store>, logins: Logins) -> OpenApiConnector {
    let connector = OpenApiConnector::default().known_hosts(database.clone());
    connector.logins(move |service, remote| logins.token_source(service, remote))
}

impl Weave {
    /// Loads the spec of an OpenAPI `entry`, as a start of `service` would. Unless this is a
    /// `dry_run`, the host that the spec names is from then on the only one that is trusted.
    pub async fn inspect_api(
        &self,
        service: &ServiceId,
        entry: &Entry,
        dry_run: bool,
    ) -> Result<Report, SpecError> {
        let entry =
            entry.resolve(&self.secrets().environment_for(entry).await).map_err(Diagnostic::from);
        let entry = entry.map_err(SpecError::Unavailable)?;
        connector(&self.storage.store, self.logins()).inspect(service, &entry, dry_run).await
    }

    /// Returns `entry` as a [login](Self::logins) needs it: an OpenAPI entry without a `base_url`
    /// gets the one that its spec names.
    pub async fn entry_for_login(
        &self,
        service: &ServiceId,
        entry: &Entry,
    ) -> Result<Entry, SpecError> {
        let mut addressed = entry.clone();
        if let Endpoint::OpenApi(api) = &mut addressed.endpoint
            && api.base_url().is_none()
        {
            // The address is resolved later, and a spec must not get to name a variable.
            api.remote.url =
                self.inspect_api(service, entry, false).await?.base_url.replace('$', "%24");
        }
        Ok(addressed)
    }
}
