//! Loads a registry's services from a config file, and reloads them when it changes.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use mcpweave_file_watch::FileWatcher;
use serde_json::Value;

use super::{Error, Registry, pool::Pool, record};
use crate::{
    ServiceId,
    config::{Diagnostic, Severity, Source},
    storage::Batch,
};

/// Loads `file`, and watches it for changes unless the pool is transient.
pub(super) async fn follow(pool: &Arc<Pool>, file: &Path) -> Result<(), Error> {
    let watcher = FileWatcher::file(file);
    load(pool, file).await?;
    // A pipe has already been read to its end, so only a regular file is watched.
    if !pool.transient && file.is_file() {
        let reloading = reload_on_change(Arc::downgrade(pool), file.to_owned(), watcher);
        pool.host.tasks.spawn(pool.host.stopping.clone().run_until_cancelled_owned(reloading));
    }
    Ok(())
}

async fn reload_on_change(pool: Weak<Pool>, file: PathBuf, mut watcher: FileWatcher) {
    loop {
        watcher.changed().await;
        let Some(pool) = pool.upgrade() else { return };
        if let Err(error) = load(&pool, &file).await {
            tracing::error!("{error} (the last good version is still served)");
        }
    }
}

/// Loads `file` into the store. Unchanged services keep running. A broken entry affects only its
/// own service, which keeps its previous settings or else reports the error as its status.
async fn load(pool: &Arc<Pool>, file: &Path) -> Result<(), Error> {
    let (reader, source) = (pool.reader(), Source::from(file));
    let reading = tokio::task::spawn_blocking(move || reader.read(&source)).await;
    let mut reading = reading.map_err(|error| Error::Runtime(error.into()))?;
    if reading.is_unreadable() {
        return Err(Error::Config(reading.diagnostics));
    }
    reading.diagnostics.iter().for_each(log);

    let stored = pool.store.snapshot(record::KIND, None).await?.documents;
    let mut stored: HashMap<_, _> = stored.iter().map(|it| (&it.key, record::value(it))).collect();
    let mut batch = Batch::default();
    for service in &reading.services {
        let own = (service.agent.as_ref(), Some(service.entry.to_value()));
        let attachments = service.attached_agents.iter().map(|agent| (Some(agent), None));
        for (agent, entry) in attachments.chain([own]) {
            let key = record::key(&ServiceId::new(agent.cloned(), &service.name));
            if stored.remove(&key).as_ref() != Some(&entry) {
                batch.put(&key, record::body(entry));
            }
        }
    }
    let errors = reading.diagnostics.iter().filter(|found| found.is_error());
    let broken: HashMap<_, _> =
        errors.rev().filter_map(|error| Some((error.service.as_ref()?, error))).collect();
    for key in stored.keys().filter(|key| !broken.contains_key(&key.name)) {
        batch.delete(key);
    }
    let good: HashSet<_> = reading.services.iter().map(|service| &service.name).collect();
    for (name, error) in broken.into_iter().filter(|(name, _)| !good.contains(name)) {
        let key = record::key(&ServiceId::global(name));
        if stored.get(&key).is_none_or(|entry| entry.as_ref().is_some_and(Value::is_string)) {
            batch.put(&key, record::broken(&error.to_string()));
        }
    }
    pool.store.apply(batch).await?;
    pool.converge().await?;
    for extension in &pool.extensions {
        let found = extension.load(&Registry { pool: pool.clone() }, &reading).await?;
        found.iter().for_each(log);
        reading.diagnostics.extend(found);
    }
    *pool.config.write() = Some(Arc::new(reading));
    Ok(())
}

fn log(diagnostic: &Diagnostic) {
    match diagnostic.severity {
        Severity::Error => tracing::error!("{diagnostic}"),
        Severity::Warning => tracing::warn!("{diagnostic}"),
        _ => tracing::info!("{diagnostic}"),
    }
}
