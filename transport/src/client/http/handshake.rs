//! Opens a session with a streamable HTTP server, in whichever era it speaks.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use bytes::Bytes;
use mcpweave_registry_core::ConnectContext;
use rmcp::transport::{
    StreamableHttpClientTransport, common::client_side_sse::ExponentialBackoff,
    streamable_http_client::StreamableHttpClientTransportConfig,
};
use tokio::{sync::mpsc, time::sleep};

use super::{
    Address,
    errors::ConnectError,
    rmcp_client::{RmcpClient, SessionState},
};
use crate::client::{inbound::Inbound, opening::HandshakeMode, session::Session};

const PROBE_TIMEOUT: Duration = Duration::from_secs(9);
const LATE_ANSWER_WAIT: Duration = Duration::from_millis(500);
const QUEUED_REPLIES: usize = 256;

/// A session whose handshake is done.
pub(super) struct Handshake {
    pub(super) session: Session,
    pub(super) inbound: Arc<Inbound>,
    pub(super) state: Arc<SessionState>,
    /// The replies that `inbound` wants to send to the server.
    pub(super) replies: mpsc::Receiver<Bytes>,
}

/// Performs the handshake. Also returns whether the server left a probe unanswered.
pub(super) async fn open(
    address: &Address,
    mode: HandshakeMode,
    context: &ConnectContext,
) -> Result<(Handshake, bool), ConnectError> {
    // rmcp's own fallback would wait behind the probe. The probe continues meanwhile, since a
    // server that is only slow to start answers both.
    let fallback = async {
        if mode != HandshakeMode::Probe {
            return None;
        }
        sleep(PROBE_TIMEOUT).await;
        let handshake = run_handshake(address, HandshakeMode::Initialize, context).await.ok()?;
        sleep(LATE_ANSWER_WAIT).await;
        Some(handshake)
    };
    tokio::select! {
        biased;
        handshake = run_handshake(address, mode, context) => Ok((handshake?, false)),
        Some(handshake) = fallback => Ok((handshake, true)),
    }
}

async fn run_handshake(
    address: &Address,
    mut mode: HandshakeMode,
    context: &ConnectContext,
) -> Result<Handshake, ConnectError> {
    loop {
        let (to_reply, replies) = mpsc::channel(QUEUED_REPLIES);
        let inbound = Inbound::new(context, &address.capabilities, to_reply);
        let (transport, state) = transport(address, inbound.clone());
        match Session::open(transport, mode, address.capabilities.clone()).await {
            Ok(session) => return Ok(Handshake { session, inbound, state, replies }),
            // Legacy servers answer the probe in many ways, and rmcp knows only a JSON-RPC error.
            Err(_) if state.may_be_legacy.load(SeqCst) => mode = HandshakeMode::Initialize,
            Err(failure) => return Err(state.failure.lock().take().unwrap_or(failure.into())),
        }
    }
}

fn transport(
    address: &Address,
    inbound: Arc<Inbound>,
) -> (StreamableHttpClientTransport<RmcpClient>, Arc<SessionState>) {
    let mut config = StreamableHttpClientTransportConfig::with_uri(address.url.as_str());
    config.custom_headers = address.headers.iter().map(|(k, v)| (k.clone(), v.clone())).collect();
    // Without a cap, the delay before reopening the notification stream would grow forever.
    let mut backoff = ExponentialBackoff::default();
    backoff.max_delay = Some(Duration::from_secs(30));
    config.retry_config = Arc::new(backoff);
    let state = Arc::<SessionState>::default();
    let client = RmcpClient { address: address.clone(), state: state.clone(), inbound };
    (StreamableHttpClientTransport::with_client(client, config), state)
}
