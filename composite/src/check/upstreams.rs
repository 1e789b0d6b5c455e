//! Each upstream by itself: its settings, its start, its schemas and its lock.

use std::sync::Arc;

use futures_util::future::join_all;
use mcpweave_registry_core::{
    Catalog, ListKind,
    config::{Diagnostic, Entry},
};

use super::{Checker, clients};
use crate::{
    Focus,
    inventory::{Item, Slot},
    lock::{self, Drift, Lock, Record},
};

const LOCK_AGAIN: &str = "if that is meant, run `mcpweave lock`";

impl Checker<'_> {
    /// Learns their catalogs: from `lock` if it is offline, and else from themselves.
    pub(super) async fn upstreams(&mut self, lock: Option<&Lock>) {
        let (inventory, offline) = (self.inventory, self.options.offline);
        let look = async |item: &Item| {
            let examined = item.held.examine(offline).await;
            let live = if offline { None } else { Some(item.live_catalog().await) };
            (examined, live)
        };
        let looks = join_all(inventory.enabled().map(|(_, item)| look(item))).await;
        for ((slot, item), (examined, live)) in inventory.enabled().zip(looks) {
            let is_explained = examined.iter().any(Diagnostic::is_error);
            examined
                .into_iter()
                .for_each(|it| self.places.at_upstream(slot, it, "correct it there"));
            let entry = match &item.entry {
                Ok(entry) => entry,
                // A config's own diagnostics say why.
                Err(_) if self.places.is_of_config() => continue,
                Err(reason) => {
                    self.places.at_upstream(
                        slot,
                        Diagnostic::error(reason),
                        "use `mcpweave update`",
                    );
                    continue;
                }
            };
            let catalog = match (live, lock) {
                (Some(Ok(catalog)), _) => catalog,
                (Some(Err(problem)), _) if !is_explained => {
                    let fix =
                        "correct its entry, or disable it; `mcpweave logs` has what it printed";
                    self.places.at_upstream(slot, problem, fix);
                    continue;
                }
                (None, Some(lock)) => match self.locked_catalog(slot, entry, lock) {
                    Some(catalog) => catalog,
                    None => continue,
                },
                _ => continue,
            };
            let served = item.served(&catalog);
            if let Some(lock) = lock.filter(|_| !offline) {
                let locked = lock.get(slot).map(|record| record.migrated(entry));
                self.compare(slot, locked.as_ref(), Some(&Record::of(entry, &served)));
            }
            for mut finding in catalog.filter_warnings.clone() {
                finding.message = format!("in its tool filter, {}", finding.message);
                self.places.at_upstream(slot, finding, "correct or remove that name");
            }
            for finding in catalog.definition_warnings.clone() {
                self.places.at_upstream(slot, finding, "have its author correct the definition");
            }
            for finding in clients::findings(served.list(ListKind::Tools)) {
                let fix =
                    "have its author change the schema, or leave the tool out with `exclude_tools`";
                self.places.at_upstream(slot, finding, fix);
            }
            self.catalogs.insert(slot.clone(), catalog);
        }
        let is_whole = self.options.locked && self.options.focus == Focus::All;
        for (slot, record) in lock.into_iter().flatten().filter(|_| is_whole) {
            if !inventory.upstreams.contains_key(slot) {
                self.compare(slot, Some(record), None);
            }
        }
    }

    fn locked_catalog(&mut self, slot: &Slot, entry: &Entry, lock: &Lock) -> Option<Arc<Catalog>> {
        let Some(locked) = lock.get(slot).map(|record| record.migrated(entry)) else {
            self.places.at_upstream(slot, Diagnostic::error("it is not in the lock"), LOCK_AGAIN);
            let unseen = Record::of(entry, &Catalog::default());
            self.changes.extend(Drift::between(slot, None, Some(&unseen)));
            return None;
        };
        let mut now = locked.clone();
        now.source = lock::source(entry);
        self.compare(slot, Some(&locked), Some(&now));
        let mut catalog = locked.catalog();
        catalog.list_mut(ListKind::Tools).retain(|tool| entry.tools.allows(tool.key()));
        Some(Arc::new(catalog))
    }

    /// All the differences of one upstream are one finding.
    fn compare(&mut self, slot: &Slot, locked: Option<&Record>, live: Option<&Record>) {
        let drift = Drift::between(slot, locked, live);
        let Some(first) = drift.first() else { return };
        let more = Some(drift.len() - 1).filter(|&more| more > 0);
        let more = more.map_or(String::new(), |more| format!(", and {more} more"));
        let problem =
            Diagnostic::error(format!("it differs from the lock: {}{more}", first.headline()));
        self.places.at_upstream(slot, problem, LOCK_AGAIN);
        self.changes.extend(drift);
    }
}
