//! Passes a client's notifications of unknown extensions to a service that is served alone.

use mcpweave_jsonrpc::message::Message;
use mcpweave_registry_core::{CallContext, Caller, Method, Provider, Request};

use super::{job::relays_extensions, session::Session};
use crate::protocol::{hop, methods};

/// Passes `message` on if it is such a notification, and returns whether it was.
pub(super) async fn pass_notification(
    provider: &dyn Provider,
    message: &Message,
    session: Option<&Session>,
    describe: impl FnOnce(&mut Caller),
) -> bool {
    let Message::Notification { method, params } = message else { return false };
    let mut caller = Caller::default();
    caller.session = session.map(|session| session.client.clone());
    caller.capabilities = session.and_then(Session::capabilities).cloned();
    describe(&mut caller);
    if !methods::is_of_extension(method) || !relays_extensions(provider, &caller) {
        return false;
    }
    let mut params = params.clone();
    hop::strip(&mut params);
    let request = Request::new(Method::ExtensionNotice, method, params);
    if let Err(error) = provider.request(request, &CallContext::new().with_caller(caller)).await {
        tracing::warn!("a notification was not passed on: {error}");
    }
    true
}
