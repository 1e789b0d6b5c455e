//! Resource subscriptions. The server gets one per URI, however many callers subscribe to it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures_util::{StreamExt, future::OptionFuture, stream};
use mcpweave_registry_core::{CallContext, CallError, Json, Notice, Object};
use parking_lot::Mutex;
use rmcp::model::SubscriptionFilter;
use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};

use super::{relay::Relay, session::Session};
use crate::protocol::methods;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const REQUESTS_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Topics {
    table: Mutex<Table>,
    changed: Notify,
}

#[derive(Default)]
struct Table {
    by_uri: HashMap<String, Topic>,
    last_subscriber_id: u64,
}

#[derive(Default)]
struct Topic {
    /// Whether the server has accepted the subscription.
    active: bool,
    subscribers: HashMap<u64, (CallContext, oneshot::Sender<CallError>)>,
}

struct UnsubscribeOnDrop<'a>(&'a Topics, &'a str, u64);

impl Drop for UnsubscribeOnDrop<'_> {
    fn drop(&mut self) {
        let Self(topics, uri, number) = *self;
        let mut table = topics.table.lock();
        if let Some(topic) = table.by_uri.get_mut(uri)
            && topic.subscribers.remove(&number).is_some()
            && topic.subscribers.is_empty()
        {
            table.by_uri.remove(uri);
            topics.changed.notify_one();
        }
    }
}

impl Topics {
    /// Notifies the caller of updates until the future is dropped or the server refuses.
    pub(super) async fn subscribe(&self, uri: &str, context: &CallContext) -> CallError {
        let (refuse, refusal) = oneshot::channel();
        let _unsubscribe = {
            let Table { by_uri, last_subscriber_id } = &mut *self.table.lock();
            *last_subscriber_id += 1;
            let topic = by_uri.entry(uri.to_owned()).or_default();
            topic.subscribers.insert(*last_subscriber_id, (context.clone(), refuse));
            if topic.active {
                context.notify(Notice::Subscribed)
            } else {
                self.changed.notify_one()
            }
            UnsubscribeOnDrop(self, uri, *last_subscriber_id)
        };
        refusal.await.unwrap_or(CallError::Cancelled)
    }

    /// Notifies the subscribers of the updated URI, and of the URIs that it is a sub-resource of.
    pub(super) fn update(&self, params: Object) {
        let Some(uri) = params.get_str("uri") else { return };
        let boundaries = uri.match_indices(['/', '#', '?']).flat_map(|(at, _)| [at, at + 1]);
        let mut ends: Vec<_> = boundaries.chain([uri.len()]).collect();
        ends.dedup();
        let table = self.table.lock();
        for topic in ends.iter().filter_map(|&end| table.by_uri.get(&uri[..end])) {
            for (subscriber, _) in topic.subscribers.values() {
                subscriber.notify(Notice::Updated(params.clone()));
            }
        }
    }

    /// Marks every subscription as inactive, because the server has forgotten them.
    pub(super) fn reset(&self) {
        self.table.lock().by_uri.values_mut().for_each(|topic| topic.active = false);
        self.changed.notify_one();
    }

    /// Returns each URI that has subscribers, and whether its subscription is active.
    fn wanted(&self) -> HashMap<String, bool> {
        self.table.lock().by_uri.iter().map(|(uri, topic)| (uri.clone(), topic.active)).collect()
    }

    fn record_outcome(&self, uri: &str, outcome: Result<(), CallError>) {
        let mut table = self.table.lock();
        match (outcome, table.by_uri.get_mut(uri)) {
            (Ok(()), Some(topic)) if !topic.active => {
                topic.active = true;
                topic.subscribers.values().for_each(|(it, _)| it.notify(Notice::Subscribed));
            }
            (Err(error), Some(topic)) => {
                topic
                    .subscribers
                    .drain()
                    .for_each(|(_, (_, refuse))| _ = refuse.send(error.clone()));
                table.by_uri.remove(uri);
            }
            _ => {}
        }
    }

    /// Keeps a legacy server's subscriptions in line with the wanted URIs. Never returns.
    pub(super) async fn keep_subscribed(&self, relay: &Relay) {
        let send = |method, uri: String| async move {
            let params = Object::new().with("uri", Json::string(&uri));
            let sent = timeout(REQUEST_TIMEOUT, relay.send(method, params)).await;
            (uri, sent.unwrap_or(Err(CallError::TimedOut(REQUEST_TIMEOUT))).map(drop))
        };
        let mut asked = HashSet::new();
        loop {
            self.changed.notified().await;
            let wanted = self.wanted();
            let unwanted: Vec<_> = asked.extract_if(|uri| !wanted.contains_key(uri)).collect();
            let ending = stream::iter(unwanted).map(|uri| send(methods::UNSUBSCRIBE, uri));
            ending.buffer_unordered(REQUESTS_AT_ONCE).count().await;

            let new: Vec<_> = wanted.into_iter().filter(|it| !it.1).map(|it| it.0).collect();
            let beginning = stream::iter(new).map(|uri| send(methods::SUBSCRIBE, uri));
            let mut beginning = beginning.buffer_unordered(REQUESTS_AT_ONCE);
            while let Some((uri, outcome)) = beginning.next().await {
                asked.extend(outcome.is_ok().then(|| uri.clone()));
                self.record_outcome(&uri, outcome);
            }
        }
    }

    /// Keeps one stream open to a modern server for all the wanted URIs. Never returns.
    pub(super) async fn keep_listening(&self, session: &Session) {
        let mut open = None;
        loop {
            tokio::select! {
                () = self.changed.notified() => {}
                Some(()) = OptionFuture::from(open.as_mut().map(Session::wait_for_end)) => {
                    open = None;
                    self.reset();
                    continue;
                }
            }
            let wanted = self.wanted();
            if wanted.is_empty() {
                open = None;
                continue;
            }
            let mut filter = SubscriptionFilter::default();
            filter.resource_subscriptions = Some(wanted.keys().cloned().collect());
            // The old stream closes only once the new one is open, so that no update is missed.
            let agreed: HashSet<_> = match session.listen(filter).await {
                Some(new) => {
                    let agreed = &open.insert(new).acknowledged().resource_subscriptions;
                    agreed.iter().flatten().collect()
                }
                None => wanted.iter().filter(|it| *it.1).map(|it| it.0).collect(),
            };
            for uri in wanted.keys() {
                let refusal = || CallError::Unavailable("it did not take the subscription".into());
                self.record_outcome(uri, agreed.contains(uri).then_some(()).ok_or_else(refusal));
            }
        }
    }
}
