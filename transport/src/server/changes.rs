//! Watches a provider's catalog for changes to its lists.

use std::sync::Arc;

use mcpweave_registry_core::{Catalog, ListKind, Provider};
use tokio::sync::watch;

use crate::protocol::methods::{LISTS, List};

/// Tracks the changes to a provider's lists since this was created.
pub(super) struct Changes {
    catalog: watch::Receiver<Arc<Catalog>>,
    last_seen: Arc<Catalog>,
}

impl Changes {
    pub(super) fn from_now(provider: &dyn Provider) -> Self {
        let catalog = provider.catalog();
        let last_seen = catalog.borrow().clone();
        Self { catalog, last_seen }
    }

    /// Waits for the next change, and returns the lists that changed. Cancel safe.
    pub(super) async fn next(&mut self) -> Vec<&'static List> {
        loop {
            let now = self.catalog.borrow_and_update().clone();
            let before = std::mem::replace(&mut self.last_seen, now.clone());
            let differs = |list: &&List| {
                !Arc::ptr_eq(&before, &now)
                    && (before.list(list.kind) != now.list(list.kind)
                        || list.kind == ListKind::Tools && before.view_tools != now.view_tools)
            };
            let mut changed: Vec<_> = LISTS.iter().filter(differs).collect();
            // Resources and their templates share a notification.
            changed.dedup_by_key(|list| list.changed);
            if !changed.is_empty() {
                return changed;
            }
            if self.catalog.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}
