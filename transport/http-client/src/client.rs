//! The client for one server: it sends requests, and follows redirects.

use std::{
    fmt,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Method, StatusCode};
use hyper_util::client::{legacy::connect::HttpInfo, proxy::matcher::Matcher};
use parking_lot::{Mutex, RwLock};
use reqwest::{
    Client, Request, RequestBuilder, Response, Url,
    dns::{Addrs, Name, Resolve, Resolving},
};
use rustls::ClientConfig;
use tokio::{net::lookup_host, task::spawn_blocking};

use crate::{
    Certificates, Error,
    connections::{Choice, KeptConnection, MAX_IDLE, SAFE_IDLE},
    cookies::Cookies,
    error::root_cause,
    is_loopback_host, read_body, redirect, tls,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// An HTTP/2 connection with open requests is pinged after this much silence.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

/// Says whether a host name may resolve to this address.
pub type AddressFilter = Arc<dyn Fn(IpAddr) -> bool + Send + Sync>;

/// The settings of an [`HttpClient`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The `User-Agent` of its requests.
    pub user_agent: &'static str,
    /// The certificates to trust and to present.
    pub certificates: Certificates,
    /// Limits the addresses that the server's name may resolve to, unless a proxy resolves it.
    pub address_filter: Option<AddressFilter>,
}

impl Default for Settings {
    fn default() -> Self {
        let user_agent = concat!("mcpweave/", env!("CARGO_PKG_VERSION"));
        Self { user_agent, certificates: Certificates::default(), address_filter: None }
    }
}

/// What a request is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RequestKind {
    /// Any request that is none of the others.
    Ordinary,
    /// It has one caller's credentials, so it shares no cookie that could identify anyone.
    Personal,
    /// It changes nothing, so it may try a connection that the server could be closing.
    Probe,
    /// A redirect is returned as the response.
    Unredirected,
}

/// The connections to one origin, and its cookies. Clones share them.
#[derive(Clone)]
pub struct HttpClient(Arc<Shared>);

struct Shared {
    origin: String,
    proxy: Option<String>,
    settings: Settings,
    tls: ClientConfig,
    /// Holds any number of connections, each only briefly.
    spare: Client,
    /// Holds one connection, so that its age is known.
    kept: Mutex<(Arc<Client>, KeptConnection)>,
    cookies: Cookies,
    /// Whether any request has been answered without a redirect.
    has_arrived: AtomicBool,
    /// A URL that has been redirected for good, and its target.
    moved: RwLock<Option<(Url, Url)>>,
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpClient").field(&self.0.origin).finish()
    }
}

impl HttpClient {
    /// Creates a client for the origin of `url`. It connects at its first request.
    pub async fn new(url: &Url, settings: Settings) -> Result<Self, Error> {
        let origin = url.origin().ascii_serialization();
        let is_local = url.host_str().is_some_and(is_loopback_host);
        let proxy = origin.parse().ok().filter(|_| !is_local);
        let proxy = proxy
            .and_then(|origin| Some(Matcher::from_system().intercept(&origin)?.uri().to_string()));
        let tls = if [Some(&origin), proxy.as_ref()]
            .iter()
            .flatten()
            .any(|it| it.starts_with("https:"))
        {
            let certificates = settings.certificates.clone();
            let loaded = spawn_blocking(move || certificates.config()).await;
            loaded.map_err(|error| Error::Setup(error.to_string()))??
        } else {
            tls::unused_config()?
        };
        let pool = |is_kept| build(&settings, &tls, proxy.is_some(), is_kept);
        let (spare, kept) =
            (pool(false)?, Mutex::new((pool(true)?.into(), KeptConnection::default())));
        let (cookies, has_arrived, moved) = Default::default();
        Ok(Self(Arc::new(Shared {
            origin,
            proxy,
            settings,
            tls,
            spare,
            kept,
            cookies,
            has_arrived,
            moved,
        })))
    }

    /// Starts a request to a `url` at this client's origin. Pass it to [`send`](Self::send).
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.0.spare.request(method, url)
    }

    /// Sends a request, and returns the response once its headers have arrived.
    pub async fn send(
        &self,
        request: RequestBuilder,
        kind: RequestKind,
    ) -> Result<Response, Error> {
        let mut request = request.build()?;
        let original = request.url().clone();
        if let Some((_, to)) = self.0.moved.read().as_ref().filter(|(from, _)| *from == original) {
            *request.url_mut() = to.clone();
        }
        let mut is_lasting = true;
        for _ in 0..MAX_REDIRECTS {
            let Some(copy) = request.try_clone().filter(|_| kind != RequestKind::Unredirected)
            else {
                break;
            };
            let response = self.send_once(copy, kind).await?;
            let is_first = !self.0.has_arrived.load(Relaxed);
            let Some(redirect) =
                redirect::follow(request.method(), request.url(), &response, is_first)
            else {
                self.0.has_arrived.store(true, Relaxed);
                return Ok(response);
            };
            // One caller may be sent elsewhere than the others.
            is_lasting &= redirect.is_lasting && kind != RequestKind::Personal;
            if is_lasting {
                *self.0.moved.write() = Some((original.clone(), redirect.to.clone()));
            }
            *request.url_mut() = redirect.to;
        }
        self.send_once(request, kind).await
    }

    /// Fetches the document at `url`, which may have up to `limit` bytes.
    pub async fn get(url: &Url, limit: usize) -> Result<Bytes, Error> {
        let client = Self::new(url, Settings::default()).await?;
        let response =
            client.send(client.request(Method::GET, url.clone()), RequestKind::Ordinary).await?;
        match response.status() {
            StatusCode::OK => read_body(response, limit).await,
            status => Err(Error::Status(status)),
        }
    }

    async fn send_once(&self, mut request: Request, kind: RequestKind) -> Result<Response, Error> {
        let (shared, is_personal) = (&*self.0, kind == RequestKind::Personal);
        let mut headers = std::mem::take(request.headers_mut());
        shared.cookies.add_to(&mut headers, request.url(), is_personal);
        *request.headers_mut() = headers;

        let kept = shared.kept_for(kind == RequestKind::Probe, request.method() == Method::GET)?;
        let outcome = kept.as_deref().unwrap_or(&shared.spare).execute(request).await;
        if let Some(used) = kept {
            shared.note(&used, outcome.as_ref().ok());
        }
        let response = outcome.map_err(|error| {
            Error::of_request(error, shared.origin.clone(), shared.proxy.as_deref())
        })?;
        if !is_personal {
            shared.cookies.store(response.headers(), response.url());
        }
        Ok(response)
    }
}

impl Shared {
    /// Returns the client with the kept connection, if the request may use it.
    fn kept_for(&self, is_probe: bool, is_stream: bool) -> Result<Option<Arc<Client>>, Error> {
        let (client, connection) = &mut *self.kept.lock();
        match connection.choose(is_probe, is_stream) {
            Choice::Spare => return Ok(None),
            Choice::Kept => {}
            // The requests on the old connection go on, and it closes after the last.
            Choice::Replacement => {
                *client = build(&self.settings, &self.tls, self.proxy.is_some(), true)?.into();
            }
        }
        Ok(Some(client.clone()))
    }

    fn note(&self, used: &Arc<Client>, response: Option<&Response>) {
        let (client, connection) = &mut *self.kept.lock();
        match response {
            _ if !Arc::ptr_eq(client, used) => {}
            Some(response) => {
                let local = response.extensions().get::<HttpInfo>().map(HttpInfo::local_addr);
                connection.note_response(response.version(), response.headers(), local);
            }
            None => connection.note_failure(),
        }
    }
}

fn build(
    settings: &Settings,
    tls: &ClientConfig,
    has_proxy: bool,
    is_kept: bool,
) -> Result<Client, Error> {
    let mut builder = Client::builder()
        .user_agent(settings.user_agent)
        .tls_backend_preconfigured(tls.clone())
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .pool_idle_timeout(if is_kept { MAX_IDLE } else { SAFE_IDLE });
    if is_kept {
        builder = builder.pool_max_idle_per_host(1);
    }
    if !has_proxy {
        builder = builder.no_proxy();
        if let Some(filter) = &settings.address_filter {
            builder = builder.dns_resolver(FilteringResolver(filter.clone()));
        }
    }
    builder.build().map_err(|error| Error::Setup(root_cause(&error)))
}

struct FilteringResolver(AddressFilter);

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let is_allowed = self.0.clone();
        Box::pin(async move {
            let found = lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| is_allowed(address.ip())).collect();
            if allowed.is_empty() {
                return Err("it has only private or reserved addresses".into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
