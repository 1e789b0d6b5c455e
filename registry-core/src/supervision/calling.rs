//! Sends a request to a service: applies the limits and the timeout, and picks the connection.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use tokio::time::timeout;

use super::{Service, isolation::Lease, service::STARTING, usage::RecordEndOnDrop};
use crate::{
    CallContext, CallError, Connection, Method, Object, Request,
    config::{Endpoint, ToolFilter},
};

/// Added to the start timeout, so that a start that times out reports its own error first.
const START_SLACK: Duration = Duration::from_secs(1);
const MAX_SUBSCRIPTIONS: usize = 10_000;
/// How long to wait before renewing a lost subscription, unless the service is back sooner.
const SUBSCRIBE_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// The connection that a caller is to use.
pub(super) enum CallConnection {
    Shared(Arc<dyn Connection>),
    Own(Lease),
}

impl CallConnection {
    pub(super) async fn get(&self) -> Result<Arc<dyn Connection>, CallError> {
        match self {
            Self::Shared(connection) => Ok(connection.clone()),
            Self::Own(lease) => lease.started().await,
        }
    }

    async fn request(
        &self,
        service: &Service,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        match self {
            Self::Shared(connection) => connection.request(request, context).await,
            Self::Own(lease) => Box::pin(lease.request(service, request, context)).await,
        }
    }
}

impl Service {
    pub(super) async fn call(
        &self,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let (usage, limits, caller) = (&self.usage, &self.host.limits, context.caller());
        let _call =
            self.reserve(&usage.calls, caller, 1, (limits.calls_per_service, "calls in flight"))?;
        let _record_end = RecordEndOnDrop(usage);
        let byte_limit = (limits.call_bytes_per_service, "bytes of calls in flight");
        let _bytes = self.reserve(&usage.bytes, caller, request.params.text_len(), byte_limit)?;

        let mut connection = match self.shared_connection() {
            Some(connection) => CallConnection::Shared(connection),
            None => Box::pin(self.wait_for_connection(request.method, context, None)).await?,
        };
        let (call_timeout, filtered, is_per_client, is_local) = self.setting(|entry| {
            (
                entry.call_timeout,
                entry.tools != ToolFilter::default(),
                self.holds_clients_state(entry),
                matches!(entry.endpoint, Endpoint::Local(_)),
            )
        });
        let call_timeout = call_timeout.unwrap_or(limits.call_timeout);
        // Check the list, not the filter: a server may accept another spelling of an excluded name.
        if filtered && request.method == Method::CallTool {
            let catalog = self.current_catalog();
            if catalog.tool(&request.target).is_none() {
                let hint = catalog.withholds(&request.target).map(ToString::to_string);
                return Err(CallError::not_found(&request, hint));
            }
        }
        // An unknown method could run a tool that is not served.
        if matches!(request.method, Method::Extension | Method::ExtensionNotice)
            && (filtered || self.host.screen.is_some())
        {
            return Err(CallError::no_method(&format!(
                "`{:.200}` is not relayed, since a tool filter or the lock applies to {}",
                request.target, self.id
            )));
        }
        // A client that ran this server itself would have seen it exit.
        let has_state = is_per_client || is_local && self.host.session.stands_in();
        let check_state = |connection: &CallConnection| match connection {
            CallConnection::Shared(now) if has_state && !now.is_pooled() => {
                self.lost_states.check(self, now, is_per_client)
            }
            _ => Ok(()),
        };
        check_state(&connection)?;
        if request.method.is_counted() {
            self.count(caller).await?;
        }
        let mut outcome =
            context.bound(call_timeout, self.send(&connection, request.clone(), context)).await;
        if let Err(CallError::NotExecuted(_)) = outcome {
            connection =
                Box::pin(self.wait_for_connection(request.method, context, Some(&connection)))
                    .await?;
            check_state(&connection)?;
            outcome =
                Box::pin(context.bound(call_timeout, self.send(&connection, request, context)))
                    .await;
        }
        match (&outcome, &connection) {
            (Err(CallError::TimedOut(_)), CallConnection::Own(lease)) => lease.note_timeout(),
            (Err(CallError::TimedOut(_)), _) => usage.timed_out.store(true, SeqCst),
            (Err(CallError::Unavailable(_)), CallConnection::Shared(used)) if has_state => {
                self.lost_states.note_error(&**used);
            }
            _ => {}
        }
        let has_failed = matches!(outcome, Err(CallError::Unavailable(_)))
            || outcome.as_ref().is_ok_and(Object::is_error);
        if matches!(connection, CallConnection::Own(_))
            && has_failed
            && let Ok(Some(user)) = self.login_user(caller)
        {
            return Box::pin(self.with_login_advice(user, outcome, caller)).await;
        }
        outcome
    }

    async fn send(
        &self,
        connection: &CallConnection,
        mut request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        if self.host.screen.is_some() && request.method == Method::CallTool {
            Box::pin(async { self.served_tool(&*connection.get().await?, &request).await }).await?;
        }
        if request.method == Method::ReadResource {
            let forbidden = self.forbidden_tools(&*connection.get().await?, &request);
            request.forbidden_tools.extend(forbidden);
        }
        context.note_sent();
        let outcome = connection.request(self, request, context).await;
        if let Err(CallError::NotExecuted(_)) = outcome {
            context.note_not_sent();
        }
        outcome
    }

    /// Subscribes to a resource. Once established, the subscription survives service restarts.
    pub(super) async fn subscribe(
        &self,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let limit = (MAX_SUBSCRIPTIONS, "subscriptions");
        let _held = self.reserve(&self.usage.subscriptions, context.caller(), 1, limit)?;
        let _record_end = RecordEndOnDrop(&self.usage);
        let following = async {
            loop {
                let changed = self.next_change();
                let attempt = async {
                    let connection =
                        self.wait_for_connection(request.method, context, None).await?;
                    connection.request(self, request.clone(), context).await
                };
                let outcome = attempt.await;
                if !context.is_subscribed() {
                    return outcome;
                }
                let _ = timeout(SUBSCRIBE_AGAIN_AFTER, changed).await;
            }
        };
        context.bound(Duration::MAX, following).await
    }

    /// Waits a bounded time for a connection. Each start has its own timeout, but that is not
    /// enough, since every change of settings begins a new start.
    pub(super) async fn wait_for_connection(
        &self,
        method: Method,
        context: &CallContext,
        dead: Option<&CallConnection>,
    ) -> Result<CallConnection, CallError> {
        let start =
            self.setting(|entry| entry.start_timeout).unwrap_or(self.host.limits.start_timeout);
        let waited = context
            .bound(start.saturating_add(START_SLACK), self.pick_connection(method, context, dead));
        waited.await.map_err(|error| match error {
            CallError::TimedOut(waited) => CallError::Unavailable(format!(
                "{STARTING} after {waited:?}; the call was not sent"
            )),
            other => other,
        })
    }

    async fn pick_connection(
        &self,
        method: Method,
        context: &CallContext,
        dead: Option<&CallConnection>,
    ) -> Result<CallConnection, CallError> {
        if let Some(lease) = self.own_connection(method, context).await? {
            return Ok(CallConnection::Own(lease));
        }
        let dead = if let Some(CallConnection::Shared(dead)) = dead { Some(dead) } else { None };
        self.connection(dead).await.map(CallConnection::Shared)
    }
}
