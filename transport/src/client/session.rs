//! The rmcp side of a connection: the handshake, and a modern server's notification streams.

use std::{sync::Arc, time::Duration};

use mcpweave_registry_core::{
    APPS_EXTENSION, ConnectContext, Failure, Features, Json, ListKind, Object,
    config::{Entry, Isolation},
};
use rmcp::{
    RoleClient,
    model::{
        ClientCapabilities, ClientConfig, ProtocolVersion, ServerPeerInfo, SubscriptionFilter,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, RunningService,
        Subscription,
    },
    transport::Transport,
};
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{opening::HandshakeMode, relay, stale::StaleLists};
use crate::protocol::{hop, tasks};

const LISTEN_TIMEOUT: Duration = Duration::from_secs(5);
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(1);
const LISTEN_AGAIN_AFTER_REFUSAL: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns the client capabilities to declare in a handshake.
pub(super) fn capabilities(entry: &Entry, context: &ConnectContext) -> ClientCapabilities {
    let mut any_client = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}});
    // This connection only lists, and some tools are listed only for a client that has roots.
    if entry.isolation == Isolation::PerClient {
        any_client["roots"] = json!({"listChanged": true});
    }
    let offered = match &context.owner {
        Some(owner) => relay::capabilities(owner.caller(), true, false),
        None => Json::from(any_client),
    };
    let mut offered: ClientCapabilities = offered.to().unwrap_or_default();
    // A server may define its tools differently for a host of apps, and a lock has one definition.
    if context.owner.is_none() || context.screened {
        let apps = json!({"mimeTypes": ["text/html;profile=mcp-app"]});
        let apps = apps.as_object().cloned().unwrap_or_default();
        offered.extensions.get_or_insert_default().insert(APPS_EXTENSION.into(), apps);
    }
    offered
}

pub(super) struct Session {
    running: tokio::sync::Mutex<RunningService<RoleClient, ClientConfig>>,
    pub(super) peer: Peer<RoleClient>,
    pub(super) server: Arc<ServerPeerInfo>,
}

impl Session {
    pub(super) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        mode: HandshakeMode,
        capabilities: ClientCapabilities,
    ) -> Result<Self, Failure> {
        let lifecycle = match mode {
            HandshakeMode::Initialize | HandshakeMode::Remembered => {
                ClientLifecycleMode::Initialize
            }
            HandshakeMode::Probe => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
            },
        };
        let client = ClientConfig::new(capabilities, hop::identity())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let running = client.serve_with_lifecycle(transport, lifecycle).await.map_err(|error| {
            let cause = match error {
                ClientInitializeError::LegacyFallbackFailed { fallback, .. } => *fallback,
                other => other,
            };
            Failure::new(format!("the MCP handshake failed: {cause}"))
        })?;
        let peer = running.peer().clone();
        let server = peer.peer_info().ok_or_else(|| Failure::new("it did not introduce itself"))?;
        Ok(Self { running: running.into(), peer, server })
    }

    pub(super) fn offers(&self, kind: ListKind) -> bool {
        let offered = &self.server.capabilities;
        match kind {
            // A server that declares nothing at all has most likely forgotten to declare its tools.
            ListKind::Tools => {
                offered.tools.is_some()
                    || (offered.prompts.is_none() && offered.resources.is_none())
            }
            ListKind::Prompts => offered.prompts.is_some(),
            _ => offered.resources.is_some(),
        }
    }

    pub(super) fn features(&self) -> Features {
        let (offered, mut features) = (&self.server.capabilities, Features::default());
        // 2024-11-05 has completion, and no way to declare it.
        features.completions = offered.completions.is_some()
            || self.server.protocol_version == ProtocolVersion::V_2024_11_05;
        (features.lacks_prompts, features.lacks_resources) =
            (offered.prompts.is_none(), offered.resources.is_none());
        features.has_experimental = offered.experimental.as_ref().is_some_and(|it| !it.is_empty());
        features.tasks = match self.server.protocol_version.has_initialize() {
            true => offered
                .extra
                .get("tasks")
                .is_some_and(|it| it["requests"]["tools"]["call"].is_object()),
            false => offered.supports_tasks(),
        };
        features.logging = offered.logging.is_some();
        features.subscriptions =
            offered.resources.as_ref().is_some_and(|it| it.subscribe == Some(true));
        features
    }

    pub(super) fn extensions(&self) -> Object {
        let mut all =
            Object::try_from(json!(self.server.capabilities.extensions)).unwrap_or_default();
        all.remove(tasks::EXTENSION);
        all
    }

    /// Whether the server sends a notification when this list changes.
    pub(super) fn announces(&self, kind: ListKind) -> bool {
        let offered = &self.server.capabilities;
        let announces = match kind {
            ListKind::Tools => offered.tools.as_ref().and_then(|it| it.list_changed),
            ListKind::Prompts => offered.prompts.as_ref().and_then(|it| it.list_changed),
            _ => offered.resources.as_ref().and_then(|it| it.list_changed),
        };
        announces == Some(true)
    }

    /// Opens a notification stream. Its messages go to `Inbound`, and never reach rmcp.
    pub(super) async fn listen(&self, filter: SubscriptionFilter) -> Option<Subscription> {
        timeout(LISTEN_TIMEOUT, self.peer.listen(filter)).await.ok()?.ok()
    }

    /// Resolves once the stream has ended and it is time to open another.
    pub(super) async fn wait_for_end(stream: &mut Subscription) {
        while let Ok(Some(_)) = stream.next().await {}
        sleep(LISTEN_AGAIN_AFTER).await;
    }

    /// Subscribes to a modern server's list changes. A legacy server needs no subscription.
    ///
    /// Cancels `may_list` after the first attempt, unless the first lists have stopped waiting.
    pub(super) async fn listen_for_lists(&self, stale: &StaleLists, may_list: &CancellationToken) {
        let mut all = SubscriptionFilter::default();
        (all.tools_list_changed, all.prompts_list_changed) = (Some(true), Some(true));
        all.resources_list_changed = Some(true);
        let filter = all.supported_by(&self.server.capabilities);
        if self.server.protocol_version.has_initialize() || filter == SubscriptionFilter::default()
        {
            return may_list.cancel();
        }
        loop {
            let stream = self.listen(filter.clone()).await;
            // Changes that happened while no stream was open were missed.
            if may_list.is_cancelled() {
                stale.mark_all();
            }
            may_list.cancel();
            match stream {
                Some(mut stream) => Self::wait_for_end(&mut stream).await,
                None => sleep(LISTEN_AGAIN_AFTER_REFUSAL).await,
            }
        }
    }

    pub(super) async fn close(&self) {
        let _ = self.running.lock().await.close_with_timeout(CLOSE_TIMEOUT).await;
    }
}
