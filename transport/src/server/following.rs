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
use futures_util::future::join_all;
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
};

/// The limit for one session, or for one stream of a modern client.
pub(super) const MAX_SUBSCRIPTIONS: usize = 1_024;
const RESOURCES: &str = "resourceSubscriptions";
/// How long a stream's acknowledgement waits for servers. Slower subscriptions still take effect.
const ACKNOWLEDGE_WITHIN: Duration = Duration::from_secs(5);

/// A subscription to one resource. Dropping it unsubscribes.
pub(super) struct Following(AbortOnDropHandle<()>);

type Verdict = Result<(), CallError>;

struct Follower<F> {
    uri: String,
    verdict: Mutex<Option<oneshot::Sender<Verdict>>>,
    deliver: F,
    /// The subscribe request's context. A server that it starts may have a question for the client.
    origin: CallContext,
}

#[async_trait]
impl<F: Fn(Object) + Send + Sync> CallerChannel for Follower<F> {
    fn wants_progress(&self) -> bool {
        false
    }

    fn progress(&self, _: Object) {}

    fn notify(&self, notice: Notice) {
        match notice {
            Notice::Updated(params) => (self.deliver)(params),
            Notice::Subscribed => match self.verdict.lock().take() {
                Some(verdict) => _ = verdict.send(Ok(())),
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
fn follow(
    provider: Arc<dyn Provider>,
    uri: &str,
    origin: &CallContext,
    deliver: impl Fn(Object) + Send + Sync + 'static,
) -> (Following, oneshot::Receiver<Verdict>) {
    let (sender, verdict) = oneshot::channel();
    let follower = Arc::new(Follower {
        uri: uri.into(),
        verdict: Mutex::new(Some(sender)),
        deliver,
        origin: origin.clone(),
    });
    let context =
        CallContext::new().with_caller(origin.caller().clone()).with_channel(follower.clone());
    let request = Request::new(Method::Subscribe, uri, Object::new());
    let task = tokio::spawn(async move {
        let unsupported = CallError::unsupported(&request);
        let refusal = provider.request(request, &context).await.err().unwrap_or(unsupported);
        follower.verdict.lock().take().map(|verdict| verdict.send(Err(refusal)));
    });
    (Following(AbortOnDropHandle::new(task)), verdict)
}

/// Handles `resources/subscribe`.
pub(super) async fn subscribe(
    provider: Arc<dyn Provider>,
    session: &Arc<Session>,
    uri: String,
    origin: &CallContext,
) -> Verdict {
    // The subscription is inserted before the wait, so that later requests find it.
    let verdict = {
        let mut all = session.subscriptions.lock();
        if all.get(&uri).is_some_and(|it| !it.0.is_finished()) {
            return Ok(());
        }
        if all.len() >= MAX_SUBSCRIPTIONS {
            return Err(CallError::busy("this session", MAX_SUBSCRIPTIONS, "subscriptions"));
        }
        let client = Arc::downgrade(session);
        let (following, verdict) = follow(provider, &uri, origin, move |params| {
            let update = message::notification(methods::UPDATED, &params);
            client.upgrade().map(|session| session.tell(update, Priority::Change));
        });
        all.insert(uri.clone(), following);
        verdict
    };
    // If the sender was dropped, the subscription has already been ended.
    verdict.await.unwrap_or(Ok(())).inspect_err(|_| _ = session.subscriptions.lock().remove(&uri))
}

/// What a `subscriptions/listen` asks for.
pub(super) struct Filter {
    /// The names of the flags that are set.
    lists: BTreeSet<&'static str>,
    uris: BTreeSet<String>,
}

impl Filter {
    pub(super) fn read(params: &Object) -> Result<Self, String> {
        let asked =
            params.get_object("notifications").ok_or("`notifications` must be an object")?;
        let is_set = |flag: &&str| asked.get(flag).is_some_and(|it| it.text() == "true");
        let uris = asked.get(RESOURCES).map_or(Ok(None), Json::to::<Option<BTreeSet<String>>>);
        let uris =
            uris.map_err(|_| format!("`{RESOURCES}` must be a list of URIs"))?.unwrap_or_default();
        if uris.len() > MAX_SUBSCRIPTIONS {
            return Err(format!("`{RESOURCES}` has more than the limit of {MAX_SUBSCRIPTIONS}"));
        }
        Ok(Self { lists: LISTS.iter().map(|list| list.filter).filter(is_set).collect(), uris })
    }
}

/// Adds the subscription `id` to the `_meta` of `object`.
pub(super) fn tagged(object: Object, id: &Json) -> Object {
    let meta = object.get_object(hop::META).unwrap_or_default();
    object.with(hop::META, Json::from(&meta.with(hop::SUBSCRIPTION_ID, id.clone())))
}

/// Handles `subscriptions/listen`. Never returns.
pub(super) async fn listen(
    provider: Arc<dyn Provider>,
    filter: Filter,
    id: &Json,
    origin: &CallContext,
    outbox: &Arc<Outbox>,
) {
    let mut changes = Changes::from_now(&*provider);
    let (outbox, id) = (outbox.clone(), id.clone());
    let tell = move |method, params| {
        outbox.push(message::notification(method, &tagged(params, &id)), Priority::Change);
    };
    let acknowledged = Arc::new(AtomicBool::new(false));
    let attempts = filter.uris.iter().map(async |uri| {
        let (tell, acknowledged) = (tell.clone(), acknowledged.clone());
        let (following, verdict) = follow(provider.clone(), uri, origin, move |params| {
            if acknowledged.load(SeqCst) {
                tell(methods::UPDATED, params);
            }
        });
        let refused = matches!(timeout(ACKNOWLEDGE_WITHIN, verdict).await, Ok(Ok(Err(_))));
        (!refused).then(|| (Json::string(uri), following))
    });
    let attempts: Vec<_> = attempts.collect();
    let (uris, _following): (Vec<_>, Vec<_>) =
        join_all(attempts).await.into_iter().flatten().unzip();

    let set = |all: Object, flag: &&str| all.with(flag, Value::Bool(true).into());
    let mut agreed = filter.lists.iter().fold(Object::new(), set);
    if !uris.is_empty() {
        agreed.set(RESOURCES, uris.into_iter().collect());
    }
    tell(methods::ACKNOWLEDGED, Object::new().with("notifications", Json::from(&agreed)));
    acknowledged.store(true, SeqCst);
    loop {
        for list in changes.next().await.iter().filter(|it| filter.lists.contains(it.filter)) {
            tell(list.changed, Object::new());
        }
    }
}
