//! The links at which the callers of an HTTP gateway sign in to services as themselves.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use mcpweave_auth::{BrowserCheck, random_text};
use mcpweave_registry_core::{
    Caller, Identity, LoginLink, LoginState, ServiceId, UserLogins, config::Entry, storage::Key,
};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{LoginError, Logins, PendingLogin, flow::Server, stored};

/// The path under which a front serves the links and their redirects.
pub(crate) const LOGIN_PATH: &str = "/login/";
const LINK_LIFETIME: Duration = Duration::from_secs(30 * 60);
/// Whoever has a link can open it any number of times.
const MAX_STEPS_OF_A_LINK: usize = 8;

/// The links that are open. A user has at most two for each service.
#[derive(Default)]
pub(super) struct Links {
    open: Mutex<HashMap<String, Arc<Link>>>,
    /// What each id begins with, so that another replica can tell who has the link.
    prefix: Mutex<String>,
}

/// One caller's invitation to sign in to one service.
pub(crate) struct Link {
    pub(crate) id: String,
    pub(crate) service: ServiceId,
    pub(crate) user: Identity,
    /// The origin by which the caller reaches the gateway.
    pub(crate) origin: String,
    /// The route that was called, which the caller's JWT may be for.
    pub(crate) route: String,
    entry: Entry,
    login: Key,
    expires: Instant,
    is_used: watch::Sender<bool>,
    /// The redirects that are awaited, each with the cookie of the browser that it must come from.
    steps: Mutex<Vec<(Step, String)>>,
}

/// Where a browser has been sent.
pub(crate) enum Step {
    /// To the identity provider, to learn who is at it.
    Identity(Box<BrowserCheck>),
    /// To the service's authorization server.
    Service(Box<PendingLogin>),
}

impl Step {
    fn has_state(&self, state: &str) -> bool {
        match self {
            Self::Identity(check) => check.state == state,
            Self::Service(login) => login.state().as_deref() == Some(state),
        }
    }
}

impl Link {
    fn is_open(&self) -> bool {
        self.expires > Instant::now() && !*self.is_used.borrow()
    }

    /// Awaits the redirect that ends `step`, from the browser that has `cookie`.
    pub(crate) fn expect(&self, step: Step, cookie: String) {
        let mut steps = self.steps.lock();
        if steps.len() == MAX_STEPS_OF_A_LINK {
            steps.remove(0);
        }
        steps.push((step, cookie));
    }

    /// Closes the link, and lets the calls that wait for it go on.
    pub(crate) fn mark_used(&self) {
        self.is_used.send_replace(true);
        self.steps.lock().clear();
    }
}

impl Logins {
    pub(crate) fn set_link_prefix(&self, prefix: &str) {
        *self.links.prefix.lock() = prefix.into();
    }

    pub(crate) fn open_link(&self, id: &str) -> Option<Arc<Link>> {
        self.links.open.lock().get(id).filter(|link| link.is_open()).cloned()
    }

    /// Removes the step that a redirect with this `state` ends. Returns it with its link and cookie.
    pub(crate) fn take_step(&self, state: &str) -> Option<(Arc<Link>, Step, String)> {
        self.links.open.lock().values().filter(|link| link.is_open()).find_map(|link| {
            let mut steps = link.steps.lock();
            let position = steps.iter().position(|(step, _)| step.has_state(state))?;
            let (step, cookie) = steps.remove(position);
            Some((link.clone(), step, cookie))
        })
    }

    /// Begins the login that `link` is for. The browser is to come back to `redirect_uri`.
    pub(crate) async fn begin_by_link(
        &self,
        link: &Link,
        redirect_uri: &str,
    ) -> Result<PendingLogin, LoginError> {
        self.begin_at(Server::of(&link.service, &link.entry)?, &[], Some(redirect_uri)).await
    }
}

#[async_trait]
impl UserLogins for Logins {
    async fn state(&self, service: &ServiceId, entry: &Entry) -> Result<LoginState, String> {
        let reading = async {
            let key = Server::of(service, entry)?.key;
            let login = self.read(&key).await?;
            Ok::<_, LoginError>(if !login.is_usable() && login.refresh_token.is_none() {
                LoginState::Missing
            } else if self.store.get(&stored::missing_scopes_key(&key)).await?.is_some() {
                LoginState::Insufficient
            } else {
                LoginState::Good
            })
        };
        reading.await.map_err(|error| error.to_string())
    }

    async fn link(
        &self,
        service: &ServiceId,
        entry: &Entry,
        caller: &Caller,
    ) -> Result<LoginLink, String> {
        let origin = caller.headers.as_ref().and_then(|headers| headers.origin());
        let (origin, user) = origin
            .zip(caller.identity.as_deref())
            .ok_or("call one of its tools from your client, to get a link")?;
        let (login, now) =
            (Server::of(service, entry).map_err(|it| it.to_string())?.key, Instant::now());
        let mut links = self.links.open.lock();
        links.retain(|_, link| link.is_open());
        // A link that is about to expire stays valid, but is not given out again.
        let is_fresh =
            |link: &&Arc<Link>| link.login == login && link.expires - now > LINK_LIFETIME / 2;
        let link = match links.values().find(is_fresh) {
            Some(link) => link.clone(),
            None => Arc::new(Link {
                id: self.links.prefix.lock().clone()
                    + &random_text().ok_or("the system gave no random bytes")?,
                service: service.clone(),
                user: user.clone(),
                origin,
                route: caller
                    .surface
                    .as_ref()
                    .map_or("/mcp".into(), |surface| format!("/{surface}/mcp")),
                entry: entry.clone(),
                login,
                expires: now + LINK_LIFETIME,
                is_used: watch::Sender::new(false),
                steps: Mutex::default(),
            }),
        };
        links.insert(link.id.clone(), link.clone());
        let (mut is_used, expires) = (link.is_used.subscribe(), link.expires);
        let outcome = async move {
            matches!(timeout_at(expires, is_used.wait_for(|it| *it)).await, Ok(Ok(_)))
        };
        Ok(LoginLink {
            url: format!("{}{LOGIN_PATH}{}", link.origin, link.id),
            outcome: Box::pin(outcome),
        })
    }
}
