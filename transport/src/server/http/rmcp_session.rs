//! Gives rmcp the session of a single request, so that rmcp keeps no sessions of its own.
//!
//! rmcp validates the request, and answers what the relay does not: the handshake, `ping`, and
//! malformed requests. None of rmcp's state outlives the request.

use std::{io, sync::Arc};

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    service::serve_directly,
    transport::{
        OneshotTransport,
        common::server_side_http::{ServerSseMessage, SessionId},
        streamable_http_server::session::SessionManager,
    },
};
use tokio::sync::mpsc;

use crate::{
    protocol::typed::RmcpTransport,
    server::{handler::Handler, session::Session},
};

pub(super) struct RmcpSession {
    /// The session that the request names, or the one that it is about to open.
    session: Option<Arc<Session>>,
    handler: Handler,
    /// Set between `create_session` and `initialize_session`.
    handshake: Mutex<Option<Handshake>>,
}

struct Handshake {
    requests: mpsc::Sender<ClientJsonRpcMessage>,
    replies: mpsc::Receiver<bytes::Bytes>,
}

impl RmcpSession {
    pub(super) fn new(session: Option<Arc<Session>>, handler: Handler) -> Self {
        Self { session, handler, handshake: Mutex::default() }
    }

    fn session(&self) -> io::Result<&Arc<Session>> {
        self.session.as_ref().ok_or_else(|| io::Error::other("the request has no session"))
    }

    /// Returns an empty stream that ends with the session. The endpoint adds the notifications.
    fn until_session_ends(&self) -> io::Result<impl Stream<Item = ServerSseMessage> + use<>> {
        let client = self.session()?.client.clone();
        Ok(stream::pending().take_until(async move { client.ended().await }))
    }
}

impl SessionManager for RmcpSession {
    type Error = io::Error;
    type Transport = RmcpTransport<RoleServer>;

    async fn create_session(&self) -> io::Result<(SessionId, Self::Transport)> {
        let (outgoing, replies) = mpsc::channel(1);
        let (transport, requests) = RmcpTransport::new(outgoing);
        *self.handshake.lock() = Some(Handshake { requests, replies });
        Ok((self.session()?.id.clone(), transport))
    }

    /// Dropping the channels afterwards ends the task in which rmcp served the handshake.
    async fn initialize_session(
        &self,
        _: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<ServerJsonRpcMessage> {
        let no_reply = || io::Error::other("the handshake was not answered");
        let Handshake { requests, mut replies } =
            self.handshake.lock().take().ok_or_else(no_reply)?;
        requests.send(message).await.map_err(|_| no_reply())?;
        Ok(serde_json::from_slice(&replies.recv().await.ok_or_else(no_reply)?)?)
    }

    async fn has_session(&self, id: &SessionId) -> io::Result<bool> {
        Ok(self.session.as_ref().is_some_and(|session| session.id == *id))
    }

    /// rmcp also calls this when the handshake's task ends, so the endpoint closes sessions itself.
    async fn close_session(&self, _: &SessionId) -> io::Result<()> {
        Ok(())
    }

    async fn create_stream(
        &self,
        _: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let (transport, mut replies) = OneshotTransport::<RoleServer>::new(message);
        let service = serve_directly(self.handler.clone(), transport, None);
        Ok(stream::poll_fn(move |cx| {
            // The service is cancelled when the stream is dropped.
            let _ = &service;
            replies.poll_recv(cx).map(|reply| reply.map(ServerSseMessage::from_message))
        }))
    }

    /// The session has already handled the notifications and responses that matter.
    async fn accept_message(&self, _: &SessionId, _: ClientJsonRpcMessage) -> io::Result<()> {
        Ok(())
    }

    async fn create_standalone_stream(
        &self,
        _: &SessionId,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.until_session_ends()
    }

    /// Our events have no ids, so there is nothing to replay.
    async fn resume(
        &self,
        _: &SessionId,
        _: String,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        self.until_session_ends()
    }
}
