use std::collections::{HashMap, HashSet};

use mcpweave_registry_core::ListKind;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// The lists that have to be fetched again.
#[derive(Default)]
pub(super) struct StaleLists {
    kinds: Mutex<HashSet<ListKind>>,
    /// For the lists whose changes the server does not announce, how long it said that they hold.
    expiries: Mutex<HashMap<ListKind, Instant>>,
    wake: Notify,
}

impl StaleLists {
    pub(super) fn mark(&self, kinds: impl IntoIterator<Item = ListKind>) {
        self.kinds.lock().extend(kinds);
        self.wake.notify_one();
    }

    pub(super) fn mark_all(&self) {
        self.mark(ListKind::ALL.iter().copied());
    }

    pub(super) fn expire_at(&self, kind: ListKind, expiry: Instant) {
        self.expiries.lock().insert(kind, expiry);
    }

    pub(super) fn mark_expired(&self) {
        let mut expiries = self.expiries.lock();
        for (kind, _) in expiries.extract_if(|_, expiry| *expiry <= Instant::now()) {
            self.mark([kind]);
        }
    }

    pub(super) async fn take(&self) -> HashSet<ListKind> {
        loop {
            let kinds = std::mem::take(&mut *self.kinds.lock());
            if !kinds.is_empty() {
                return kinds;
            }
            self.wake.notified().await;
        }
    }
}
