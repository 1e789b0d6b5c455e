use std::{fmt, sync::Arc};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{Json, config::Secret};

/// Who is calling.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Caller {
    /// The caller's session with a front, if it has one.
    pub session: Option<ClientSession>,
    /// Whose token it has, or else what its program calls itself.
    pub name: Option<Arc<str>>,
    /// What it called, such as `composites/analyst`, unless that is all global services.
    pub surface: Option<Arc<str>>,
    /// What tells its credentials from anyone else's. It is no secret.
    pub token: Option<Arc<str>>,
    /// Whether that is a token which the gateway has checked, and which names one person or program.
    pub has_personal_token: bool,
    /// Whether it needed no token, since it is a program of the user who runs the gateway.
    pub is_local_user: bool,
    /// The MCP capabilities that it declared.
    pub capabilities: Option<Json>,
    /// Whether it answers an `input_required` result by calling again, as in MCP 2026-07-28.
    pub retries: bool,
    /// The least severe log messages that it has asked for.
    pub log_level: Option<LogLevel>,
    /// The headers of its request, if that came over HTTP. All calls that it leads to share them.
    pub headers: Option<Arc<dyn CallerHeaders>>,
}

impl Caller {
    /// Those of the headers `names` that its request had, with their values.
    pub fn forwarded<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = (&'a str, Secret)> {
        names.iter().filter_map(|name| Some((name.as_str(), self.headers.as_ref()?.get(name)?)))
    }
}

/// The headers of a caller's request, less any that were meant for the gateway alone.
pub trait CallerHeaders: fmt::Debug + Send + Sync {
    /// The value of the header `name`, in any case.
    fn get(&self, name: &str) -> Option<Secret>;

    /// The names of those that begin with `prefix`. Both are in lower case.
    fn names(&self, _prefix: &str) -> Vec<String> {
        Vec::new()
    }
}

/// Is told who makes each request to a front.
pub trait RequestObserver: fmt::Debug + Send + Sync {
    /// Whether it wants to be told now. This is asked on every request, so it has to be quick.
    fn is_active(&self) -> bool;

    /// Takes note of a request that has been admitted. This must not block.
    fn observe(&self, caller: Caller);
}

/// One client's stay at a front. Clones are equal, and no others.
#[derive(Debug, Clone, Default)]
pub struct ClientSession(Arc<Signals>);

#[derive(Debug, Default)]
struct Signals {
    ended: CancellationToken,
    roots: watch::Sender<()>,
}

impl ClientSession {
    /// Says that the client is gone, so that what was kept for it can go.
    pub fn end(&self) {
        self.0.ended.cancel();
    }

    /// Resolves once the client is gone.
    pub async fn ended(&self) {
        self.0.ended.cancelled().await;
    }

    /// Whether the client is gone.
    pub fn has_ended(&self) -> bool {
        self.0.ended.is_cancelled()
    }

    /// Says that the client's roots have changed.
    pub fn change_roots(&self) {
        self.0.roots.send_replace(());
    }

    /// Each change of its roots from now on.
    pub fn root_changes(&self) -> watch::Receiver<()> {
        self.0.roots.subscribe()
    }
}

impl PartialEq for ClientSession {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The severity of a log message. Larger is worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogLevel(usize);

impl LogLevel {
    const NAMES: [&str; 8] =
        ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

    /// `info`.
    pub const INFO: Self = Self(1);

    /// The level that MCP calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(Self)
    }

    /// What MCP calls it.
    pub fn name(self) -> &'static str {
        Self::NAMES[self.0]
    }
}
