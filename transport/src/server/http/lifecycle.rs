//! Says when a front is ready for requests, and stops it in a way that fails none.
//!
//! A balancer repeats a request elsewhere only if it could not connect. So a front that is told to
//! stop goes on serving, closes each connection after its response, and closes its port last.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use http::{Method, StatusCode};
use mcpweave_http_client::{HttpClient, RequestKind, Settings, Url, read_body};
use mcpweave_registry_core::Freshness;
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    connections,
    response::{self, Response},
    site::Site,
};
use crate::server::common::LAST_ANSWERS_WAIT;

/// After this long without a request, the balancer is taken to have stopped sending.
const QUIET_PERIOD: Duration = Duration::from_millis(500);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// How long the connections that were being opened take to be accepted.
const LAST_CONNECTIONS_WAIT: Duration = Duration::from_millis(20);
const DRAINING: &str = r#"{"status":"draining"}"#;

#[derive(Default)]
pub(super) struct Lifecycle {
    has_started: AtomicBool,
    last_request: Mutex<Option<Instant>>,
    /// The connections from other replicas, which stay open for longer than those of clients.
    pub(super) links: TaskTracker,
    pub(super) closing_links: CancellationToken,
}

impl Lifecycle {
    pub(super) fn note_request(&self) {
        *self.last_request.lock() = Some(Instant::now());
    }

    fn is_quiet(&self) -> bool {
        self.last_request.lock().is_none_or(|last| last.elapsed() >= QUIET_PERIOD)
    }
}

impl Site {
    pub(super) fn outage(&self) -> Option<Duration> {
        self.options.replication.as_ref()?.store.outage()
    }

    pub(super) fn has_long_outage(&self) -> bool {
        self.outage().is_some_and(|outage| outage > self.options.max_outage)
    }

    /// Answers `/readyz`.
    pub(super) async fn readiness(&self) -> Response {
        let has_started = &self.lifecycle.has_started;
        if !has_started.load(SeqCst)
            && timeout(CHECK_INTERVAL, self.main.ready(Freshness::Live)).await.is_ok()
        {
            has_started.store(true, SeqCst);
        }
        let body = if self.common.is_draining.load(SeqCst) {
            DRAINING
        } else if self.has_long_outage() {
            r#"{"status":"no_database"}"#
        } else if !has_started.load(SeqCst) {
            r#"{"status":"starting"}"#
        } else {
            return response::json(StatusCode::OK, r#"{"status":"ready"}"#.into());
        };
        response::json(StatusCode::SERVICE_UNAVAILABLE, body.into())
    }

    /// Serves until `stop` resolves, and then until the calls in flight have ended or had their time.
    pub(super) async fn serve(
        self: &Arc<Self>,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) {
        let (common, mut connections) = (&self.common, JoinSet::new());
        let draining = async {
            stop.await;
            common.is_draining.store(true, SeqCst);
            if common.has_work() {
                tracing::info!(
                    "stopping once the calls in flight have ended, or after {:?}",
                    self.options.drain
                );
            }
            common.replicas.iter().for_each(|replicas| replicas.begin_leaving());
            let quiet = until(|| !common.has_work() && self.lifecycle.is_quiet());
            if timeout(self.options.drain, quiet).await.is_err() {
                common.drain_expired.cancel();
            }
            self.sessions.renew_records();
            self.flush_records().await;
            refuse_new_connections(&listener);
            sleep(LAST_CONNECTIONS_WAIT).await;
        };
        tokio::select! {
            () = connections::accept(&listener, self, &mut connections) => {}
            () = draining => {}
        }
        drop(listener);
        common.stopping.cancel();
        // Now only another replica could bring a client's answer, or its question about a task.
        let has_others = common.replicas.as_ref().is_some_and(|it| it.connected_others() > 0);
        if !has_others {
            common.tasks_abandoned.cancel();
        }
        self.background_tasks.close();
        let finished = async {
            tokio::join!(
                connections.join_all(),
                self.background_tasks.wait(),
                until(|| !has_others || !common.has_work())
            );
        };
        common.drain(self.options.drain, finished).await;
        self.lifecycle.closing_links.cancel();
        self.lifecycle.links.close();
        let _ = timeout(LAST_ANSWERS_WAIT, self.lifecycle.links.wait()).await;
        common.retries.cancel_all();
        common.tasks.clear();
        self.sessions.leave_all();
        self.flush_records().await;
    }

    async fn flush_records(&self) {
        if let Some(replicas) = &self.common.replicas {
            replicas.flush().await;
        }
    }
}

async fn until(is_done: impl Fn() -> bool) {
    while !is_done() {
        sleep(CHECK_INTERVAL).await;
    }
}

/// Closing a port resets the connections that wait to be accepted, and their requests then count as
/// sent. So the packets that would open more are dropped first. Their senders try again, and are refused.
#[cfg(target_os = "linux")]
fn refuse_new_connections(listener: &TcpListener) {
    use socket2::{SockFilter, SockRef};
    const LOAD_BYTE: u16 = 0x30;
    const JUMP_IF_SET: u16 = 0x45;
    const RETURN: u16 = 0x06;
    const TCP_FLAGS_OFFSET: u32 = 13;
    const SYN: u32 = 0x02;
    let drop_syn = [
        SockFilter::new(LOAD_BYTE, 0, 0, TCP_FLAGS_OFFSET),
        SockFilter::new(JUMP_IF_SET, 0, 1, SYN),
        SockFilter::new(RETURN, 0, 0, 0),
        SockFilter::new(RETURN, 0, 0, u32::MAX),
    ];
    // Without the filter, the port is closed a moment later all the same.
    let _ = SockRef::from(listener).attach_filter(&drop_syn);
}

#[cfg(not(target_os = "linux"))]
fn refuse_new_connections(_: &TcpListener) {}

/// Binds one of `addresses`. If a gateway that is stopping still has it, this waits for that one.
pub(super) async fn bind(addresses: &[SocketAddr]) -> std::io::Result<TcpListener> {
    loop {
        match (TcpListener::bind(addresses).await, addresses.first()) {
            (Err(error), Some(address)) if error.kind() == std::io::ErrorKind::AddrInUse => {
                if timeout(QUIET_PERIOD, is_draining(*address)).await != Ok(Some(true)) {
                    return TcpListener::bind(addresses).await;
                }
                sleep(CHECK_INTERVAL).await;
            }
            (outcome, _) => return outcome,
        }
    }
}

async fn is_draining(mut address: SocketAddr) -> Option<bool> {
    if address.ip().is_unspecified() {
        address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    let url = Url::parse(&format!("http://{address}/readyz")).ok()?;
    let client = HttpClient::new(&url, Settings::default()).await.ok()?;
    let response =
        client.send(client.request(Method::GET, url), RequestKind::Unredirected).await.ok()?;
    Some(read_body(response, DRAINING.len()).await.ok()? == DRAINING)
}
