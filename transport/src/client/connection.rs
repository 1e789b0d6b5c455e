//! An open connection to an upstream server: its catalog, its calls and its health.

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{join, join_all, join3},
};
use http::HeaderMap;
use mcpweave_jsonrpc::message;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, ConnectContext, Connection, Definition, Failure, Freshness,
    Json, ListKind, LogLevel, Method, Notice, Object, Provider, Request, TaskPreference,
    TaskSupport, TaskUpdate,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Wire,
    inbound::Inbound,
    listing,
    relay::{Call, Relay},
    session::Session,
};
use crate::protocol::{
    hop::{self, Era},
    methods::{self, CALLS, COMPLETIONS, LISTS, List},
    mirrored, tasks,
};

/// How long the first list requests wait for the subscription to list changes.
const LISTENING_WAIT: Duration = Duration::from_millis(500);
const SET_LEVEL_WAIT: Duration = Duration::from_secs(1);
/// A lower bound for list TTLs, since most servers send a TTL of zero.
const SHORTEST_TTL: Duration = Duration::from_secs(5);
/// The same for a server that has only one client, which would otherwise ask it every time.
const SHORTEST_OWN_TTL: Duration = Duration::from_secs(1);
/// How long that client's list request waits for an expired list.
const EXPIRED_LIST_WAIT: Duration = Duration::from_secs(1);
/// How long calls in flight may continue once the connection is closing.
const DRAIN: Duration = Duration::from_secs(5);
const CANCELLATIONS_WAIT: Duration = Duration::from_secs(1);
/// How long the prompt and resource lists may delay serving a server's tools.
const SIDE_LIST_WAIT: Duration = Duration::from_secs(3);
const LIST_TIMEOUT: Duration = Duration::from_secs(120);
/// Limits a flood of change notifications to a few list requests a second.
const PAUSE_BETWEEN_LISTS: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAILED_LIST: Duration = Duration::from_secs(5);

/// An open connection to an MCP server, whose catalog is kept up to date.
pub(super) struct Upstream {
    shared: Arc<Shared>,
    tasks: [AbortOnDropHandle<()>; 2],
    process_id: Option<u32>,
}

struct Shared {
    relay: Arc<Relay>,
    session: Session,
    /// Whether the server can run calls as tasks.
    has_tasks: bool,
    catalog: watch::Sender<Arc<Catalog>>,
    /// Whether the connection belongs to one client.
    has_owner: bool,
}

/// A connection whose handshake is done.
pub(super) struct Opened {
    pub(super) wire: Arc<dyn Wire>,
    pub(super) inbound: Arc<Inbound>,
    pub(super) session: Session,
    pub(super) memo: Option<String>,
    pub(super) process_id: Option<u32>,
}

impl Upstream {
    pub(super) async fn start(
        opened: Opened,
        context: &ConnectContext,
    ) -> Result<Arc<Self>, Failure> {
        let Opened { wire, inbound, session, memo, process_id } = opened;
        let instance = session.server.meta.as_ref().and_then(|it| it.get(hop::INSTANCE)?.as_str());
        if instance.is_some() && instance == context.instance.as_deref() {
            join(session.close(), wire.close()).await;
            return Err(Failure::new(
                "it is this gateway, which would serve itself without end; remove the entry",
            ));
        }
        let relay = Arc::new(Relay::new(wire, inbound, session.server.protocol_version.as_str()));
        let has_tasks = session.features().tasks;
        let (catalog, has_owner) = (watch::Sender::default(), context.owner.is_some());
        let shared = Arc::new(Shared { relay, session, has_tasks, catalog, has_owner });
        let spawn = |task| AbortOnDropHandle::new(tokio::spawn(task));

        let may_list = CancellationToken::new();
        let roots = context.owner.as_ref().and_then(|it| it.caller().session.as_ref());
        let roots = roots.map(|session| session.root_changes());
        let listening = spawn(shared.clone().listen(may_list.clone(), roots).boxed());
        let _ = timeout(LISTENING_WAIT, may_list.cancelled()).await;
        may_list.cancel();
        match shared.first_catalog().await {
            Ok(mut catalog) => {
                catalog.memo = memo;
                shared.catalog.send_replace(Arc::new(catalog));
            }
            Err(error) => {
                let lost = shared.relay.wire.loss().get();
                shared.close().await;
                return Err(lost.unwrap_or(Failure::new(format!("cannot list its tools: {error}"))));
            }
        }
        let following = spawn(shared.clone().follow_changes().boxed());
        shared.relay.inbound.early_roots.listed.cancel();
        Ok(Arc::new(Self { shared, tasks: [listening, following], process_id }))
    }

    pub(super) fn era(&self) -> Era {
        self.shared.relay.era
    }
}

impl Shared {
    /// Subscribes to the notifications that callers want, and forwards the owner's root changes.
    async fn listen(
        self: Arc<Self>,
        may_list: CancellationToken,
        roots: Option<watch::Receiver<()>>,
    ) {
        let Inbound { stale, topics, .. } = &*self.relay.inbound;
        let resources = async {
            match self.relay.era {
                Era::Legacy => topics.keep_subscribed(&self.relay).await,
                Era::Modern => topics.keep_listening(&self.session).await,
            }
        };
        let roots = async {
            let Some(mut roots) = roots.filter(|_| self.relay.era == Era::Legacy) else { return };
            while roots.changed().await.is_ok() {
                let _ = self.session.peer.notify_roots_list_changed().await;
            }
        };
        join3(self.session.listen_for_lists(stale, &may_list), resources, roots).await;
    }

    async fn fetch(&self, list: &List) -> Result<Vec<Definition>, CallError> {
        let (mut definitions, ttl) = listing::fetch(&self.relay, list).await?;
        if list.kind == ListKind::Tools && self.has_tasks && self.relay.era == Era::Modern {
            definitions = definitions.into_iter().map(Definition::that_may_be_task).collect();
        }
        let shortest = if self.has_owner { SHORTEST_OWN_TTL } else { SHORTEST_TTL };
        if !self.session.announces(list.kind)
            && let Some(expiry) = Instant::now().checked_add(ttl.max(shortest))
        {
            self.relay.inbound.stale.expire_at(list.kind, expiry);
        }
        Ok(definitions)
    }

    async fn fetch_all(
        &self,
        wanted: impl Fn(ListKind) -> Option<Duration>,
    ) -> Vec<(&'static List, Result<Vec<Definition>, CallError>)> {
        let fetches =
            LISTS.iter().filter(|list| self.session.offers(list.kind)).filter_map(|list| {
                let limit = wanted(list.kind)?;
                Some(async move {
                    let fetched = timeout(limit, self.fetch(list)).await;
                    (list, fetched.unwrap_or(Err(CallError::TimedOut(limit))))
                })
            });
        join_all(fetches.collect::<Vec<_>>()).await
    }

    async fn first_catalog(&self) -> Result<Catalog, CallError> {
        let mut catalog = Catalog::default();
        catalog.instructions = self.session.server.instructions.clone();
        catalog.protocol = Some(self.session.server.protocol_version.to_string());
        (catalog.features, catalog.extensions) =
            (self.session.features(), self.session.extensions());
        let limit =
            |kind| Some(if kind == ListKind::Tools { LIST_TIMEOUT } else { SIDE_LIST_WAIT });
        for (list, fetched) in self.fetch_all(limit).await {
            match fetched {
                Ok(definitions) => *catalog.list_mut(list.kind) = definitions,
                Err(error) if list.kind == ListKind::Tools => return Err(error),
                Err(_) => self.relay.inbound.stale.mark([list.kind]),
            }
        }
        Ok(catalog)
    }

    async fn follow_changes(self: Arc<Self>) {
        let inbound = &self.relay.inbound;
        let mut failing = HashSet::new();
        loop {
            let stale = inbound.stale.take().await;
            let mut catalog = Catalog::clone(&self.catalog.borrow());
            let (mut pause, mut has_tools) = (PAUSE_BETWEEN_LISTS, true);
            for (list, fetched) in
                self.fetch_all(|k| stale.contains(&k).then_some(LIST_TIMEOUT)).await
            {
                has_tools &= list.kind != ListKind::Tools || fetched.is_ok();
                match fetched {
                    Ok(definitions) => {
                        *catalog.list_mut(list.kind) = definitions;
                        failing.remove(&list.kind);
                    }
                    // Retry once. After that, the old list stays until the next notification.
                    Err(error) if failing.insert(list.kind) => {
                        inbound.log.warn(format_args!("`{}` failed: {error}", list.method));
                        inbound.stale.mark([list.kind]);
                        pause = PAUSE_AFTER_FAILED_LIST;
                    }
                    Err(_) => _ = failing.remove(&list.kind),
                }
            }
            if catalog != **self.catalog.borrow() {
                self.catalog.send_replace(Arc::new(catalog));
            }
            if stale.contains(&ListKind::Tools) {
                inbound.stale.tools_fetched(has_tools);
            }
            inbound.stale.note_fetched();
            sleep(pause).await;
        }
    }

    /// Lowers a legacy server's log level. All callers share that level, so it is never raised, and
    /// is never above `info`, which callers get by default.
    async fn ask_for_logs(&self, level: LogLevel) {
        let (level, current) = (level.min(LogLevel::INFO), &self.relay.inbound.log_level);
        if self.session.features().logging && current.lock().is_none_or(|it| level < it) {
            let params = Object::new().with("level", Json::string(level.name()));
            let _ = timeout(SET_LEVEL_WAIT, self.relay.send(methods::SET_LEVEL, params)).await;
            *current.lock() = Some(level);
        }
    }

    /// Calls a tool of a server that has tasks. It runs as one if the caller or the tool wants that.
    async fn call_as_task_or_plainly(
        &self,
        mut call: Call<'_>,
        mut params: Object,
    ) -> Result<Object, CallError> {
        let caller = call.context.caller();
        call.takes_task = caller.tasks != TaskPreference::Plain;
        let ttl_ms =
            if let TaskPreference::Requested { ttl_ms } = caller.tasks { ttl_ms } else { None };
        if self.relay.era == Era::Legacy {
            let support = self
                .catalog
                .borrow()
                .tool(call.target.unwrap_or_default())
                .map(Definition::task_support);
            call.takes_task = support == Some(TaskSupport::Required)
                || (call.takes_task && support == Some(TaskSupport::Optional));
            if call.takes_task {
                let task = ttl_ms
                    .into_iter()
                    .fold(Object::new(), |task, ttl| task.with("ttl", ttl.into()));
                params.set(tasks::TASK, Json::from(&task));
            }
            return self.relay.call(&call, params).await;
        }
        // A modern server may answer without a task, but a caller who asked for one expects it now.
        let mut _no_timeout = None;
        if let TaskPreference::Requested { .. } = caller.tasks {
            _no_timeout = Some(call.context.pause_timeout());
            let mut update = TaskUpdate::default();
            update.ttl_ms = ttl_ms;
            call.context.notify(Notice::Task(update));
        }
        // Such a client is told exactly what this server would tell it.
        let is_transparent = caller.has_one_service && caller.retries;
        match self.relay.call(&call, params.clone()).await {
            Err(CallError::Refused(error))
                if !call.takes_task && !is_transparent && tasks::is_undeclared(&error) =>
            {
                self.relay.call(&Call { takes_task: true, ..call }, params).await
            }
            outcome => outcome,
        }
    }

    async fn subscribe(&self, request: &Request, context: &CallContext) -> CallError {
        if !self.session.features().subscriptions {
            return CallError::unsupported(request);
        }
        tokio::select! {
            refusal = self.relay.inbound.topics.subscribe(&request.target, context) => refusal,
            loss = self.relay.wire.loss().wait() => CallError::Unavailable(loss.reason),
        }
    }

    async fn close(&self) {
        self.relay.cancellations.close();
        let _ = timeout(CANCELLATIONS_WAIT, self.relay.cancellations.wait()).await;
        self.relay.inbound.withdraw_questions();
        join(self.session.close(), self.relay.wire.close()).await;
    }
}

#[async_trait]
impl Provider for Upstream {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.shared.catalog.subscribe()
    }

    /// Lists that have expired are fetched again, and clients are told if they then differ.
    async fn ready(&self, freshness: Freshness) {
        let stale = &self.shared.relay.inbound.stale;
        // Looking up one tool for a call is no reason to list them all.
        if freshness != Freshness::Awake && stale.mark_expired() && self.shared.has_owner {
            let _ = timeout(EXPIRED_LIST_WAIT, stale.fetched()).await;
        }
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        let (shared, caller) = (&*self.shared, context.caller());
        if request.method == Method::Subscribe {
            return Err(Box::pin(shared.subscribe(&request, context)).await);
        }
        if shared.relay.inbound.early_roots.is_due() {
            Box::pin(shared.relay.inbound.early_roots.settle(context)).await;
        }
        if let Some(level) = caller.log_level
            && self.era() == Era::Legacy
        {
            Box::pin(shared.ask_for_logs(level)).await;
        }
        let Request { method, target, mut params, secrets, .. } = request;
        secrets.iter().for_each(|secret| shared.relay.inbound.log.hide(secret));
        let mut call = Call {
            method: methods::COMPLETE,
            target: None,
            headers: HeaderMap::new(),
            context,
            takes_task: false,
        };
        if let Some((_, name)) = CALLS.iter().find(|(known, _)| *known == method) {
            (call.method, call.target) = (*name, Some(target.as_str()));
            params.set(method.list().key_field(), Json::string(&target));
        } else if let Some((_, kind, field)) = COMPLETIONS.iter().find(|it| it.0 == method) {
            let reference = params.get_object("ref").unwrap_or_default();
            let reference =
                reference.with("type", Json::string(kind)).with(field, Json::string(&target));
            params.set("ref", Json::from(&reference));
        } else if method == Method::Extension {
            call.method = &target;
        } else if method == Method::ExtensionNotice {
            let message = message::notification(&target, &params);
            return shared
                .relay
                .wire
                .notify(&target, message, context)
                .await
                .map(|()| Object::new());
        } else {
            return Err(CallError::unsupported(&Request::new(method, target, params)));
        }
        if method == Method::CallTool && shared.relay.wire.mirrors_arguments() {
            call.headers =
                mirrored::headers(shared.catalog.borrow().tool(&target), &params, caller);
        }
        if method == Method::CallTool && shared.has_tasks {
            return Box::pin(shared.call_as_task_or_plainly(call, params)).await;
        }
        shared.relay.call(&call, params).await
    }
}

#[async_trait]
impl Connection for Upstream {
    async fn probe(&self) -> Result<(), Failure> {
        let era = self.era();
        let method = if era == Era::Modern { methods::DISCOVER } else { methods::PING };
        match self.shared.relay.send(method, Object::new()).await {
            Ok(_) => Ok(()),
            // A legacy server that refuses `ping` is alive. A modern refusal means a changed era.
            Err(CallError::Refused(_)) if era == Era::Legacy => Ok(()),
            Err(error) => Err(Failure::new(error.to_string())),
        }
    }

    async fn confirm_tools(&self) -> Result<(), Failure> {
        let Relay { inbound, wire, .. } = &*self.shared.relay;
        tokio::select! {
            biased;
            confirmed = inbound.stale.tools_confirmed() => match confirmed {
                true => Ok(()),
                false => Err(Failure::new("its tools have changed, and cannot be listed again")),
            },
            loss = wire.loss().wait() => Err(loss),
        }
    }

    fn process_id(&self) -> Option<u32> {
        self.process_id
    }

    async fn lost(&self) -> Failure {
        self.shared.relay.wire.loss().wait().await
    }

    async fn drained(&self) {
        self.shared.relay.inbound.callers.drained().await;
    }

    async fn close(&self) {
        let _ = timeout(DRAIN, self.drained()).await;
        self.tasks.iter().for_each(AbortOnDropHandle::abort);
        self.shared.close().await;
    }
}
