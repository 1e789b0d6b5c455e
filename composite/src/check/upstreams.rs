//! Checks each upstream on its own: its settings, startup, schemas and lock record.

use std::sync::Arc;

use futures_util::future::join_all;
use mcpweave_registry_core::{
    Catalog, ListKind,
    config::{Diagnostic, Entry},
};

use super::{Checker, clients};
use crate::{
    Focus,
    lock::{self, Drift, Lock, Record},
    store::targets::{ResolvedUpstream, UpstreamId},
};

const LOCK_AGAIN: &str = "if that is meant, run `mcpweave lock`";

impl Checker<'_> {
    /// Checks the upstreams and collects their catalogs, from `lock` if the check is offline.
    pub(super) async fn upstreams(&mut self, lock: Option<&Lock>) {
        let (targets, offline) = (self.targets, self.options.offline);
        let inspect = async |item: &ResolvedUpstream| {
            let examined = item.handle.examine(offline).await;
            let live = if offline { None } else { Some(item.live_catalog().await) };
            (examined, live)
        };
        let inspections = join_all(targets.enabled().map(|(_, item)| inspect(item))).await;
        for ((upstream_id, item), (examined, live)) in targets.enabled().zip(inspections) {
            let is_explained = examined.iter().any(Diagnostic::is_error);
            examined
                .into_iter()
                .for_each(|it| self.places.at_upstream(upstream_id, it, "correct it there"));
            let entry = match &item.entry {
                Ok(entry) => entry,
                // The config file's own diagnostics already report this.
                Err(_) if self.places.has_config_file() => continue,
                Err(reason) => {
                    self.places.at_upstream(
                        upstream_id,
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
                    self.places.at_upstream(upstream_id, problem, fix);
                    continue;
                }
                (None, Some(lock)) => match self.locked_catalog(upstream_id, entry, lock) {
                    Some(catalog) => catalog,
                    None => continue,
                },
                _ => continue,
            };
            let served = item.served(&catalog);
            if !offline && let Some(lock) = lock {
                let locked = lock.get(upstream_id).map(|record| record.migrated(entry));
                self.compare(upstream_id, locked.as_ref(), Some(&Record::of(entry, &served)));
            }
            for mut finding in catalog.filter_warnings.clone() {
                finding.message = format!("in its tool filter, {}", finding.message);
                self.places.at_upstream(upstream_id, finding, "correct or remove that name");
            }
            for finding in catalog.definition_warnings.clone() {
                self.places.at_upstream(
                    upstream_id,
                    finding,
                    "have its author correct the definition",
                );
            }
            for finding in clients::findings(served.list(ListKind::Tools)) {
                let fix =
                    "have its author change the schema, or leave the tool out with `exclude_tools`";
                self.places.at_upstream(upstream_id, finding, fix);
            }
            self.catalogs.insert(upstream_id.clone(), catalog);
        }
        let is_whole = self.options.locked && self.options.focus == Focus::All;
        for (upstream_id, record) in lock.into_iter().flatten().filter(|_| is_whole) {
            if !targets.upstreams.contains_key(upstream_id) {
                self.compare(upstream_id, Some(record), None);
            }
        }
    }

    fn locked_catalog(
        &mut self,
        upstream_id: &UpstreamId,
        entry: &Entry,
        lock: &Lock,
    ) -> Option<Arc<Catalog>> {
        let Some(locked) = lock.get(upstream_id).map(|record| record.migrated(entry)) else {
            self.places.at_upstream(
                upstream_id,
                Diagnostic::error("it is not in the lock"),
                LOCK_AGAIN,
            );
            let unseen = Record::of(entry, &Catalog::default());
            self.changes.extend(Drift::between(upstream_id, None, Some(&unseen)));
            return None;
        };
        let mut now = locked.clone();
        now.source = lock::source(entry);
        self.compare(upstream_id, Some(&locked), Some(&now));
        let mut catalog = locked.catalog();
        catalog.list_mut(ListKind::Tools).retain(|tool| entry.tools.allows(tool.key()));
        Some(Arc::new(catalog))
    }

    /// Reports all of an upstream's differences from the lock as one finding.
    fn compare(
        &mut self,
        upstream_id: &UpstreamId,
        locked: Option<&Record>,
        live: Option<&Record>,
    ) {
        let drift = Drift::between(upstream_id, locked, live);
        let Some(first) = drift.first() else { return };
        let more = Some(drift.len() - 1).filter(|&more| more > 0);
        let more = more.map_or(String::new(), |more| format!(", and {more} more"));
        let problem =
            Diagnostic::error(format!("it differs from the lock: {}{more}", first.headline()));
        self.places.at_upstream(upstream_id, problem, LOCK_AGAIN);
        self.changes.extend(drift);
    }
}
