//! The provider that combines many mounted providers and routes requests to them.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{join_all, select_all},
};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Mount,
    links::{self, Links, QualifiedUpdates},
    table::{Destination, Layout, RouteTable},
    views::FROM_VIEW,
};
use crate::{
    CallContext, CallError, Caller, Catalog, Definition, Freshness, Json, Method, Object, Provider,
    Request, VIEW_SCHEME, config::Diagnostic,
};

const MOUNTS_PER_PAUSE_MS: usize = 8;

/// Combines many providers into one, and tracks changes to its mounts and their catalogs.
pub struct Surface {
    layout: watch::Sender<Arc<Layout>>,
    table: ArcSwap<RouteTable>,
    rebuilt: watch::Sender<()>,
    links: Links,
    /// Keeps an older table from replacing a newer one.
    rebuilding: Mutex<()>,
    catalog: watch::Sender<Arc<Catalog>>,
    start_wait: Duration,
    first_listed: OnceLock<Instant>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

/// A [`Surface`]'s own name and instructions, which replace its mounts' instructions.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct About {
    /// The server name.
    pub name: String,
    /// The instructions for a model.
    pub instructions: Option<String>,
}

impl Surface {
    /// Creates an empty surface. Lists wait for mounts until `start_wait` after the first list.
    pub fn new(start_wait: Duration) -> Arc<Self> {
        let surface = Arc::new(Self {
            layout: watch::Sender::default(),
            table: ArcSwap::default(),
            rebuilt: watch::Sender::default(),
            links: Links::default(),
            rebuilding: Mutex::default(),
            catalog: watch::Sender::default(),
            start_wait,
            first_listed: OnceLock::new(),
            follower: OnceLock::new(),
        });
        let follower = tokio::spawn(follow(Arc::downgrade(&surface), surface.layout.subscribe()));
        surface.follower.get_or_init(|| AbortOnDropHandle::new(follower));
        surface
    }

    /// Replaces the surface's mounts, and its name and instructions.
    pub fn set(&self, mounts: Vec<Mount>, about: Option<About>) {
        self.layout.send_modify(|layout| *layout = Arc::new(layout.with_mounts(mounts, about)));
        self.refresh();
    }

    /// Returns the current problems. Each error is a name clash, reported for one of its mounts.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.table.load().warnings.values().cloned().collect()
    }

    /// Brings the route table up to date, without waiting for the follower task.
    fn refresh(&self) {
        let _rebuilding = self.rebuilding.lock();
        let layout = self.layout.borrow().clone();
        let old = self.table.load_full();
        if old.is_built_from(&layout) {
            return;
        }
        let table = RouteTable::build(layout);
        for warning in table.warnings.keys().filter(|it| !old.warnings.contains_key(*it)) {
            tracing::warn!("{warning}");
        }
        let catalog = table.catalog.clone();
        // Store the table first: a client that is notified of a tool may call it at once.
        self.table.store(Arc::new(table));
        self.rebuilt.send_replace(());
        if catalog != old.catalog {
            self.catalog.send_replace(catalog);
        }
    }

    async fn find_after_waiting(&self, request: &Request) -> Result<Destination, CallError> {
        self.refresh();
        let table = self.table.load_full();
        // Any mount could have a URI, but that does not justify starting every lazy service.
        let is_uri = request.method.list().has_uris();
        let freshness = if is_uri { Freshness::Live } else { Freshness::Awake };
        join_all(table.candidates(request).map(|mount| mount.provider.ready(freshness))).await;
        self.refresh();
        if is_uri && self.table.load().find(request, &self.links).is_none() {
            // A service at rest may have gained the resource since its lists were cached.
            let providers = table.candidates(request).map(|mount| &mount.provider);
            let offering = providers.filter(|it| !it.catalog().borrow().features.lacks_resources);
            join_all(offering.map(|provider| provider.ready(Freshness::Awake))).await;
            self.refresh();
        }
        let table = self.table.load();
        let found = table.find(request, &self.links);
        found.ok_or_else(|| CallError::not_found(request, table.hint(request)))
    }

    /// Like `find_after_waiting`, and also among what only the caller's own login can list.
    async fn find_as_caller(
        &self,
        request: &Request,
        context: &CallContext,
    ) -> Result<Destination, CallError> {
        let found = self.find_after_waiting(request).await;
        if found.is_ok() || request.method.list().has_uris() {
            return found;
        }
        let table = self.table.load_full();
        for mount in table.candidates(request) {
            mount.provider.list_as_caller(context).await?;
        }
        self.refresh();
        self.table.load().find(request, &self.links).map_or(found, Ok)
    }

    /// Subscribes to a URI, and subscribes again whenever a new route table routes it elsewhere.
    async fn subscribe(
        &self,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let mut rebuilt = self.rebuilt.subscribe();
        let find = || self.table.load().find(&request, &self.links);
        let identity = |to: &Option<Destination>| {
            to.as_ref().map(|to| (Arc::as_ptr(&to.provider).addr(), to.target.clone()))
        };
        loop {
            let current = find();
            let following = async {
                let Some(to) = &current else { return Err(CallError::not_found(&request, None)) };
                let mut inner = context.clone();
                if to.qualified
                    && let Some(prefix) = to.uri_prefix.clone()
                {
                    let updates = QualifiedUpdates { caller: context.clone(), prefix };
                    inner = inner.with_channel(Arc::new(updates));
                }
                let mut request = request.clone();
                request.target = to.target.clone();
                to.provider.request(request, &inner).await
            };
            let mut moved = std::pin::pin!(async {
                while rebuilt.changed().await.is_ok() && identity(&find()) == identity(&current) {}
            });
            tokio::select! {
                outcome = following => match context.is_subscribed() {
                    true => context.bound(Duration::MAX, moved.map(Ok)).await?,
                    false => return outcome,
                },
                () = &mut moved => {}
            }
        }
    }
}

async fn follow(surface: Weak<Surface>, mut layout: watch::Receiver<Arc<Layout>>) {
    loop {
        let current = layout.borrow_and_update().clone();
        let mut catalogs: Vec<_> =
            current.mounts.iter().map(|mount| mount.provider.catalog()).collect();
        for catalog in &mut catalogs {
            catalog.mark_unchanged();
        }
        match surface.upgrade() {
            Some(surface) => surface.refresh(),
            None => return,
        }
        // A rebuild visits every mount, so among many mounts each one has to cover several changes.
        if let pause @ 1.. = current.mounts.len() / MOUNTS_PER_PAUSE_MS {
            tokio::time::sleep(Duration::from_millis(pause as u64)).await;
        }
        tokio::select! {
            Ok(()) = layout.changed() => {}
            () = any_change(&mut catalogs) => {}
        }
    }
}

async fn any_change(catalogs: &mut [watch::Receiver<Arc<Catalog>>]) {
    if catalogs.is_empty() {
        return std::future::pending().await;
    }
    let changes = catalogs.iter_mut().map(|catalog| {
        Box::pin(async {
            // A provider that has dropped its sender has a catalog that never changes.
            if catalog.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        })
    });
    select_all(changes).await;
}

#[async_trait]
impl Provider for Surface {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    async fn ready(&self, freshness: Freshness) {
        let layout = self.layout.borrow().clone();
        let all = join_all(layout.mounts.iter().map(|mount| mount.provider.ready(freshness)));
        if freshness != Freshness::Cached {
            all.await;
        } else {
            // A service that is added later does not delay lists, since clients are notified of it.
            let waited = self.first_listed.get_or_init(Instant::now).elapsed();
            let _ = tokio::time::timeout(self.start_wait.saturating_sub(waited), all).await;
        }
        self.refresh();
    }

    async fn find_tool(&self, name: &str) -> Option<Definition> {
        let call = Request::call_tool(name, Json::from(&Object::new()));
        self.find_after_waiting(&call).await.ok()?;
        self.table.load().catalog.tool(name).cloned()
    }

    fn counts_calls(&self) -> bool {
        let layout = self.layout.borrow();
        layout.mounts.is_empty() || layout.mounts.iter().any(|mount| mount.provider.counts_calls())
    }

    fn why_missing(&self, request: &Request) -> CallError {
        CallError::not_found(request, self.table.load().hint(request))
    }

    async fn request(
        &self,
        mut request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        if matches!(request.method, Method::Extension | Method::ExtensionNotice) {
            return Err(CallError::unsupported(&request));
        }
        let settled = {
            let table = self.table.load();
            table.find(&request, &self.links).filter(|_| !table.is_undecided(&request))
        };
        let Destination { provider, target, uri_prefix, qualified, mount, is_for_views } =
            match settled {
                Some(found) => found,
                None => {
                    context
                        .bound(Duration::MAX, Box::pin(self.find_as_caller(&request, context)))
                        .await?
                }
            };
        let method = request.method;
        if method == Method::Subscribe {
            drop(provider);
            return Box::pin(self.subscribe(request, context)).await;
        }
        if is_for_views && !may_have_views(context.caller()) {
            return Err(self.why_missing(&request));
        }
        let is_marked = || context.meta().get(FROM_VIEW).is_some_and(|mark| mark.text() == "true");
        request.is_from_view = is_for_views
            || (is_marked()
                && may_have_views(context.caller())
                && self.table.load().has_views(mount));
        let is_view = method == Method::ReadResource && target.starts_with(VIEW_SCHEME);
        let translation =
            is_view.then(|| self.table.load().translation(mount).map(Box::new)).flatten();
        request.target = target;
        let Some(prefix) = uri_prefix else { return provider.request(request, context).await };
        links::unqualify(&mut request.params, &prefix);
        let mut result = provider.request(request, context).await?;
        links::qualify(&mut result, &prefix, &|uri| match method {
            Method::ReadResource => qualified,
            _ => self.links.needs_prefix(&self.table.load().resources, &prefix, uri),
        });
        if let Some(translation) = translation {
            context.caller().session.iter().for_each(|session| session.note_view_read());
            translation.apply(&mut result);
        }
        Ok(result)
    }
}

/// Some hosts show views without having declared that they do.
fn may_have_views(caller: &Caller) -> bool {
    caller.hosts_apps() || caller.session.as_ref().is_some_and(|session| session.has_read_view())
}
