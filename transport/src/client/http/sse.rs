//! The HTTP+SSE transport of MCP 2024-11-05, which rmcp lacks: everything from the server comes on
//! one event stream, whose first event says where to post.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream::FuturesUnordered};
use http::{Method, header};
use mcpweave_http_client::{Refusal, RequestKind};
use mcpweave_jsonrpc::{pacing::Pacer, salvage};
use mcpweave_registry_core::{CallError, ConnectContext, Connection, Failure};
use reqwest::Url;
use rmcp::model::ServerJsonRpcMessage;
use tokio::{sync::mpsc, time::timeout};

use super::{
    Address,
    errors::ConnectError,
    events::{self, Events},
};
use crate::{
    client::{
        Wire,
        connection::{Opened, Upstream},
        duplex::{Duplex, DuplexWire, Ends},
        opening::HandshakeMode,
        relay_id,
        session::Session,
    },
    protocol::headers,
};

/// A streamable HTTP server may answer the GET with a stream too, but it announces nothing.
const ANNOUNCEMENT_TIMEOUT: Duration = Duration::from_secs(5);
/// A POST outlives its call if the server has stalled.
const MAX_OPEN_POSTS: usize = 1_024;
const LAST_POSTS_WAIT: Duration = Duration::from_millis(500);

pub(super) async fn connect(
    address: &Address,
    context: &ConnectContext,
) -> Result<Arc<dyn Connection>, ConnectError> {
    let (stream, endpoint) = open_stream(address).await?;
    if !address.forward_headers.is_empty() {
        context
            .log
            .warn("HTTP+SSE cannot pass on `forward_headers`, so calls that have one are refused");
    }
    let (duplex, Ends { typed, to_rmcp, outgoing }) = Duplex::new(context, &address.capabilities);
    let duplex = duplex.refusing_headers(address.forward_headers.clone());
    let capabilities = address.capabilities.clone();
    let address = Address { url: endpoint, ..address.clone() };
    let wire = DuplexWire::start(duplex, move |duplex, stop| async move {
        let failure = tokio::select! {
            failure = read(stream, &duplex, &to_rmcp) => failure,
            failure = post_all(outgoing, &address, &duplex) => failure,
            () = stop.cancelled() => crate::client::stopped(),
        };
        duplex.lose(failure);
    });
    let opened = Session::open(typed, HandshakeMode::Initialize, capabilities).await;
    let session = opened.map_err(|failure| wire.loss().get().unwrap_or(failure))?;
    let opened = Opened { inbound: wire.inbound(), wire, session, memo: None, process_id: None };
    Ok(Upstream::start(opened, context).await?)
}

async fn open_stream(address: &Address) -> Result<(Events, Url), ConnectError> {
    let request = || {
        let request = address.client.request(Method::GET, address.url.clone());
        request.headers(address.headers.clone()).header(header::ACCEPT, headers::EVENT_STREAM)
    };
    let response = address.send(request, RequestKind::Ordinary).await?;
    let response = response.map_err(|error| Failure::new(error.to_string()))?;
    if !response.status().is_success() {
        return Err(address.refused(&Refusal::read(response).await));
    }
    let not_sse = || address.not_mcp("it announced no SSE endpoint");
    if !headers::has_content_type(response.headers(), headers::EVENT_STREAM) {
        return Err(not_sse());
    }
    // The endpoint is resolved against the URL after any redirect, as a browser would do.
    let base = response.url().clone();
    let mut stream = events::events(response, address.max_message_bytes);
    let announced = timeout(ANNOUNCEMENT_TIMEOUT, async {
        loop {
            let event = stream.next().await?.ok()?;
            if event.event.as_deref() == Some("endpoint") {
                return event.data;
            }
        }
    });
    let announced = announced.await.ok().flatten().ok_or_else(not_sse)?;
    // Our headers hold credentials, so they go to no other origin.
    match base.join(announced.trim()) {
        Ok(endpoint) if endpoint.origin() == base.origin() => {
            Ok((stream, with_credentials(endpoint, &address.url)))
        }
        _ => Err(Failure::new(
            "it announced an endpoint at another origin than that of its `url`, which is refused",
        )
        .into()),
    }
}

fn with_credentials(mut endpoint: Url, configured: &Url) -> Url {
    // These fail only for a URL that has no host.
    let _ = endpoint.set_username(configured.username());
    let _ = endpoint.set_password(configured.password());
    endpoint
}

async fn read(
    mut stream: Events,
    duplex: &Duplex,
    to_rmcp: &mpsc::Sender<ServerJsonRpcMessage>,
) -> Failure {
    let mut pacer = Pacer::default();
    while let Some(event) = stream.next().await {
        match event.map(events::message) {
            Ok(Some(text)) => duplex.receive(text, to_rmcp, &mut pacer).await,
            Ok(None) => {}
            Err(reason) => return Failure::new(reason.to_string()),
        }
    }
    Failure::new("it closed its event stream")
}

/// Posts calls concurrently, since some servers answer a POST only when the call is done. Other
/// messages keep their order, since `initialized` must arrive before the first list request.
async fn post_all(
    mut outgoing: mpsc::Receiver<Bytes>,
    address: &Address,
    duplex: &Duplex,
) -> Failure {
    let (mut calls, mut in_order) = (FuturesUnordered::new(), FuturesUnordered::new());
    loop {
        let outcome = tokio::select! {
            Some(message) = outgoing.recv(), if in_order.is_empty() && calls.len() < MAX_OPEN_POSTS => {
                let is_call = salvage::id(&message, &message).as_ref().and_then(relay_id).is_some();
                if is_call { &calls } else { &in_order }.push(post(message, address, duplex));
                Ok(())
            }
            Some(outcome) = calls.next() => outcome,
            Some(outcome) = in_order.next() => outcome,
            else => Err(crate::client::stopped()),
        };
        if let Err(failure) = outcome {
            // Concurrent calls may be about to learn that they did not run either.
            let _ = timeout(LAST_POSTS_WAIT, calls.count()).await;
            return failure;
        }
    }
}

/// Posts one message. An error ends the connection, but a refused call fails only that call.
async fn post(message: Bytes, address: &Address, duplex: &Duplex) -> Result<(), Failure> {
    let id = salvage::id(&message, &message);
    let request = || {
        let request = address
            .client
            .request(Method::POST, address.url.clone())
            .headers(address.headers.clone());
        request.header(header::CONTENT_TYPE, headers::JSON).body(message.clone())
    };
    let (failure, session_is_gone) = match address.send(request, RequestKind::Ordinary).await? {
        Ok(response) if response.status().is_success() => {
            // Read to its end, so that the connection can be used again.
            let _ = events::body(response, address.max_message_bytes).await;
            return Ok(());
        }
        Ok(response) => {
            let refusal = Refusal::read(response).await;
            (address.refused(&refusal).failure, matches!(refusal.status.as_u16(), 401 | 404))
        }
        // A cancellation that is lost is no reason to end the other calls.
        Err(_) if id.is_none() => return Ok(()),
        Err(error) if error.is_unsent() => (Failure::new(error.to_string()), false),
        Err(error) => (Failure::new(CallError::unanswered(error).to_string()), false),
    };
    let Some(id) = id.filter(|id| relay_id(id).is_some()) else { return Err(failure) };
    if session_is_gone {
        duplex.answer(&id, Err(CallError::NotExecuted(failure.reason.clone())));
        return Err(failure);
    }
    duplex.answer(&id, Err(CallError::Unavailable(failure.reason)));
    Ok(())
}
