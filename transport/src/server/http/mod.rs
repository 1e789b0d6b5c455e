//! Serves any number of clients over streamable HTTP.

mod admin;
mod connections;
mod cors;
mod endpoint;
mod guard;
mod holders;
mod lifecycle;
mod passing;
mod relay;
mod replication;
mod response;
mod rmcp_session;
mod session_seal;
mod sessions;
mod sign_in;
mod site;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures_util::future::OptionFuture;
use http::uri::Authority;
use mcpweave_http_client::is_loopback_host;
use mcpweave_registry_core::{Directory, Provider};
use mcpweave_replicas::Replicas;
use tokio::net::{TcpListener, lookup_host};

use self::site::Site;
pub use self::{
    admin::{AdminSite, Visitor},
    replication::Replication,
};
use super::{FrontOptions, ServeError, auth::Authenticator};

/// How long a client may take to send a request's head or body, or keep an idle connection.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// A bound address, ready to serve MCP at `/mcp`.
pub struct HttpFront {
    listener: TcpListener,
    address: SocketAddr,
    options: FrontOptions,
    authenticator: Authenticator,
    directory: Option<Arc<dyn Directory>>,
    admin: Option<Arc<dyn AdminSite>>,
    replicas: Option<Arc<Replicas>>,
}

impl HttpFront {
    /// Listens on `HOST:PORT`, or on loopback if `address` is only a port.
    pub async fn bind(address: &str, options: FrontOptions) -> Result<Self, ServeError> {
        let failed = |source| ServeError::Listen { address: address.to_owned(), source };
        let mut candidates: Vec<SocketAddr> = match address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => vec![(Ipv4Addr::LOCALHOST, port).into()],
            Err(_) => lookup_host(address).await.map_err(failed)?.collect(),
        };
        // `localhost` resolves to both IPv4 and IPv6, and more clients try IPv4.
        candidates.sort_by_key(SocketAddr::is_ipv6);
        let exposed = candidates.iter().find(|candidate| !candidate.ip().is_loopback());
        let mut authenticator = Authenticator::open(&options).await?;
        if let Some(exposed) = exposed
            && !options.no_auth
            && !authenticator.access.has_credentials()
        {
            return Err(ServeError::Unprotected(*exposed));
        }
        let listener = lifecycle::bind(&candidates).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let public_name = options.allowed_hosts.iter().find(|host| !is_loopback_name(host));
        match (options.no_auth, exposed.is_some() || public_name.is_some()) {
            (true, _) => {}
            (false, true) => authenticator.always_require_token(),
            (false, false) => authenticator.admit_only_owner_of(address),
        }
        if let Some(name) = public_name
            && authenticator.needs_token()
            && !authenticator.access.has_credentials()
        {
            tracing::warn!(
                "every request is refused, since others can reach the gateway as {name} and there \
                 is no token; run `mcpweave token create`, or add --no-auth"
            );
        }
        let replicas = replication::join(&options, address).await?;
        Ok(Self {
            address,
            listener,
            options,
            authenticator,
            directory: None,
            admin: None,
            replicas,
        })
    }

    /// Returns the bound address, with the port that the system chose if port 0 was requested.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Whether requests need a token now.
    pub fn needs_token(&self) -> bool {
        self.authenticator.needs_token()
    }

    /// Also serves the surfaces that `directory` finds, each at `/KIND/NAME/mcp`.
    #[must_use]
    pub fn with_directory(self, directory: Arc<dyn Directory>) -> Self {
        Self { directory: Some(directory), ..self }
    }

    /// Also serves a dashboard and an admin API, to those who have an admin credential.
    #[must_use]
    pub fn with_admin(self, admin: Arc<dyn AdminSite>) -> Self {
        Self { admin: Some(admin), ..self }
    }

    /// Serves `provider` until `stop` resolves, then lets calls in flight finish for a while.
    pub async fn serve(self, provider: Arc<dyn Provider>, stop: impl Future<Output = ()>) {
        let loopback = self.address.ip().is_loopback();
        let mut site = Site::new(
            provider,
            self.directory,
            self.options,
            self.authenticator,
            loopback,
            self.replicas.clone(),
        );
        site.admin = self.admin;
        let site = Arc::new(site);
        tokio::select! {
            () = site.serve(self.listener, stop) => {}
            () = site.sessions.expire_idle() => {}
            () = site.authenticator.access.follow(|| site.sessions.close_revoked()) => {}
            Some(()) = OptionFuture::from(self.replicas.as_deref().map(Replicas::run)) => {}
        }
    }
}

fn is_loopback_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| is_loopback_host(authority.host()))
}

#[cfg(test)]
mod tests;
