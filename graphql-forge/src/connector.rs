//! The connector that runs a forge folder as a service of a registry.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::{
    ConnectContext, Connection, Connector, Failure, ServiceId,
    config::{Diagnostic, Endpoint, Entry, Parsed},
};

use crate::{Forge, ForgeError, ForgeOptions, check, files, folder::check_offline};

/// Runs the services that are written `{"graphql": "FOLDER"}`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct GraphqlConnector;

fn folder(entry: &Entry) -> Result<PathBuf, Diagnostic> {
    let Endpoint::Other { source, .. } = &entry.endpoint else {
        return Err(Diagnostic::error("this is not a GraphQL folder"));
    };
    Ok(entry.base_dir.clone().unwrap_or_default().join(source).components().collect())
}

fn options_of(entry: &Entry) -> ForgeOptions {
    ForgeOptions {
        forward_headers: entry.forward_headers.clone(),
        prefers_forwarded: entry.requires_forwarded,
        secrets: entry.secrets_for_files.clone(),
        command_folder: entry.base_dir.clone(),
        ..ForgeOptions::default()
    }
}

#[async_trait]
impl Connector for GraphqlConnector {
    fn kind(&self) -> &str {
        "graphql"
    }

    fn check(&self, entry: &Entry) -> Vec<Diagnostic> {
        folder(entry).and_then(|folder| files::settings(&folder)).err().into_iter().collect()
    }

    fn settings(&self, entry: &Entry) -> Option<serde_json::Value> {
        let file = files::settings(&folder(entry).ok()?).ok()?;
        Some(Parsed::read(&file.as_path().into()).ok()?.to_value())
    }

    async fn examine(&self, _: &ServiceId, entry: &Entry, offline: bool) -> Vec<Diagnostic> {
        let examined = async {
            let options = options_of(entry);
            match offline {
                true => check_offline(folder(entry)?, &options).await,
                false => Ok(check(folder(entry)?, &options).await?.diagnostics),
            }
        };
        examined.await.unwrap_or_else(|error| match error {
            ForgeError::Invalid(diagnostics) => diagnostics,
            other => vec![Diagnostic::error(other.to_string())],
        })
    }

    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let options = ForgeOptions {
            // The registry has a limit of its own.
            max_calls: usize::MAX,
            ..options_of(entry)
        };
        let forge = Forge::open_with_log(&folder(entry)?, options, context.log.clone()).await;
        Ok(Arc::new(forge.map_err(|error| Failure::new(error.to_string()))?))
    }
}

/// There is no connection to lose, and an API may bill or rate-limit requests, so probes send none.
#[async_trait]
impl Connection for Forge {
    async fn probe(&self) -> Result<(), Failure> {
        Ok(())
    }

    async fn lost(&self) -> Failure {
        std::future::pending().await
    }

    async fn close(&self) {
        self.stop_reloading();
    }
}
