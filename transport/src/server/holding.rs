//! What a gateway records about a session or a caller that it holds, so that another can take over.

use std::{
    collections::BTreeSet,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use mcpweave_registry_core::StateRecord;
use mcpweave_replicas::{Link, Replicas, Vacancy};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// A session with more than this, which takes hundreds of subscriptions, ends with its gateway.
const MAX_SAVED_BYTES: usize = 64 * 1024;

pub(super) struct Holding {
    key: Box<str>,
    replicas: Arc<Replicas>,
    /// How long a record lasts after it has been written.
    lifetime: Duration,
    state: Mutex<State>,
}

struct State {
    saved: Saved,
    /// Until when another gateway would take over.
    valid_until: SystemTime,
    /// The services whose state was lost with an earlier holder, which the client does not know yet.
    unreported: BTreeSet<String>,
    /// The other gateways that may have a call or a question of this client.
    others: Vec<Arc<Link>>,
}

/// What a client has set up since its handshake.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Saved {
    pub(super) log_level: Option<Box<str>>,
    pub(super) subscriptions: BTreeSet<String>,
    pub(super) has_read_view: bool,
    /// The per-client services that keep state for it.
    stateful: BTreeSet<String>,
}

impl fmt::Debug for Holding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Holding")
    }
}

impl Holding {
    /// Begins to hold something that is new, or that has been taken over through `vacancy`. Its seal
    /// or its record lasts for `lifetime` from now.
    pub(super) fn new(
        key: &str,
        replicas: Arc<Replicas>,
        lifetime: Duration,
        vacancy: Option<Vacancy>,
    ) -> Arc<Self> {
        let saved: Saved = vacancy
            .as_ref()
            .and_then(|it| serde_json::from_str(&it.state).ok())
            .unwrap_or_default();
        let state = State {
            valid_until: SystemTime::now() + lifetime,
            unreported: saved.stateful.clone(),
            others: vacancy.and_then(|it| it.former).into_iter().collect(),
            saved,
        };
        Arc::new(Self { key: key.into(), replicas, lifetime, state: Mutex::new(state) })
    }

    pub(super) fn saved(&self) -> Saved {
        self.state.lock().saved.clone()
    }

    /// Applies `edit`, and waits until the journal has the result, if that is new.
    pub(super) async fn change(&self, edit: impl FnOnce(&mut Saved)) {
        if self.change_soon(edit) {
            self.replicas.written(&self.key).await;
        }
    }

    /// Like [`change`](Self::change), without the wait. Returns whether anything has changed.
    pub(super) fn change_soon(&self, edit: impl FnOnce(&mut Saved)) -> bool {
        let mut state = self.state.lock();
        let before = state.saved.clone();
        edit(&mut state.saved);
        let has_changed = state.saved != before;
        if has_changed {
            self.save(&mut state);
        }
        has_changed
    }

    /// Makes the record last until `time` at least.
    pub(super) fn keep_until(&self, time: SystemTime) {
        let mut state = self.state.lock();
        if state.valid_until < time {
            self.save(&mut state);
        }
    }

    pub(super) fn has_expired(&self) -> bool {
        self.state.lock().valid_until <= SystemTime::now()
    }

    fn save(&self, state: &mut State) {
        let text =
            serde_json::to_string(&state.saved).ok().filter(|it| it.len() <= MAX_SAVED_BYTES);
        state.valid_until = SystemTime::now() + self.lifetime;
        self.replicas.save(&self.key, text, self.lifetime);
    }

    pub(super) fn others(&self) -> Vec<Arc<Link>> {
        self.state.lock().others.clone()
    }

    pub(super) fn add_other(&self, link: &Arc<Link>) {
        let others = &mut self.state.lock().others;
        if others.iter().all(|known| known.replica() != link.replica()) {
            others.push(link.clone());
        }
    }
}

#[async_trait]
impl StateRecord for Holding {
    async fn note_state(&self, service: &str) -> bool {
        let (is_lost, is_noted) = {
            let mut state = self.state.lock();
            (state.unreported.remove(service), state.saved.stateful.contains(service))
        };
        match (is_lost, is_noted) {
            (true, _) => _ = self.change_soon(|saved| _ = saved.stateful.remove(service)),
            (false, false) => self.change(|saved| _ = saved.stateful.insert(service.into())).await,
            (false, true) => {}
        }
        !is_lost
    }
}
