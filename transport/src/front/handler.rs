//! rmcp's part of a front: the handshake in either era, and telling a session that lists changed.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use mcpweave_registry_core::{Freshness, Provider};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult,
        CustomNotification, DiscoverResult, InitializeRequestParams, InitializeResult,
        ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
        PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
        ServerNotification,
    },
    service::RequestContext,
};
use tokio_util::task::AbortOnDropHandle;

use super::changes::Changes;
use crate::wire::hop;

/// How long a handshake waits for the instructions of a surface's services.
const GREETING_WAIT: Duration = Duration::from_secs(1);

/// One for each session, and one for each modern request that the relay path leaves.
pub(super) struct Handler {
    provider: Arc<dyn Provider>,
    instance: Option<Arc<str>>,
    notifier: OnceLock<AbortOnDropHandle<()>>,
}

impl Handler {
    pub(super) fn new(provider: Arc<dyn Provider>, instance: Option<Arc<str>>) -> Self {
        Self { provider, instance, notifier: OnceLock::new() }
    }

    async fn await_instructions(&self) {
        // A service that is served alone is all there is to wait for.
        let alone = self.provider.catalog().borrow().missing.is_some();
        let limit = if alone { Duration::MAX } else { GREETING_WAIT };
        let _ = tokio::time::timeout(limit, self.provider.ready(Freshness::Cached)).await;
    }
}

/// For a list or call that neither the relay path nor rmcp's own checks had an answer to. rmcp's
/// default for a list is an empty one, which would look like success.
fn not_understood<T>() -> Result<T, ErrorData> {
    Err(ErrorData::invalid_request("the request is in the form of no MCP revision", None))
}

type Page = Option<PaginatedRequestParams>;
type Context = RequestContext<RoleServer>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        // All three always, since a service that has them may join at any time.
        let mut capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .build();
        let catalog = self.provider.catalog().borrow().clone();
        capabilities.completions = catalog.features.completions.then(Default::default);
        capabilities.logging = catalog.features.logging.then(Default::default);
        if let Some(resources) = &mut capabilities.resources {
            resources.subscribe = catalog.features.subscriptions.then_some(true);
        }
        let mut info = ServerConfig::new(capabilities).with_server_info(hop::identity());
        info.instructions = catalog.instructions.clone();
        if let Some(name) = &catalog.name {
            info.server_info.name = name.clone();
        }
        if let Some(instance) = &self.instance {
            info.meta.get_or_insert_default().insert(hop::INSTANCE.into(), (**instance).into());
        }
        info
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        self.await_instructions().await;
        let (mut changes, peer) = (Changes::from_now(&*self.provider), context.peer);
        self.notifier.get_or_init(|| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    for list in changes.next().await {
                        let notification = CustomNotification::new(list.changed, None);
                        let _ = peer
                            .send_notification(ServerNotification::CustomNotification(notification))
                            .await;
                    }
                }
            }))
        });
        self.negotiate_initialize(&request)
    }

    async fn discover(&self, _: Context) -> Result<DiscoverResult, ErrorData> {
        self.await_instructions().await;
        Ok(DiscoverResult::from_server_info(
            ProtocolVersion::KNOWN_VERSIONS.to_vec(),
            self.get_info(),
        ))
    }

    async fn complete(
        &self,
        _: CompleteRequestParams,
        _: Context,
    ) -> Result<CompleteResult, ErrorData> {
        not_understood()
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        not_understood()
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        not_understood()
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        not_understood()
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        not_understood()
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        not_understood()
    }
}
