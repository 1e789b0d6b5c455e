//! The settings by which a front joins the other fronts on its database.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, atomic::AtomicBool},
};

use mcpweave_auth::digest;
use mcpweave_registry_core::storage::{Journal, Store};
use mcpweave_replicas::{Replicas, Settings};
use serde_json::json;
use tokio::net::{UdpSocket, lookup_host};

use crate::{FrontOptions, ServeError};

/// An address that is reserved for documentation, and so takes the default route.
const ANY_OTHER_NETWORK: &str = "192.0.2.1:9";

/// The database through which an HTTP front's sessions outlive it, and are shared with other fronts.
#[derive(Clone)]
#[non_exhaustive]
pub struct Replication {
    /// The store, which gets a secret that all the fronts seal their sessions with.
    pub store: Arc<dyn Store>,
    /// The journal, which records who holds a session.
    pub journal: Arc<dyn Journal>,
    /// The `HOST:PORT` of the database's server, if it has one. The front then expects replicas, as it
    /// does with [`FrontOptions::advertise`].
    pub server: Option<String>,
    /// Whatever else than the front's options decides what a client is served. Fronts that differ in
    /// this pass no requests to each other.
    pub variant: String,
    /// The served registry's [flag](mcpweave_registry_core::Registry::keeps_client_state). While it is
    /// set, all the calls with one token run at one replica.
    pub keeps_client_state: Arc<AtomicBool>,
}

impl Replication {
    /// Creates the settings for a database that is a file.
    pub fn new(store: Arc<dyn Store>, journal: Arc<dyn Journal>) -> Self {
        Self {
            store,
            journal,
            server: None,
            variant: String::new(),
            keeps_client_state: Arc::default(),
        }
    }
}

impl fmt::Debug for Replication {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replication").field("server", &self.server).finish_non_exhaustive()
    }
}

/// Returns `None` if the front stays alone, and its sessions end with it.
pub(super) async fn join(
    options: &FrontOptions,
    listening: SocketAddr,
) -> Result<Option<Arc<Replicas>>, ServeError> {
    let Some(Replication { store, journal, server, variant, .. }) = options.replication.clone()
    else {
        return Ok(None);
    };
    let address = match &options.advertise {
        Some(address) if address.contains(':') && !address.ends_with(']') => address.clone(),
        Some(host) => format!("{host}:{}", listening.port()),
        None => default_address(listening, server.as_deref()).await.to_string(),
    };
    // One replica trusts another's checks, so they must let the same callers in.
    let provider =
        options.identity_provider.as_ref().map(|it| (&it.issuer, &it.audience, it.trusts_scopes));
    let access =
        json!([options.no_auth, options.token.as_ref().map(|it| digest(it.expose())), provider]);
    let mut settings = Settings::new(store, journal, address);
    settings.group =
        format!("{:.16}", digest(json!([variant, options.surface, access]).to_string()));
    let expects_others = server.is_some() || options.advertise.is_some();
    settings.expects_others = expects_others;
    match Replicas::open(settings).await {
        Ok(replicas) => Ok(Some(replicas)),
        Err(error) if expects_others => Err(ServeError::Replicas(error.to_string())),
        Err(error) => {
            tracing::warn!("sessions will end with this gateway: {error}");
            Ok(None)
        }
    }
}

/// A front that listens on every address gives the one by which it reaches the database. If that is
/// on this machine, as a pooler may be, it gives the one of its default route.
async fn default_address(listening: SocketAddr, server: Option<&str>) -> SocketAddr {
    let towards =
        async |target| own_address_towards(target, listening).await.filter(|it| !it.is_loopback());
    let Some(server) = server else {
        return if listening.ip().is_unspecified() {
            (Ipv4Addr::LOCALHOST, listening.port()).into()
        } else {
            listening
        };
    };
    let towards_database = towards(server).await;
    if listening.ip().is_loopback() && towards_database.is_some() {
        tracing::warn!(
            "replicas on other machines cannot reach {listening}; if there are any, give --advertise"
        );
    }
    let address = match (listening.ip().is_unspecified(), towards_database) {
        (false, _) => listening.ip(),
        (true, Some(address)) => address,
        (true, None) => towards(ANY_OTHER_NETWORK).await.unwrap_or(Ipv4Addr::LOCALHOST.into()),
    };
    (address, listening.port()).into()
}

async fn own_address_towards(server: &str, listening: SocketAddr) -> Option<IpAddr> {
    let server = lookup_host(server).await.ok()?.find(|it| it.is_ipv4() || listening.is_ipv6())?;
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    // Connecting a UDP socket only looks up the route, and sends nothing.
    let socket = UdpSocket::bind((any, 0)).await.ok()?;
    socket.connect(server).await.ok()?;
    Some(socket.local_addr().ok()?.ip())
}
