//! rmcp's part of a connection: the handshake in either era, and the news that lists have changed.

use std::{collections::HashSet, sync::Arc, time::Duration};

use mcpweave_registry_core::{Failure, ListKind};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, ClientResult, ErrorCode, ProtocolVersion,
        ServerNotification, ServerPeerInfo, ServerRequest, SubscriptionFilter,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, Peer,
        RequestContext, RunningService, Service, Subscription,
    },
    transport::Transport,
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::wire::{hop, methods::LISTS};

const LISTEN_TIMEOUT: Duration = Duration::from_secs(5);
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(1);
const LISTEN_AGAIN_AFTER_REFUSAL: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The first thing said to a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    /// `server/discover`, and `initialize` if it is not understood.
    Probe,
    Initialize,
}

/// The lists that have to be fetched again.
#[derive(Clone, Default)]
pub(super) struct StaleLists(Arc<(Mutex<HashSet<ListKind>>, Notify)>);

impl StaleLists {
    pub(super) fn mark(&self, kinds: impl IntoIterator<Item = ListKind>) {
        let (stale, wake) = &*self.0;
        stale.lock().extend(kinds);
        wake.notify_one();
    }

    /// Marks the lists, if any, of which a notification of this method says that they changed.
    pub(super) fn note(&self, method: &str) {
        self.mark(LISTS.iter().filter(|list| list.changed == method).map(|list| list.kind));
    }

    pub(super) async fn take(&self) -> HashSet<ListKind> {
        let (stale, wake) = &*self.0;
        loop {
            let kinds = std::mem::take(&mut *stale.lock());
            if !kinds.is_empty() {
                return kinds;
            }
            wake.notified().await;
        }
    }
}

/// What rmcp calls with a server's requests and notifications.
struct Listener(StaleLists);

impl Service<RoleClient> for Listener {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            other => {
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, refusal(other.method()), None))
            }
        }
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.0.note(notification.method());
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        // The connection is shared, so it offers nothing that belongs to one client, such as roots.
        ClientConfig::new(ClientCapabilities::default(), hop::identity())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

pub(super) fn refusal(method: &str) -> String {
    format!("mcpweave does not pass `{method}` on to its clients")
}

pub(super) struct Session {
    running: tokio::sync::Mutex<RunningService<RoleClient, Listener>>,
    pub(super) peer: Peer<RoleClient>,
    pub(super) server: Arc<ServerPeerInfo>,
    pub(super) stale: StaleLists,
}

impl Session {
    pub(super) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        opening: Opening,
        stale: StaleLists,
    ) -> Result<Self, Failure> {
        let lifecycle = match opening {
            Opening::Initialize => ClientLifecycleMode::Initialize,
            Opening::Probe => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
            },
        };
        let opened = Listener(stale.clone()).serve_with_lifecycle(transport, lifecycle).await;
        let running = opened.map_err(|error| {
            let cause = match error {
                ClientInitializeError::LegacyFallbackFailed { fallback, .. } => *fallback,
                other => other,
            };
            Failure::new(format!("the MCP handshake failed: {cause}"))
        })?;
        let peer = running.peer().clone();
        let server = peer.peer_info().ok_or_else(|| Failure::new("it did not introduce itself"))?;
        Ok(Self { running: running.into(), peer, server, stale })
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

    /// The changes that a modern server has to be asked for; a legacy one just sends them.
    fn changes_to_ask_for(&self) -> Option<SubscriptionFilter> {
        let mut all = SubscriptionFilter::default();
        (all.tools_list_changed, all.prompts_list_changed) = (Some(true), Some(true));
        all.resources_list_changed = Some(true);
        let offered = all.supported_by(&self.server.capabilities);
        let modern = !self.server.protocol_version.has_initialize();
        Some(offered).filter(|offered| modern && *offered != SubscriptionFilter::default())
    }

    pub(super) async fn subscribe(&self) -> Option<Subscription> {
        timeout(LISTEN_TIMEOUT, self.peer.listen(self.changes_to_ask_for()?)).await.ok()?.ok()
    }

    /// Keeps a subscription open for as long as this runs.
    pub(super) async fn listen(&self, mut subscription: Option<Subscription>) {
        while self.changes_to_ask_for().is_some() {
            let Some(mut open) = subscription.take() else {
                sleep(LISTEN_AGAIN_AFTER_REFUSAL).await;
                subscription = self.resubscribe().await;
                continue;
            };
            while let Ok(Some(notification)) = open.next().await {
                self.stale.note(notification.method());
            }
            sleep(LISTEN_AGAIN_AFTER).await;
            subscription = self.resubscribe().await;
        }
    }

    async fn resubscribe(&self) -> Option<Subscription> {
        let subscription = self.subscribe().await;
        // Whatever changed in the gap went unheard.
        self.stale.mark(ListKind::ALL.iter().copied());
        subscription
    }

    pub(super) async fn close(&self) {
        let _ = self.running.lock().await.close_with_timeout(CLOSE_TIMEOUT).await;
    }
}
