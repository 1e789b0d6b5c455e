use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use mcpweave_registry_core::{CallContext, CallError, Json, Object};

use super::{FIRST_RELAY_ID, Outbound, Wire};
use crate::wire::{
    hop::{self, Era},
    message,
};

/// Puts requests into the form that one server's revision of MCP asks for.
pub(super) struct Relay {
    pub(super) wire: Arc<dyn Wire>,
    pub(super) era: Era,
    /// What a modern request says about its sender.
    introduction: Object,
    next_id: AtomicU64,
}

impl Relay {
    pub(super) fn new(wire: Arc<dyn Wire>, version: &str) -> Self {
        let introduction = Object::new()
            .with(hop::PROTOCOL_VERSION, Json::string(version))
            .with(hop::CLIENT_INFO, serde_json::json!(hop::identity()).into())
            .with(hop::CLIENT_CAPABILITIES, Json::from(&Object::new()));
        let era = Era::of(version).unwrap_or(Era::Legacy);
        Self { wire, era, introduction, next_id: AtomicU64::new(FIRST_RELAY_ID) }
    }

    pub(super) async fn send(
        &self,
        method: &str,
        target: Option<&str>,
        mut params: Object,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut meta = context.meta().clone();
        if context.wants_progress() {
            meta.set(hop::PROGRESS_TOKEN, id.into());
        }
        if self.era == Era::Modern {
            self.introduction.iter().for_each(|(key, value)| meta.set(key, value.clone()));
            if let Some(capabilities) = relayable_capabilities(context) {
                meta.set(hop::CLIENT_CAPABILITIES, capabilities);
            }
        }
        if !meta.is_empty() {
            params.set(hop::META, Json::from(&meta));
        }
        let message = message::request(&id.into(), method, &params);
        drop(params);
        let mut result =
            self.wire.exchange(Outbound { id, method, target, message }, context).await?;
        hop::strip_result(&mut result);
        Ok(result)
    }
}

/// What a modern server may ask of a modern caller, whose retry brings the answer.
///
/// Never roots: a shared filesystem server would take one client's as its folders for all.
fn relayable_capabilities(context: &CallContext) -> Option<Json> {
    let caller = context.caller();
    let mut capabilities = caller.capabilities.as_ref().filter(|_| caller.retries)?.to_object()?;
    capabilities.retain(|name, _| matches!(name, "elicitation" | "sampling"));
    Some(Json::from(&capabilities))
}
