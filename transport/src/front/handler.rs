//! rmcp's part of a front: the handshake in either era, and telling clients that lists changed.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use mcpweave_registry_core::{Catalog, Freshness, ListKind, Provider};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, DiscoverResult, InitializeRequestParams,
        InitializeResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
        ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
        ServerNotification, SubscriptionFilter,
    },
    service::{RequestContext, SubscriptionContext},
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::wire::hop;

/// How long a handshake waits for the instructions of a surface's services.
const GREETING_WAIT: Duration = Duration::from_secs(1);

/// One for each session, and one for each modern request that the relay path leaves.
pub(super) struct Handler {
    provider: Arc<dyn Provider>,
    /// The catalog from before a subscription was acknowledged, so that `listen` misses nothing.
    listen_from: Mutex<Arc<Catalog>>,
    notifier: OnceLock<AbortOnDropHandle<()>>,
}

impl Handler {
    pub(super) fn new(provider: Arc<dyn Provider>) -> Self {
        Self { provider, listen_from: Mutex::default(), notifier: OnceLock::new() }
    }

    async fn await_instructions(&self) {
        // A service that is served alone is all there is to wait for.
        let alone = self.provider.catalog().borrow().missing.is_some();
        let limit = if alone { Duration::MAX } else { GREETING_WAIT };
        let _ = tokio::time::timeout(limit, self.provider.ready(Freshness::Cached)).await;
    }
}

/// The changes to a catalog, as notifications.
struct Changes {
    catalog: watch::Receiver<Arc<Catalog>>,
    told: Arc<Catalog>,
}

impl Changes {
    async fn next(&mut self) -> Vec<ServerNotification> {
        loop {
            let now = self.catalog.borrow_and_update().clone();
            let before = std::mem::replace(&mut self.told, now.clone());
            let changed = |kind| !Arc::ptr_eq(&before, &now) && before.list(kind) != now.list(kind);
            let mut notifications = Vec::new();
            if changed(ListKind::Tools) {
                notifications
                    .push(ServerNotification::ToolListChangedNotification(Default::default()));
            }
            if changed(ListKind::Prompts) {
                notifications
                    .push(ServerNotification::PromptListChangedNotification(Default::default()));
            }
            if changed(ListKind::Resources) || changed(ListKind::ResourceTemplates) {
                notifications
                    .push(ServerNotification::ResourceListChangedNotification(Default::default()));
            }
            if !notifications.is_empty() {
                return notifications;
            }
            if self.catalog.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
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
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .build();
        let mut info = ServerConfig::new(capabilities).with_server_info(hop::identity());
        let catalog = self.provider.catalog().borrow().clone();
        info.instructions = catalog.instructions.clone();
        if let Some(name) = &catalog.name {
            info.server_info.name = name.clone();
        }
        info
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        self.await_instructions().await;
        let catalog = self.provider.catalog();
        let told = catalog.borrow().clone();
        let (mut changes, peer) = (Changes { catalog, told }, context.peer);
        self.notifier.get_or_init(|| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    for notification in changes.next().await {
                        let _ = peer.send_notification(notification).await;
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

    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        *self.listen_from.lock() = self.provider.catalog().borrow().clone();
        // rmcp cuts it down to what is advertised.
        Some(asked.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let told = self.listen_from.lock().clone();
        let mut changes = Changes { catalog: self.provider.catalog(), told };
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                notifications = changes.next() => for notification in notifications {
                    // The sink refuses the kinds that this client did not ask for.
                    let _ = context.sink().send(notification).await;
                },
            }
        }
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
