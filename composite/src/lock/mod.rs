//! The lock: a reviewed snapshot of each upstream's source, instructions and tools.

mod canonical;
mod drift;
mod format;
mod location;
mod pins;
mod record;

use std::{collections::BTreeMap, path::PathBuf};

use futures_util::future::join_all;
use mcpweave_registry_core::config::Diagnostic;
use serde::Serialize;

pub use self::{
    drift::{Change, Drift, Part},
    pins::Pins,
};
pub(crate) use self::{
    location::LockLocation,
    record::{Record, source},
};
use crate::{
    Composites, Error, Focus,
    store::targets::{CheckTargets, ResolvedUpstream, UpstreamId},
};

pub(crate) type Lock = BTreeMap<UpstreamId, Record>;

/// The result of [`Composites::lock`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Locked {
    /// The path of the lock file, or `None` if the lock is in the store.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// The number of upstreams now in the lock.
    pub upstreams: usize,
    /// The number of tools now in the lock.
    pub tools: usize,
    /// The differences from the previous lock, or `None` if there was no readable one.
    pub changes: Option<Vec<Drift>>,
}

impl Composites {
    /// Starts the upstreams in `focus`, and records what they list in `mcpweave.lock` beside the
    /// registry's config file, or else in its store. The rest of the lock stays as it is.
    ///
    /// If any of them does not start, nothing is written.
    pub async fn lock(&self, focus: &Focus) -> Result<Locked, Error> {
        self.lock_if(focus, |_| true).await
    }

    /// Returns what [`lock`](Self::lock) would change, with every tool as new if there is no lock yet.
    /// This starts the upstreams, and writes nothing.
    pub async fn review_lock(&self, focus: &Focus) -> Result<Vec<Drift>, Error> {
        let mut found = Vec::new();
        self.lock_if(focus, |changes| {
            found = changes.to_vec();
            false
        })
        .await?;
        Ok(found)
    }

    /// Like [`lock`](Self::lock), but `accepts` first sees the changes, as
    /// [`review_lock`](Self::review_lock) gives them. Nothing is written unless it returns `true`.
    pub async fn lock_if(
        &self,
        focus: &Focus,
        accepts: impl FnOnce(&[Drift]) -> bool,
    ) -> Result<Locked, Error> {
        let registry = &self.state.registry;
        let (location, targets) =
            (LockLocation::of(registry)?, CheckTargets::collect(registry, focus).await?);
        let live = self.live_records(&targets, focus).await?;

        // Read the lock late: startup is slow, and another process may write it meanwhile.
        let text = location.text().await?;
        let old = match text.as_deref().map(|text| (format::read(text), format::is_newer(text))) {
            Some((Err(problem), is_newer)) if is_newer || *focus != Focus::All => {
                return Err(location.place(problem).into());
            }
            read => read.and_then(|(lock, _)| lock.ok()),
        };
        let mut lock = old.clone().unwrap_or_default();
        lock.retain(|upstream_id, record| {
            *focus != Focus::All
                || targets.upstreams.contains_key(upstream_id)
                || upstream_id.is_of_other_project(registry)
                || location.is_from_other_config(record)
        });
        for (upstream_id, mut record) in live {
            let shared = lock.get(&upstream_id).filter(|it| location.is_from_other_config(it));
            record.config = shared.map_or_else(|| location.config(), |it| it.config.clone());
            lock.insert(upstream_id, record);
        }
        let (had_lock, is_changed) = (old.is_some(), old.as_ref() != Some(&lock));
        let mut old = old.unwrap_or_default();
        for (upstream_id, record) in
            old.iter_mut().filter(|(upstream_id, it)| lock.get(upstream_id) != Some(it))
        {
            if let Some(Ok(entry)) = targets.upstreams.get(upstream_id).map(|item| &item.entry) {
                *record = record.migrated(entry);
            }
        }
        let gone = old.keys().filter(|upstream_id| !lock.contains_key(upstream_id));
        let drift =
            |upstream_id| Drift::between(upstream_id, old.get(upstream_id), lock.get(upstream_id));
        let changes: Vec<_> = lock.keys().chain(gone).flat_map(drift).collect();
        if accepts(&changes) && is_changed {
            location.save(format::write(&lock)?).await?;
        }
        let changes = had_lock.then_some(changes);
        let tools = lock.values().map(|record| record.tools.len()).sum();
        Ok(Locked { file: location.file().map(Into::into), upstreams: lock.len(), tools, changes })
    }

    async fn live_records(&self, targets: &CheckTargets, focus: &Focus) -> Result<Lock, Error> {
        let record = async |upstream_id: &UpstreamId, item: &ResolvedUpstream| {
            let record = async {
                let entry = item.entry.as_ref().map_err(Diagnostic::error)?;
                Ok((
                    upstream_id.clone(),
                    Record::of(entry, &item.served(&*item.live_catalog().await?)),
                ))
            };
            record.await.map_err(|problem: Diagnostic| problem.for_service(upstream_id.to_string()))
        };
        let (mut lock, mut problems) = (Lock::new(), Vec::new());
        for outcome in
            join_all(targets.enabled().map(|(upstream_id, item)| record(upstream_id, item))).await
        {
            match outcome {
                Ok(record) => lock.extend([record]),
                Err(problem) => problems.push(problem),
            }
        }
        if matches!(focus, Focus::Services(_)) {
            let off = Diagnostic::error("it is disabled").with_fix("enable it");
            problems.extend(targets.disabled().map(|it| off.clone().for_service(it.to_string())));
        }
        // Fail on unreadable config entries, which would otherwise be dropped from the lock.
        let config = self.state.registry.config().filter(|_| *focus == Focus::All);
        let errors = config.iter().flat_map(|it| &it.diagnostics).filter(|it| it.is_error());
        problems.extend(errors.filter(|error| error.service.is_none()).cloned());
        if config.is_none() {
            problems
                .extend(targets.unreadable.iter().map(|(_, it)| Diagnostic::error(it.to_string())));
        }
        if problems.is_empty() {
            return Ok(lock);
        }
        let fix = "fix or disable what failed, or lock only a `--composite`, or the services that you name";
        problems.push(Diagnostic::error("nothing was locked").with_fix(fix));
        Err(Error::Invalid(problems))
    }
}
