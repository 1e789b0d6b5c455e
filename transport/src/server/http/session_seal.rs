//! A session's id, which has all that another gateway needs in order to go on with the session.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcpweave_auth::Principal;
use mcpweave_registry_core::{Json, Object};
use mcpweave_replicas::{Origin, Replica, Replicas};
use serde_json::json;

/// Proxies limit the size of headers; by default nginx takes 4 KiB for all of a response's.
const MAX_CAPABILITIES_BYTES: usize = 1_500;
const KEY_LENGTH: usize = 22;

/// The fields are the gateway that has opened the session, the Unix time until which the seal alone
/// shows it to be alive, and the client's revision, name and capabilities.
type Fields = (Replica, u64, Option<String>, Option<String>, Option<Json>);

pub(super) struct SessionSeal {
    pub(super) origin: Origin,
    pub(super) valid_until: SystemTime,
    /// The parameters of `initialize`, unless they were too large for the seal.
    pub(super) handshake: Option<Object>,
}

/// Returns the random start of an id, which names the session in tables and in the journal.
pub(super) fn key_of(id: &str) -> &str {
    id.get(..KEY_LENGTH).unwrap_or(id)
}

/// Returns what an id is valid for: one route and one owner.
pub(super) fn binding(path: &str, surface: Option<&str>, principal: &Principal) -> String {
    json!(["session", path, surface, principal.holder.as_deref()]).to_string()
}

impl SessionSeal {
    pub(super) fn create(
        replicas: &Replicas,
        binding: &str,
        handshake: &Object,
        lifetime: Duration,
    ) -> Option<String> {
        let valid_until =
            (SystemTime::now() + lifetime).duration_since(UNIX_EPOCH).ok()?.as_secs() + 1;
        let short =
            |text: Option<std::borrow::Cow<'_, str>>| text.map(|text| format!("{text:.100}"));
        let name =
            short(handshake.get_object("clientInfo").as_ref().and_then(|it| it.get_str("name")));
        let capabilities = Json::from(&handshake.get_object("capabilities").unwrap_or_default());
        let capabilities =
            Some(capabilities).filter(|it| it.text().len() <= MAX_CAPABILITIES_BYTES);
        let fields: Fields = (
            replicas.own().clone(),
            valid_until,
            short(handshake.get_str("protocolVersion")),
            name,
            capabilities,
        );
        replicas.seal(binding, &fields).ok()
    }

    pub(super) fn open(replicas: &Replicas, binding: &str, id: &str) -> Option<Self> {
        let (replica, valid_until, version, name, capabilities): Fields =
            replicas.open_seal(binding, id)?;
        let valid_until = UNIX_EPOCH.checked_add(Duration::from_secs(valid_until))?;
        let handshake = capabilities.map(|capabilities| {
            Object::new()
                .with("capabilities", capabilities)
                .with("protocolVersion", json!(version).into())
                .with("clientInfo", json!({"name": name}).into())
        });
        Some(Self {
            origin: Origin { replica, is_recent: valid_until > SystemTime::now() },
            valid_until,
            handshake,
        })
    }
}
