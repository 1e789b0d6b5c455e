//! The rmcp handler of a front, which performs the handshake in either era.

use std::{sync::Arc, time::Duration};

use mcpweave_registry_core::{Freshness, Json, Provider};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult,
        DiscoverResult, InitializeRequestParams, InitializeResult, ListPromptsResult,
        ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ProtocolVersion, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};

use super::session::Session;
use crate::protocol::{hop, tasks};

/// How long a handshake waits for the instructions of a surface's services.
const INSTRUCTIONS_WAIT: Duration = Duration::from_secs(1);

/// Answers what the relay path does not: one request over HTTP, or all of a stdio client's.
#[derive(Clone)]
pub(super) struct Handler {
    provider: Arc<dyn Provider>,
    instance: Option<Arc<str>>,
    session: Option<Arc<Session>>,
    /// Whether the handshake mirrors that of the one service, which the client used to start itself.
    pub(super) stands_in: bool,
    /// Whether the handshake fails if the service would lose anything behind the gateway.
    pub(super) is_trial: bool,
    /// Whether the gateway is one entry among the client's own.
    pub(super) is_among_entries: bool,
    /// Whether the surface is one service, whose extensions are then declared.
    pub(super) has_one_service: bool,
}

impl Handler {
    pub(super) fn new(
        provider: Arc<dyn Provider>,
        instance: Option<Arc<str>>,
        session: Option<Arc<Session>>,
    ) -> Self {
        Self {
            provider,
            instance,
            session,
            stands_in: false,
            is_trial: false,
            is_among_entries: false,
            has_one_service: false,
        }
    }

    fn has_tasks(&self) -> bool {
        self.provider.catalog().borrow().features.tasks
    }

    async fn await_instructions(&self) -> Result<(), ErrorData> {
        // A service that is served alone has no others to delay, so there is no time limit.
        let alone = self.provider.catalog().borrow().missing.is_some();
        let limit = if alone { Duration::MAX } else { INSTRUCTIONS_WAIT };
        // A server may keep its lists back for an answer, which the client gives after the handshake.
        let needs_client = async {
            self.session.as_ref()?.asked.cancelled().await;
            tokio::time::sleep(INSTRUCTIONS_WAIT).await;
            Some(())
        };
        let freshness = if self.is_trial { Freshness::Awake } else { Freshness::Cached };
        tokio::select! {
            _ = tokio::time::timeout(limit, self.provider.ready(freshness)) => {}
            Some(()) = needs_client => {}
        }
        let catalog = self.provider.catalog().borrow().clone();
        if self.is_trial && catalog.features.has_experimental {
            let reason = "it has experimental capabilities, which the gateway does not relay";
            return Err(ErrorData::internal_error(reason, None));
        }
        match catalog.missing.clone().filter(|_| self.stands_in && catalog.has_failed) {
            Some(reason) => Err(ErrorData::internal_error(reason, None)),
            None => Ok(()),
        }
    }
}

/// Refuses a list or call that neither the relay path nor rmcp's own checks handled. By default
/// rmcp would return an empty list, which looks like success.
fn not_understood<T>() -> Result<T, ErrorData> {
    Err(ErrorData::invalid_request("the request does not match any supported MCP revision", None))
}

type Page = Option<PaginatedRequestParams>;
type Context = RequestContext<RoleServer>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        // Always declare all three, since a service that has them may be added at any time.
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
        // Some clients give the model further tools if any server declares resources.
        capabilities.prompts.take_if(|_| self.stands_in && catalog.features.lacks_prompts);
        capabilities
            .resources
            .take_if(|_| self.is_among_entries && catalog.features.lacks_resources);
        if self.has_one_service && !catalog.extensions.is_empty() {
            capabilities.extensions = Json::from(&catalog.extensions).to().ok();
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
        _: Context,
    ) -> Result<InitializeResult, ErrorData> {
        self.await_instructions().await?;
        if let Some(session) = &self.session {
            session.announce_list_changes(&*self.provider);
        }
        let mut result = self.negotiate_initialize(&request)?;
        if self.has_tasks() {
            let offered =
                serde_json::json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}});
            result.capabilities.extra.insert("tasks".into(), offered);
        }
        Ok(result)
    }

    async fn discover(&self, _: Context) -> Result<DiscoverResult, ErrorData> {
        self.await_instructions().await?;
        let mut info = self.get_info();
        if self.has_tasks() {
            info.capabilities
                .extensions
                .get_or_insert_default()
                .insert(tasks::EXTENSION.into(), Default::default());
        }
        Ok(DiscoverResult::from_server_info(ProtocolVersion::KNOWN_VERSIONS.to_vec(), info))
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
