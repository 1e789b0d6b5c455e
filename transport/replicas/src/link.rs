//! The connection to one other gateway, and whether that can be reached.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::{
    net::TcpStream,
    time::{Instant, timeout},
};
use tokio_rustls::TlsConnector;

use crate::Replica;

/// Marks a request that this crate answers itself, and says what is asked.
pub(crate) const QUESTION: HeaderName = HeaderName::from_static("mcpweave-question");
pub(crate) const WHO_ARE_YOU: &str = "id";
/// A gateway that takes longer to answer such a question counts as gone.
pub(crate) const ANSWER_WAIT: Duration = Duration::from_secs(3);
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(3);
/// A client that does not read holds this much, and so must not hold up the connection's other streams.
pub(crate) const STREAM_WINDOW: u32 = 256 * 1024;
pub(crate) const CONNECTION_WINDOW: u32 = i32::MAX.unsigned_abs();
/// A request to a gateway that has died cannot be repeated, since it may have run. So after this much
/// silence, the gateway is first asked whether it is there.
const MAX_SILENCE: Duration = Duration::from_millis(100);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

type Sender = http2::SendRequest<Full<Bytes>>;
type Failure = Box<dyn Error + Send + Sync>;

/// The way to another gateway. It connects when it is first needed.
pub struct Link {
    replica: Replica,
    connector: TlsConnector,
    state: Mutex<State>,
    /// Held during a check, whose outcome then also serves those who wait for it.
    checking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    sender: Option<Sender>,
    last_heard: Option<Instant>,
    /// When the last check failed, and why.
    failure: Option<(Instant, String)>,
}

/// Why a request got no response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// The other gateway has not seen the request.
    #[error("the other gateway cannot be reached")]
    NotSent,
    /// The other gateway may have acted on the request.
    #[error("the connection to the other gateway broke")]
    Broken,
}

impl Link {
    pub(crate) fn new(replica: Replica, connector: TlsConnector) -> Arc<Self> {
        Arc::new(Self {
            replica,
            connector,
            state: Mutex::default(),
            checking: tokio::sync::Mutex::default(),
        })
    }

    /// Returns the gateway that this leads to.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.open_sender().is_some()
    }

    /// Returns why the last check failed, if it did.
    pub(crate) fn failure(&self) -> Option<String> {
        self.state.lock().failure.as_ref().map(|(_, reason)| reason.clone())
    }

    fn open_sender(&self) -> Option<Sender> {
        self.state.lock().sender.clone().filter(|sender| !sender.is_closed())
    }

    /// Returns whether the gateway answers. After a failure nobody waits for the next attempt.
    pub async fn is_reachable(self: &Arc<Self>) -> bool {
        {
            let State { sender, last_heard, failure } = &mut *self.state.lock();
            if let Some((failed, _)) = failure {
                if failed.elapsed() >= RETRY_INTERVAL {
                    *failed = Instant::now();
                    let this = self.clone();
                    tokio::spawn(async move { this.check().await });
                }
                return false;
            }
            if sender.as_ref().is_some_and(|it| !it.is_closed())
                && last_heard.is_some_and(|it| it.elapsed() < MAX_SILENCE)
            {
                return true;
            }
        }
        Box::pin(self.check()).await
    }

    async fn check(&self) -> bool {
        let began = Instant::now();
        let _alone = self.checking.lock().await;
        match &*self.state.lock() {
            State { failure: Some((failed, _)), .. } if *failed > began => return false,
            State { failure: None, last_heard: Some(heard), .. } if *heard > began => return true,
            _ => {}
        }
        let checking = async {
            if let Some(sender) = self.open_sender()
                && self.confirm_identity(sender.clone()).await.is_ok()
            {
                return Ok(sender);
            }
            let sender = self.connect().await?;
            self.confirm_identity(sender.clone()).await.map(|()| sender)
        };
        let silent = |_| Err(format!("no answer within {ANSWER_WAIT:?}").into());
        let state = match timeout(ANSWER_WAIT, checking).await.unwrap_or_else(silent) {
            Ok(sender) => {
                State { sender: Some(sender), last_heard: Some(Instant::now()), failure: None }
            }
            Err(reason) => {
                State { failure: Some((Instant::now(), reason.to_string())), ..State::default() }
            }
        };
        let is_reachable = state.sender.is_some();
        *self.state.lock() = state;
        is_reachable
    }

    async fn connect(&self) -> Result<Sender, Failure> {
        let stream = TcpStream::connect(&*self.replica.address).await?;
        stream.set_nodelay(true)?;
        let stream = self.connector.connect(ServerName::try_from("replica")?, stream).await?;
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .handshake(TokioIo::new(stream))
            .await?;
        // It ends once the sender and the last response have been dropped.
        tokio::spawn(connection);
        Ok(sender)
    }

    /// A restarted gateway has the old one's address, but none of its state.
    async fn confirm_identity(&self, mut sender: Sender) -> Result<(), Failure> {
        let response = sender.send_request(question(WHO_ARE_YOU, Bytes::new())).await?;
        match response.into_body().collect().await?.to_bytes() == self.replica.id.as_bytes() {
            true => Ok(()),
            false => Err("another gateway has that address".into()),
        }
    }

    /// Sends a request, and returns the response once its headers have arrived.
    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<Bytes>,
    ) -> Result<Response<Incoming>, SendError> {
        request.headers_mut().remove(QUESTION);
        let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
        *request.uri_mut() =
            Uri::try_from(format!("https://replica{path}")).map_err(|_| SendError::NotSent)?;
        self.exchange(request.map(Full::new)).await
    }

    /// Asks something that this crate answers at the other end.
    pub(crate) async fn ask(self: &Arc<Self>, kind: &'static str, body: Bytes) -> Option<Bytes> {
        let asking = async {
            self.exchange(question(kind, body)).await.ok()?.into_body().collect().await.ok()
        };
        Some(timeout(ANSWER_WAIT, asking).await.ok()??.to_bytes())
    }

    async fn exchange(
        self: &Arc<Self>,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, SendError> {
        let sender = if self.is_reachable().await { self.open_sender() } else { None };
        let outcome = sender.ok_or(SendError::NotSent)?.try_send_request(request).await;
        self.state.lock().last_heard = outcome.is_ok().then(Instant::now);
        outcome.map_err(|mut error| {
            let is_unsent = error.take_message().is_some() || was_refused(&error.into_error());
            if is_unsent { SendError::NotSent } else { SendError::Broken }
        })
    }
}

fn question(kind: &'static str, body: Bytes) -> Request<Full<Bytes>> {
    let mut request = Request::new(Full::new(body));
    (*request.method_mut(), *request.uri_mut()) =
        (http::Method::POST, Uri::from_static("https://replica/"));
    request.headers_mut().insert(QUESTION, HeaderValue::from_static(kind));
    request
}

/// In HTTP/2, a server that closes says which requests it has not seen.
fn was_refused(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>());
    cause.is_some_and(|it| {
        it.is_remote() && (it.is_go_away() || it.reason() == Some(h2::Reason::REFUSED_STREAM))
    })
}
