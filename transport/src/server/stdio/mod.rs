//! Serves one client on a pair of byte streams.

mod introduction;
#[cfg(unix)]
mod streams;

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use mcpweave_jsonrpc::{
    lines::{Line, LineReader, write_lines},
    message::{self, INVALID_REQUEST, Malformed, Message},
    salvage,
};
use mcpweave_registry_core::{Provider, SoleClient};
use rmcp::{RoleServer, ServiceExt, model::ClientJsonRpcMessage};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
    task::JoinSet,
};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

use super::{
    Common, FrontOptions, ServeError, batch,
    exchange::{Exchange, Outgoing},
    extensions,
    handler::Handler,
    relayed::{RelayedRequest, is_one_service, set_surface},
    session::{Notifications, Session},
};
use crate::protocol::{methods, typed::RmcpTransport};

const QUEUED_MESSAGES: usize = 64;
/// Reading pauses at this limit, so that a client that never reads cannot fill our memory.
const MAX_OPEN_REQUESTS: usize = 4_096;

/// Serves `provider` on standard input and output, until input ends or `stop` resolves.
///
/// On Unix, pipes and sockets are non-blocking while this runs. A read of any other input may stay
/// blocked on a tokio thread, so end the runtime with `shutdown_background` or `shutdown_timeout`.
pub async fn serve_stdio(
    provider: Arc<dyn Provider>,
    options: &FrontOptions,
    stop: impl Future<Output = ()>,
) -> Result<(), ServeError> {
    #[cfg(unix)]
    if let Some((input, output, _restore)) = super::stdio::streams::polled() {
        return serve_streams(provider, input, output, options, stop).await;
    }
    serve_streams(provider, tokio::io::stdin(), tokio::io::stdout(), options, stop).await
}

/// Like [`serve_stdio`], on any pair of byte streams.
pub async fn serve_streams(
    provider: Arc<dyn Provider>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
    options: &FrontOptions,
    stop: impl Future<Output = ()>,
) -> Result<(), ServeError> {
    let (outgoing, to_write) = mpsc::channel(QUEUED_MESSAGES);
    let (typed, to_rmcp) = RmcpTransport::<RoleServer>::new(outgoing.clone());
    let common = Common::new(options, None);
    let session = Arc::new(Session::new("stdio".into(), common.backlog.clone()));
    let mut handler = Handler::new(provider.clone(), None, Some(session.clone()));
    (handler.stands_in, handler.is_trial) = (options.session.stands_in(), options.session.is_trial);
    handler.is_among_entries = handler.stands_in || options.session.leaves_out.is_some();
    handler.has_one_service = is_one_service(options.surface.as_deref());
    let abandon = CancellationToken::new();
    let _abandon_on_return = abandon.clone().drop_guard();
    let _rmcp = AbortOnDropHandle::new(tokio::spawn(async move {
        if let Ok(running) = handler.serve_with_ct(typed, abandon).await {
            let _ = running.waiting().await;
        }
    }));
    let _end_on_return = EndSessionOnDrop(session.clone());
    let is_ready = CancellationToken::new();
    let notifications = AbortOnDropHandle::new(tokio::spawn(forward_notifications(
        is_ready.clone(),
        session.notifications(),
        outgoing.clone(),
    )));
    let mut client = Client {
        surface: options.surface.as_deref().map(Arc::from),
        common,
        provider,
        session,
        outgoing,
        to_rmcp,
        requests: JoinSet::new(),
        last_passed: CancellationToken::new(),
        to_introduce: options.session.client.clone(),
        until_ready: Some(is_ready.drop_guard()),
    };
    client.last_passed.cancel();

    let mut writing = std::pin::pin!(write_lines(output, to_write));
    let outcome = tokio::select! {
        read = client.read(input, options) => read,
        () = stop => Ok(()),
        written = &mut writing => return client_is_gone(written),
    };
    client.common.stopping.cancel();
    client.common.tasks_abandoned.cancel();
    client.common.retries.cancel_all();
    client.session.abandon_questions();
    client.session.client.begin_leaving();
    // The writer ends when the last request, and rmcp, have dropped their senders.
    drop(notifications);
    let Client { requests, common, .. } = { client };
    let written = common.drain(options.drain, writing).await.unwrap_or(Ok(()));
    drop(requests);
    common.tasks.clear();
    client_is_gone(outcome.and(written))
}

struct EndSessionOnDrop(Arc<Session>);

impl Drop for EndSessionOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

async fn forward_notifications(
    is_ready: CancellationToken,
    notifications: Notifications,
    outgoing: mpsc::Sender<Bytes>,
) {
    is_ready.cancelled().await;
    while outgoing.send(notifications.next().await).await.is_ok() {}
}

fn client_is_gone(outcome: io::Result<()>) -> Result<(), ServeError> {
    use io::ErrorKind::{BrokenPipe, ConnectionReset};
    match outcome {
        Err(error) if !matches!(error.kind(), BrokenPipe | ConnectionReset) => {
            Err(ServeError::Streams(error))
        }
        _ => Ok(()),
    }
}

struct Client {
    surface: Option<Arc<str>>,
    common: Arc<Common>,
    provider: Arc<dyn Provider>,
    session: Arc<Session>,
    outgoing: mpsc::Sender<Bytes>,
    to_rmcp: mpsc::Sender<ClientJsonRpcMessage>,
    requests: JoinSet<()>,
    /// Cancelled once the last notification of an extension has been passed on, to keep them in order.
    last_passed: CancellationToken,
    to_introduce: Option<SoleClient>,
    /// Holds servers' messages back until the client's first message after `initialize`.
    until_ready: Option<DropGuard>,
}

impl Client {
    async fn read(
        &mut self,
        input: impl AsyncRead + Unpin,
        options: &FrontOptions,
    ) -> io::Result<()> {
        let mut lines = LineReader::new(input, options.max_request_bytes);
        let mut waiting_bytes = 0;
        while let Some(line) = lines.next().await? {
            // Requests are delayed while the client is not reading. We still read its input for a
            // while, since that may hold a cancellation, an answer or the end of input.
            waiting_bytes = match &line {
                Line::Whole(text) if !self.common.backlog.has_room() => waiting_bytes + text.len(),
                _ => 0,
            };
            let taken = match line {
                Line::Whole(text) => self.handle_line(&text).await,
                Line::Overlong { start, end } => Err(Malformed {
                    id: salvage::id(&start, &end),
                    code: INVALID_REQUEST,
                    reason: options.too_large(),
                }),
            };
            if let Err(malformed) = taken {
                let _ = self.outgoing.send(malformed.reply().into()).await;
            }
            while self.requests.try_join_next().is_some() {}
            if self.requests.len() >= MAX_OPEN_REQUESTS {
                self.requests.join_next().await;
            }
            if waiting_bytes > options.max_request_bytes {
                self.common.backlog.room().await;
            }
        }
        Ok(())
    }

    async fn handle_line(&mut self, text: &Bytes) -> Result<(), Malformed> {
        self.until_ready.take_if(|_| self.session.capabilities().is_some());
        let admit =
            |request: &mut RelayedRequest| set_surface(&mut request.caller, self.surface.clone());
        if let Some(batch) = batch::begin(&self.common, &self.provider, &self.session, text, admit)
        {
            self.relay(batch);
            return Ok(());
        }
        let message = Message::read(text).await?;
        if self.session.try_handle(&message) {
            return Ok(());
        }
        if matches!(&message, Message::Notification { method, .. } if methods::is_of_extension(method))
        {
            let (provider, session, surface) =
                (self.provider.clone(), self.session.clone(), self.surface.clone());
            // It may wait for its server to start, and reading must go on meanwhile.
            let earlier = std::mem::take(&mut self.last_passed);
            let passed = self.last_passed.clone().drop_guard();
            self.requests.spawn(async move {
                let _passed = passed;
                earlier.cancelled().await;
                let describe = |caller: &mut _| set_surface(caller, surface);
                extensions::pass_notification(&*provider, &message, Some(&session), describe).await;
            });
            return Ok(());
        }
        let (id, initialize) = match message {
            Message::Request { id, method, params } => {
                if let Some(client) = &self.to_introduce
                    && let Some(context) = introduction::of_request(
                        &method,
                        &params,
                        &self.common,
                        &self.session,
                        self.surface.clone(),
                    )
                {
                    client.introduce(context);
                    self.to_introduce = None;
                }
                let initialize = (method == "initialize").then(|| params.clone());
                if let Some(mut request) =
                    RelayedRequest::read(id.clone(), &method, params, Some(&self.session))
                {
                    admit(&mut request);
                    let provider = self.provider.clone();
                    self.relay(Exchange::begin(
                        &self.common,
                        provider,
                        request,
                        Some(&self.session),
                    ));
                    return Ok(());
                }
                (Some(id), initialize)
            }
            _ => (None, None),
        };
        match serde_json::from_slice(text) {
            Ok(typed) => {
                initialize.iter().for_each(|params| self.session.initialize(params));
                let _ = self.to_rmcp.send(typed).await;
                Ok(())
            }
            Err(_) if id.is_none() => Ok(()),
            Err(error) => {
                Err(Malformed { id, code: message::INVALID_PARAMS, reason: error.to_string() })
            }
        }
    }

    fn relay(&mut self, mut exchange: impl Stream<Item = Outgoing> + Unpin + Send + 'static) {
        let (outgoing, backlog) = (self.outgoing.clone(), self.common.backlog.clone());
        self.requests.spawn(async move {
            backlog.room().await;
            while let Some(next) = exchange.next().await
                && outgoing.send(next.into_message()).await.is_ok()
            {}
        });
    }
}
