use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::{join, join_all};
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Connection, Definition, Failure, Json, ListKind, Object,
    Provider, Request, ServiceLog,
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{Wire, listing, relay::Relay, session::Session};
use crate::wire::{
    hop::Era,
    methods::{CALLS, LISTS, List},
};

/// How long prompts and resources may keep a server's tools from being served.
const SIDE_LIST_WAIT: Duration = Duration::from_secs(3);
const LIST_TIMEOUT: Duration = Duration::from_secs(120);
/// A flood of change notifications becomes a few lists a second.
const PAUSE_BETWEEN_LISTS: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAILED_LIST: Duration = Duration::from_secs(5);

/// An open connection to an MCP server, whose catalog is kept up to date.
pub(super) struct Upstream {
    shared: Arc<Shared>,
    follower: AbortOnDropHandle<()>,
}

struct Shared {
    relay: Relay,
    session: Session,
    catalog: watch::Sender<Arc<Catalog>>,
    log: ServiceLog,
}

impl Upstream {
    pub(super) async fn start(
        wire: Arc<dyn Wire>,
        session: Session,
        log: &ServiceLog,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let relay = Relay::new(wire, session.server.protocol_version.as_str());
        let shared = Shared { relay, session, catalog: watch::Sender::default(), log: log.clone() };
        // Listening comes first, so that no change falls between it and the lists.
        let subscription = shared.session.subscribe().await;
        match shared.first_catalog().await {
            Ok(catalog) => shared.catalog.send_replace(Arc::new(catalog)),
            Err(error) => {
                let lost = shared.relay.wire.loss().get();
                shared.close().await;
                return Err(lost.unwrap_or(Failure::new(format!("cannot list its tools: {error}"))));
            }
        };
        let shared = Arc::new(shared);
        let followed = shared.clone();
        let follower = tokio::spawn(async move {
            join(followed.session.listen(subscription), followed.follow_changes()).await;
        });
        Ok(Arc::new(Self { shared, follower: AbortOnDropHandle::new(follower) }))
    }
}

impl Shared {
    async fn fetch_all(
        &self,
        wanted: impl Fn(ListKind) -> Option<Duration>,
    ) -> Vec<(&'static List, Result<Vec<Definition>, CallError>)> {
        let fetches =
            LISTS.iter().filter(|list| self.session.offers(list.kind)).filter_map(|list| {
                let limit = wanted(list.kind)?;
                Some(async move {
                    let fetched =
                        timeout(limit, listing::fetch(&self.relay, list, &self.log)).await;
                    (list, fetched.unwrap_or(Err(CallError::TimedOut(limit))))
                })
            });
        join_all(fetches.collect::<Vec<_>>()).await
    }

    async fn first_catalog(&self) -> Result<Catalog, CallError> {
        let mut catalog = Catalog::default();
        catalog.instructions = self.session.server.instructions.clone();
        catalog.protocol = Some(self.session.server.protocol_version.to_string());
        let limit =
            |kind| Some(if kind == ListKind::Tools { LIST_TIMEOUT } else { SIDE_LIST_WAIT });
        for (list, fetched) in self.fetch_all(limit).await {
            match fetched {
                Ok(definitions) => *catalog.list_mut(list.kind) = definitions,
                Err(error) if list.kind == ListKind::Tools => return Err(error),
                Err(_) => self.session.stale.mark([list.kind]),
            }
        }
        Ok(catalog)
    }

    async fn follow_changes(&self) {
        let mut failing = HashSet::new();
        loop {
            let stale = self.session.stale.take().await;
            let mut catalog = Catalog::clone(&self.catalog.borrow());
            let mut pause = PAUSE_BETWEEN_LISTS;
            for (list, fetched) in
                self.fetch_all(|k| stale.contains(&k).then_some(LIST_TIMEOUT)).await
            {
                match fetched {
                    Ok(definitions) => {
                        *catalog.list_mut(list.kind) = definitions;
                        failing.remove(&list.kind);
                    }
                    // One more try; after that the old list stands until the next notification.
                    Err(error) if failing.insert(list.kind) => {
                        self.log.warn(format_args!("`{}` failed: {error}", list.method));
                        self.session.stale.mark([list.kind]);
                        pause = PAUSE_AFTER_FAILED_LIST;
                    }
                    Err(_) => _ = failing.remove(&list.kind),
                }
            }
            if catalog != **self.catalog.borrow() {
                self.catalog.send_replace(Arc::new(catalog));
            }
            sleep(pause).await;
        }
    }

    async fn close(&self) {
        join(self.session.close(), self.relay.wire.close()).await;
    }
}

#[async_trait]
impl Provider for Upstream {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.shared.catalog.subscribe()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        let Some((_, method)) = CALLS.iter().find(|(known, _)| *known == request.method) else {
            return Err(CallError::not_found(&request, None));
        };
        let key_field = request.method.list().key_field();
        let params = request.params.with(key_field, Json::string(&request.target));
        self.shared.relay.send(method, Some(&request.target), params, context).await
    }
}

#[async_trait]
impl Connection for Upstream {
    async fn probe(&self) -> Result<(), Failure> {
        let relay = &self.shared.relay;
        let method = if relay.era == Era::Modern { "server/discover" } else { "ping" };
        match relay.send(method, None, Object::new(), &CallContext::new()).await {
            // A server that does not know the method has still answered.
            Ok(_) | Err(CallError::Refused(_)) => Ok(()),
            Err(error) => Err(Failure::new(error.to_string())),
        }
    }

    async fn lost(&self) -> Failure {
        self.shared.relay.wire.loss().wait().await
    }

    async fn close(&self) {
        self.follower.abort();
        self.shared.close().await;
    }
}
