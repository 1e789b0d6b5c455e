//! Tells the registry who the client is, so that servers can be started as that client's own.

use std::sync::Arc;

use mcpweave_registry_core::{CallContext, Caller, Object};

use crate::{
    protocol::hop,
    server::{
        Common,
        outbox::{Interest, Outbox},
        relayed::set_surface,
        session::Session,
    },
};

/// Returns a context that reaches the client outside any call, if the request says what it can do.
pub(super) fn of_request(
    method: &str,
    params: &Object,
    common: &Arc<Common>,
    session: &Arc<Session>,
    surface: Option<Arc<str>>,
) -> Option<CallContext> {
    let is_legacy = method == "initialize";
    let capabilities = match is_legacy {
        true => params.get_object("capabilities").unwrap_or_default(),
        false => params.get_object(hop::META)?.get_object(hop::CLIENT_CAPABILITIES)?,
    };
    let mut caller = Caller::default();
    (caller.session, caller.retries) = (Some(session.client.clone()), !is_legacy);
    caller.capabilities = Some((&capabilities).into());
    set_surface(&mut caller, surface);
    let legacy = is_legacy.then(|| session.clone());
    let outbox = Outbox::new(
        common.backlog.clone(),
        common.input_wait,
        legacy,
        caller.capabilities.clone(),
        Interest::default(),
    );
    // As after any call that has ended, messages then go to the session.
    outbox.end(false);
    let context = CallContext::new().with_caller(caller).with_channel(outbox);
    context.cancellation().cancel();
    Some(context)
}
