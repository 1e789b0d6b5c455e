//! A client's subscriptions, in either era.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use futures_util::{
    StreamExt,
    future::join_all,
    stream::{BoxStream, SelectAll},
};
use mcpweave_jsonrpc::message;
use mcpweave_registry_core::{
    CallContext, CallError, CallerChannel, Json, Method, Notice, Object, Provider, Question,
    Request,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::oneshot, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{backlog::Priority, changes::Changes, outbox::Outbox, session::Session};
use crate::protocol::{
    hop,
    methods::{self, LISTS},
    tasks,
};

/// The limit for one session, or for one stream of a modern client.
pub(super) const MAX_SUBSCRIPTIONS: usize = 1_024;
const TASKS: &str = "taskIds";
const RESOURCES: &str = "resourceSubscriptions";
/// How long a stream's acknowledgement waits for servers. Slower subscriptions still take effect.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(5);
const RESTORE_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// A subscription to one resource. Dropping it unsubscribes.
pub(super) struct Subscription(AbortOnDropHandle<()>);

type SubscribeResult = Result<(), CallError>;

struct Subscriber<F> {
    uri: String,
    confirmation: Mutex<Option<oneshot::Sender<SubscribeResult>>>,
    deliver: F,
    /// The subscribe request's context. A server that it starts may have a question for the client.
    origin: CallContext,
}

#[async_trait]
impl<F: Fn(Object) + Send + Sync> CallerChannel for Subscriber<F> {
    fn wants_progress(&self) -> bool {
        false
    }

    fn progress(&self, _: Object) {}

    fn notify(&self, notice: Notice) {
        match notice {
            Notice::Updated(params) => (self.deliver)(params),
            Notice::Subscribed => match self.confirmation.lock().take() {
                Some(confirmation) => _ = confirmation.send(Ok(())),
                None => (self.deliver)(Object::new().with("uri", Json::string(&self.uri))),
            },
            other => self.origin.notify(other),
        }
    }

    async fn ask(&self, question: Question) -> Result<Object, CallError> {
        self.origin.ask(question).await
    }
}

/// Subscribes to `uri` and passes each update to `deliver`. The receiver says if that succeeded.
fn start_subscription(
    provider: Arc<dyn Provider>,
    uri: &str,
    origin: &CallContext,
    deliver: impl Fn(Object) + Send + Sync + 'static,
) -> (Subscription, oneshot::Receiver<SubscribeResult>) {
    let (sender, confirmation) = oneshot::channel();
    let subscriber = Arc::new(Subscriber {
        uri: uri.into(),
        confirmation: Mutex::new(Some(sender)),
        deliver,
        origin: origin.clone(),
    });
    let context =
        CallContext::new().with_caller(origin.caller().clone()).with_channel(subscriber.clone());
    let request = Request::new(Method::Subscribe, uri, Object::new());
    let task = tokio::spawn(async move {
        let unsupported = CallError::unsupported(&request);
        let refusal = provider.request(request, &context).await.err().unwrap_or(unsupported);
        subscriber.confirmation.lock().take().map(|confirmation| confirmation.send(Err(refusal)));
    });
    (Subscription(AbortOnDropHandle::new(task)), confirmation)
}

fn delivery_to(session: &Arc<Session>) -> impl Fn(Object) + Send + Sync + use<> {
    let client = Arc::downgrade(session);
    move |params| {
        let update = message::notification(methods::UPDATED, &params);
        client.upgrade().map(|session| session.send(update, Priority::Change));
    }
}

/// Handles `resources/subscribe`.
pub(super) async fn subscribe(
    provider: Arc<dyn Provider>,
    session: &Arc<Session>,
    uri: String,
    origin: &CallContext,
) -> SubscribeResult {
    // The subscription is inserted before the wait, so that later requests find it.
    let confirmation = {
        let mut all = session.subscriptions.lock();
        if all.get(&uri).is_some_and(|it| !it.0.is_finished()) {
            return Ok(());
        }
        if all.len() >= MAX_SUBSCRIPTIONS {
            return Err(CallError::busy("this session", MAX_SUBSCRIPTIONS, "subscriptions"));
        }
        let (subscription, confirmation) =
            start_subscription(provider, &uri, origin, delivery_to(session));
        all.insert(uri.clone(), subscription);
        confirmation
    };
    // If the sender was dropped, the subscription has already been ended.
    confirmation
        .await
        .unwrap_or(Ok(()))
        .inspect_err(|_| _ = session.subscriptions.lock().remove(&uri))
}

/// Subscribes again for a session that another gateway has held. The client gets an update once that
/// has succeeded, since it may have missed one.
pub(super) fn restore(
    provider: Arc<dyn Provider>,
    session: &Arc<Session>,
    uri: String,
    origin: CallContext,
) {
    let (deliver, key) = (delivery_to(session), uri.clone());
    let (request, context) = (
        Request::new(Method::Subscribe, &uri, Object::new()),
        CallContext::new().with_caller(origin.caller().clone()),
    );
    let context = context.with_channel(Arc::new(Subscriber {
        uri,
        confirmation: Mutex::default(),
        deliver,
        origin,
    }));
    let task = tokio::spawn(async move {
        // The service may not be running here yet.
        loop {
            let _refusal = provider.request(request.clone(), &context).await;
            tokio::time::sleep(RESTORE_AGAIN_AFTER).await;
        }
    });
    session.subscriptions.lock().insert(key, Subscription(AbortOnDropHandle::new(task)));
}

/// What a `subscriptions/listen` asks for.
pub(super) struct Filter {
    /// The names of the flags that are set.
    lists: BTreeSet<&'static str>,
    uris: BTreeSet<String>,
    pub(super) task_ids: BTreeSet<String>,
}

impl Filter {
    pub(super) fn read(params: &Object) -> Result<Self, String> {
        let asked =
            params.get_object("notifications").ok_or("`notifications` must be an object")?;
        let is_set = |flag: &&str| asked.get(flag).is_some_and(|value| value.text() == "true");
        let texts = |field| {
            let texts = asked.get(field).map_or(Ok(None), Json::to::<Option<BTreeSet<String>>>);
            let texts = texts
                .map_err(|_| format!("`{field}` must be a list of strings"))?
                .unwrap_or_default();
            match texts.len() {
                ..=MAX_SUBSCRIPTIONS => Ok(texts),
                _ => Err(format!("`{field}` has more than the limit of {MAX_SUBSCRIPTIONS}")),
            }
        };
        let lists = LISTS.iter().map(|list| list.filter).filter(is_set).collect();
        Ok(Self { lists, uris: texts(RESOURCES)?, task_ids: texts(TASKS)? })
    }
}

/// Adds the subscription `id` to the `_meta` of `object`.
pub(super) fn tagged(object: Object, id: &Json) -> Object {
    let meta = object.get_object(hop::META).unwrap_or_default();
    object.with(hop::META, Json::from(&meta.with(hop::SUBSCRIPTION_ID, id.clone())))
}

/// Handles `subscriptions/listen`. `tasks` are the ids and states of those to follow. Never returns.
pub(super) async fn listen(
    provider: Arc<dyn Provider>,
    filter: Filter,
    tasks: Vec<(Json, BoxStream<'static, Object>)>,
    id: &Json,
    origin: &CallContext,
    outbox: &Arc<Outbox>,
) {
    let mut changes = Changes::from_now(&*provider);
    let (outbox, id) = (outbox.clone(), id.clone());
    let emit = move |method, params| {
        outbox.push(message::notification(method, &tagged(params, &id)), Priority::Change);
    };
    let acknowledged = Arc::new(AtomicBool::new(false));
    let attempts = filter.uris.iter().map(async |uri| {
        let (emit, acknowledged) = (emit.clone(), acknowledged.clone());
        let (subscription, confirmation) =
            start_subscription(provider.clone(), uri, origin, move |params| {
                if acknowledged.load(SeqCst) {
                    emit(methods::UPDATED, params);
                }
            });
        let refused = matches!(timeout(ACKNOWLEDGE_WITHIN, confirmation).await, Ok(Ok(Err(_))));
        (!refused).then(|| (Json::string(uri), subscription))
    });
    let attempts: Vec<_> = attempts.collect();
    let (uris, _subscriptions): (Vec<_>, Vec<_>) =
        join_all(attempts).await.into_iter().flatten().unzip();

    let set = |all: Object, flag: &&str| all.with(flag, Value::Bool(true).into());
    let mut agreed = filter.lists.iter().fold(Object::new(), set);
    if !uris.is_empty() {
        agreed.set(RESOURCES, uris.into_iter().collect());
    }
    if !tasks.is_empty() {
        agreed.set(TASKS, tasks.iter().map(|(id, _)| id.clone()).collect());
    }
    emit(methods::ACKNOWLEDGED, Object::new().with("notifications", Json::from(&agreed)));
    acknowledged.store(true, SeqCst);
    let mut states: SelectAll<_> = tasks.into_iter().map(|(_, states)| states).collect();
    let of_tasks = async {
        while let Some(state) = states.next().await {
            emit(tasks::MODERN_NOTIFICATION, state);
        }
    };
    let of_lists = async {
        loop {
            for list in changes.next().await.iter().filter(|it| filter.lists.contains(it.filter)) {
                emit(list.changed, Object::new());
            }
        }
    };
    tokio::join!(of_tasks, of_lists);
}
