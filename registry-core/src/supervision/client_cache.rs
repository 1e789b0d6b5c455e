//! The cached catalog of one service for one kind of client, from which a gateway lists the tools
//! of a server that is not running.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{Host, Service, attempt::Attempt};
use crate::{CallContext, Catalog, Json, digest::hex_digest};

const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// How long the other gateways leave a refresh to the one that has claimed it.
const REFRESH_PERIOD: Duration = Duration::from_secs(120);
/// The client capabilities that are offered to servers, and so can change what they list.
const RELAYED_CAPABILITIES: [&str; 4] = ["elicitation", "extensions", "roots", "sampling"];

pub(super) struct ClientCache {
    host: Arc<Host>,
    key: String,
    code_version: Option<String>,
    generation: u64,
}

/// A catalog, with the circumstances in which the server listed it.
#[derive(Serialize, Deserialize)]
pub(super) struct Listing<C = Catalog> {
    pub(super) catalog: C,
    pub(super) time: SystemTime,
    /// Whether the server has been seen to start with other resources than before. They are then
    /// data, such as files or tables, which only the running server knows.
    pub(super) resources_vary: bool,
    code_version: Option<String>,
    generation: u64,
}

/// How far a cached catalog can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Validity {
    Current,
    /// It is over a day old.
    Old,
    /// The service has been changed or restarted since.
    Restarted,
    /// The server's program has changed since.
    Edited,
}

impl ClientCache {
    /// `owner` is the client that the server would be started for, unless the server is shared.
    pub(super) fn new(
        service: &Service,
        attempt: &Attempt<'_>,
        owner: Option<&CallContext>,
        generation: u64,
    ) -> Self {
        let declared = owner.map(|owner| {
            let all = owner.caller().capabilities.as_ref().and_then(Json::to_object);
            RELAYED_CAPABILITIES.map(|name| all.as_ref()?.get(name).cloned())
        });
        let whose =
            serde_json::json!([service.id, declared, service.host.screen.is_some()]).to_string();
        Self {
            host: service.host.clone(),
            key: format!("client-catalog:{}", hex_digest(&[&whose, &attempt.launch()])),
            code_version: attempt.code_version.clone(),
            // A config file's generations start again in each process.
            generation: if service.host.source.is_some() { 0 } else { generation },
        }
    }

    pub(super) async fn recall(&self) -> Option<(Listing, Validity)> {
        let text = self.host.journal.recall(&self.key).await.ok()??;
        let listing: Listing = serde_json::from_str(&text).ok()?;
        let validity = if listing.code_version != self.code_version {
            Validity::Edited
        } else if listing.generation < self.generation {
            Validity::Restarted
        } else if listing.time.elapsed().is_ok_and(|age| age < MAX_AGE) {
            Validity::Current
        } else {
            Validity::Old
        };
        Some((listing, validity))
    }

    pub(super) fn store(&self, catalog: &Catalog, resources_vary: bool) {
        let (code_version, generation) = (self.code_version.clone(), self.generation);
        let listing =
            Listing { catalog, time: SystemTime::now(), resources_vary, code_version, generation };
        self.host
            .recorder
            .memo(self.key.clone(), serde_json::to_string(&listing).unwrap_or_default());
    }

    /// Makes the next session start the server for its catalog.
    pub(super) fn clear(&self) {
        self.host.recorder.memo(self.key.clone(), String::new());
    }

    /// Returns whether this gateway is the one to refresh the catalog.
    pub(super) async fn claim_refresh(&self) -> bool {
        let task = format!("{}:{}", self.key, self.generation);
        self.host.journal.claim(&task, REFRESH_PERIOD).await.unwrap_or(true)
    }
}
