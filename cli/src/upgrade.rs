//! Migrates the services that an earlier release stored.

use std::{collections::HashMap, path::Path, time::SystemTime};

use mcpweave_registry_core::{
    ServiceId,
    config::{Diagnostic, Pinning, Reader, clients::Machine},
    storage::{Batch, Document, Journal, LogLine, StorageError, Store},
};
use serde_json::Value;

/// How the body of a service ends if it needs no migration.
const CURRENT_FORMAT: &str = r#","format":2}"#;
/// The journal's memo of the store revision up to which no service needs it.
const CHECKED_REVISION: &str = "migrated-up-to";
/// Reading fewer services than this costs less than writing that memo.
const MANY_SERVICES: usize = 200;

/// Lets each server that works on the open project run in the session's folder, if the first format
/// had tied it to the home folder or to a client's settings folder. Returns a note for each.
pub(crate) async fn follow_sessions(
    store: &dyn Store,
    journal: &dyn Journal,
) -> Result<Vec<Diagnostic>, StorageError> {
    let documents = candidates(store, journal).await?;
    let Some(machine) = documents.first().and_then(|_| Machine::current().ok()) else {
        return Ok(Vec::new());
    };
    let mut known = HashMap::new();
    let mut is_settings_folder = |folder: &str| {
        *known
            .entry(folder.to_owned())
            .or_insert_with(|| machine.is_settings_folder(Path::new(folder)))
    };
    let (mut batch, mut lines) = (Batch::default(), Vec::new());
    for document in &documents {
        let Some((body, folder)) = migrated(document, &mut is_settings_folder) else { continue };
        batch.expect(&document.key, Some(document)).put(&document.key, body);
        let service = match document.key.owner.strip_prefix("agent:") {
            Some(agent) => ServiceId::of_agent(agent, &document.key.name),
            None => ServiceId::global(&document.key.name),
        };
        let text = format!(
            "it works on the open project, so it now runs in the session's folder, and in {folder} only under `serve --http`"
        );
        lines.push(LogLine::new(SystemTime::now(), service, text));
    }
    if lines.is_empty() {
        return Ok(Vec::new());
    }
    match store.apply(batch).await {
        // Another process has just done the same.
        Err(StorageError::Conflict) => return Ok(Vec::new()),
        applied => applied?,
    };
    let note = |line: &LogLine| {
        let fix = format!(
            r#"to keep it there, run `mcpweave patch {} '{{"follow_session": false}}'`"#,
            line.service.name
        );
        Diagnostic::note(&line.text).for_service(line.service.to_string()).with_fix(fix)
    };
    let notes = lines.iter().map(note).collect();
    // The first process may be a gateway, whose output nobody reads. The log is only a second copy.
    let _ = journal.append_logs(lines).await;
    Ok(notes)
}

/// Returns the document's new body and its old folder, if it has to change.
fn migrated(
    document: &Document,
    mut is_settings_folder: impl FnMut(&str) -> bool,
) -> Option<(String, String)> {
    let mut body: Value = serde_json::from_str(&document.body).ok()?;
    let folder = body["entry"]["base_dir"].as_str().filter(|it| is_settings_folder(it))?.to_owned();
    let mut reading =
        Reader::default().pinning(Pinning::Never).read_entry(&document.key.name, &body["entry"]);
    let mut entry = reading.services.pop()?.entry;
    if body.get("format").is_some() || !entry.works_on_open_project() {
        return None;
    }
    entry.follows_session = true;
    (body["entry"], body["format"]) = (entry.to_value(), 2.into());
    Some((body.to_string(), folder))
}

/// Returns the services that may need migrating. Every command does this, so it must not grow with
/// the size of the registry.
async fn candidates(
    store: &dyn Store,
    journal: &dyn Journal,
) -> Result<Vec<Document>, StorageError> {
    let checked =
        journal.recall(CHECKED_REVISION).await.ok().flatten().and_then(|it| it.parse().ok());
    let changes = match checked {
        Some(checked) => {
            Some(store.changes_since(checked).await?).filter(|it| it.revision >= checked)
        }
        None => None,
    };
    let (revision, mut documents) = match changes {
        Some(changes) => (changes.revision, changes.written),
        None => store.snapshot("service", None).await.map(|it| (it.revision, it.documents))?,
    };
    let were_many = documents.len() >= MANY_SERVICES;
    documents.retain(|it| {
        it.key.kind == "service"
            && !it.body.ends_with(CURRENT_FORMAT)
            && it.body.contains(r#""base_dir""#)
    });
    if were_many && documents.is_empty() {
        let _ = journal.remember(vec![(CHECKED_REVISION.into(), revision.to_string())]).await;
    }
    Ok(documents)
}
