use std::{
    fmt,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{Identity, Json, Object, Rate, SharedRates, TaskPreference, config::Secret};

/// The identity and capabilities of the client that makes a call.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Caller {
    /// The caller's session with the gateway, if it has one.
    pub session: Option<ClientSession>,
    /// The name of the token's owner, or else the name that the client program reports.
    pub name: Option<Arc<str>>,
    /// The surface that was called, such as `composites/analyst`; `None` for the global services.
    pub surface: Option<Arc<str>>,
    /// An identifier that distinguishes the caller's credentials from others. It is not secret.
    pub token: Option<Arc<str>>,
    /// Whether the gateway has verified the token, and it identifies one person or program.
    pub has_personal_token: bool,
    /// Who that person or program is.
    pub identity: Option<Arc<Identity>>,
    /// Whether the caller may be someone other than the user who runs the gateway.
    pub is_remote: bool,
    /// The address that the caller's HTTP request came from.
    pub address: Option<IpAddr>,
    /// Whether questions go to someone else than the caller, such as the user who resumed their run.
    pub is_absent: bool,
    /// What the call's span says about its request. It is set only while spans are recorded.
    #[doc(hidden)]
    pub span_details: Option<Arc<SpanDetails>>,
    /// Whether the caller needed no token, as a program of the user who runs the gateway.
    pub is_local_user: bool,
    /// The MCP capabilities that the caller declared.
    pub capabilities: Option<Json>,
    /// Whether the caller answers an `input_required` result by retrying, as in MCP 2026-07-28.
    pub retries: bool,
    /// How the caller wants a call that can run as a task.
    pub tasks: TaskPreference,
    /// Whether the surface is one service, so that extensions which the gateway does not know pass.
    pub has_one_service: bool,
    /// The lowest log level that the caller has asked for.
    pub log_level: Option<LogLevel>,
    /// The headers of the caller's HTTP request, if any. All calls that it causes share them.
    pub headers: Option<Arc<dyn CallerHeaders>>,
    /// Where rates are counted, if not in this process alone.
    pub shared_rates: Option<Arc<dyn SharedRates>>,
    /// Where per-client services note that they keep state for the caller, if it may outlast this process.
    pub state_record: Option<Arc<dyn StateRecord>>,
}

/// Remembers which services keep state for one client, so that another gateway can report its loss.
#[async_trait]
pub trait StateRecord: fmt::Debug + Send + Sync {
    /// Notes that `service` is about to keep state. Returns `false` instead, and only once, if it has
    /// kept state at an earlier gateway.
    async fn note_state(&self, service: &str) -> bool;
}

/// The parts of a request that only OpenTelemetry's attributes need.
#[derive(Debug)]
#[doc(hidden)]
pub struct SpanDetails {
    pub request_id: String,
    pub protocol_version: Option<String>,
    pub session_id: Option<Arc<str>>,
}

impl Caller {
    /// Counts a call against `rate`, which is that of `owner`. The error is how long to wait.
    pub async fn take_from(&self, rate: &Rate, owner: &str) -> Result<(), Duration> {
        match &self.shared_rates {
            Some(shared) => shared.take(owner, rate.limit()).await,
            None => rate.take(),
        }
    }

    /// Undoes [`take_from`](Self::take_from) for a call that was not made.
    pub async fn give_back_to(&self, rate: &Rate, owner: &str) {
        match &self.shared_rates {
            Some(shared) => shared.give_back(owner, rate.limit()).await,
            None => rate.give_back(),
        }
    }

    /// Returns the caller's own rate with its owner, if it has one.
    pub fn own_rate(&self) -> Option<(&Rate, &str)> {
        let identity = self.identity.as_deref()?;
        Some((identity.rate.as_deref()?, &identity.key))
    }

    /// Returns whether the caller's client can show a form, or else a URL, if `by_url` is set.
    pub fn can_elicit(&self, by_url: bool) -> bool {
        let declared =
            self.capabilities.as_ref().and_then(|it| it.to_object()?.get_object("elicitation"));
        declared.filter(|_| !self.is_absent).is_some_and(|modes| match by_url {
            true => modes.get("url").is_some(),
            // A client that declares neither mode supports forms.
            false => modes.get("form").is_some() || modes.get("url").is_none(),
        })
    }
    /// Returns the MCP extensions that the caller declared, by id.
    pub fn extensions(&self) -> Object {
        let declared = self.capabilities.as_ref().filter(|it| it.text().contains("extensions"));
        declared.and_then(|it| it.to_object()?.get_object("extensions")).unwrap_or_default()
    }

    /// Returns the headers in `names` that the caller's request had, with their values.
    pub fn forwarded<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = (&'a str, Secret)> {
        names.iter().filter_map(|name| Some((name.as_str(), self.headers.as_ref()?.get(name)?)))
    }
}

/// The headers of a caller's request, without those that were meant only for the gateway.
pub trait CallerHeaders: fmt::Debug + Send + Sync {
    /// Returns the value of the header `name`, ignoring case.
    fn get(&self, name: &str) -> Option<Secret>;

    /// Returns the header names that begin with `prefix`. The names and the prefix are lowercase.
    fn names(&self, _prefix: &str) -> Vec<String> {
        Vec::new()
    }

    /// Returns the origin by which the caller has reached the gateway, such as `https://mcp.example.com`.
    fn origin(&self) -> Option<String> {
        None
    }
}

/// Observes the caller of each request that the gateway receives.
pub trait RequestObserver: fmt::Debug + Send + Sync {
    /// Returns whether the observer is enabled. Every request calls this, so it must be fast.
    fn is_active(&self) -> bool;

    /// Records the caller of an accepted request. This must not block.
    fn observe(&self, caller: Caller);
}

/// One client's session with the gateway. A session is equal only to its own clones.
#[derive(Debug, Clone, Default)]
pub struct ClientSession(Arc<Signals>);

#[derive(Debug, Default)]
struct Signals {
    ended: CancellationToken,
    leaving: CancellationToken,
    roots: watch::Sender<()>,
    has_read_view: AtomicBool,
}

impl ClientSession {
    /// Marks the session as ended, so that the resources kept for it can be released.
    pub fn end(&self) {
        self.0.ended.cancel();
    }

    /// Records that the client has closed its side, while its last calls may still finish.
    pub fn begin_leaving(&self) {
        self.0.leaving.cancel();
    }

    /// Resolves once the client is leaving, or the session has ended.
    pub(crate) async fn left(&self) {
        self.0.ended.run_until_cancelled(self.0.leaving.cancelled()).await;
    }

    /// Resolves once the session has ended.
    pub async fn ended(&self) {
        self.0.ended.cancelled().await;
    }

    /// Returns whether the session has ended.
    pub fn has_ended(&self) -> bool {
        self.0.ended.is_cancelled()
    }

    #[doc(hidden)]
    pub fn note_view_read(&self) {
        self.0.has_read_view.store(true, Relaxed);
    }

    #[doc(hidden)]
    pub fn has_read_view(&self) -> bool {
        self.0.has_read_view.load(Relaxed)
    }

    /// Signals that the client's roots have changed.
    pub fn change_roots(&self) {
        self.0.roots.send_replace(());
    }

    /// Returns a receiver that is notified of each later change to the client's roots.
    pub fn root_changes(&self) -> watch::Receiver<()> {
        self.0.roots.subscribe()
    }
}

impl PartialEq for ClientSession {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The severity of a log message. Larger is more severe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogLevel(usize);

impl LogLevel {
    const NAMES: [&str; 8] =
        ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

    /// The `info` level.
    pub const INFO: Self = Self(1);

    /// Returns the level that MCP calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(Self)
    }

    /// Returns the level's name in MCP.
    pub fn name(self) -> &'static str {
        Self::NAMES[self.0]
    }
}
