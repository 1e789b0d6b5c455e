//! Copies everything that is stored to one portable file, and back.

mod format;
mod home;

use std::{
    collections::HashSet,
    io::{self, Write},
    time::{SystemTime, UNIX_EPOCH},
};

use mcpweave_audit as audit;
use mcpweave_registry_core::approvals;
use mcpweave_registry_core::storage::{
    Batch, Cursor, EventBatch, Journal, Key, LogLine, LogQuery, RunQuery, RunRecord, StorageError,
};
use mcpweave_secrets::MasterKey;
use serde::Serialize;
use sha2::{Digest, Sha256};

use self::{
    format::{Line, Writer},
    home::Move,
};
use crate::Weave;

/// How many log lines, or batches of call records, are read or written at a time.
const PAGE: usize = 1_000;
const ALL_RUNS: usize = u32::MAX as usize;

/// What a backup holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Contents {
    /// The number of services, in all scopes.
    pub services: usize,
    /// The number of composites.
    pub composites: usize,
    /// The number of workflow versions.
    pub workflows: usize,
    /// The number of workflow runs.
    pub runs: usize,
    /// After a restore, the names of the things whose paths were moved to the new home folder.
    pub moved: Vec<String>,
    /// The tokens and grants that a restore has brought back, although they had been revoked or changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revived: Vec<String>,
}

/// Why a backup or a restore failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    /// The file does not begin as a backup does.
    #[error("it is not a backup of mcpweave")]
    NotBackup,
    /// The file's format is of a later release.
    #[error("it was written by a later mcpweave; upgrade this one")]
    TooNew,
    /// The file's content does not match its checksum.
    #[error("it has been changed or damaged since it was written")]
    Changed,
    /// The file's end is missing.
    #[error("it is not whole; copy it again")]
    Incomplete,
    /// The file is encrypted, and there is no key.
    #[error("it is encrypted; set MCPWEAVE_KEY to the key that it was made with")]
    NoKey,
    /// The file is encrypted with another key.
    #[error("it is encrypted with another key")]
    WrongKey,
    /// The store has content that a restore would delete.
    #[error("the registry is not empty")]
    NotEmpty,
    /// The file could not be written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The store or the journal failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Contents {
    /// Returns whether `start`, the first bytes of a file, is how a backup begins.
    pub fn is_backup(start: &[u8]) -> bool {
        start.starts_with(br#"{"mcpweave_backup":"#)
    }

    fn count(&mut self, line: &Line) {
        match line {
            Line::Document { kind, body, .. }
                if kind == "service" && body.starts_with(r#"{"entry""#) =>
            {
                self.services += 1
            }
            Line::Document { kind, .. } if kind == "composite" => self.composites += 1,
            Line::Document { kind, .. } if kind == "workflow" => self.workflows += 1,
            Line::Run { .. } => self.runs += 1,
            _ => {}
        }
    }
}

impl Weave {
    /// Writes all settings, locks, tokens, grants, secrets, logins, runs, call records, logs and the
    /// audit to `file`. It is encrypted if the store has a [key](Self::key). Gateways may go on running.
    pub async fn backup(&self, file: impl Write) -> Result<Contents, BackupError> {
        let (journal, mut contents) = (self.registry.journal(), Contents::default());
        let mut file = Writer::start(file, home::spellings(), self.key().as_ref())?;
        let mut write = |line: Line| {
            contents.count(&line);
            file.write(&line)
        };
        let mut documents = self.storage.store.changes_since(0).await?.written;
        documents.retain(|it| ![approvals::KIND, Key::GATEWAY_SECRET].contains(&&*it.key.kind));
        documents.extend(self.storage.store.snapshot(audit::KIND, None).await?.documents);
        for document in documents {
            let Key { kind, owner, name } = document.key;
            write(Line::Document { kind, owner, name, body: document.body })?;
        }
        journal.retention().await?.max_bytes.map(Line::Retention).map_or(Ok(()), &mut write)?;
        for RunRecord { id, workflow, summary, .. } in
            journal.runs(&RunQuery::last(ALL_RUNS)).await?.into_iter().rev()
        {
            write(Line::Run { state: journal.paused_state(&id).await?, id, workflow, summary })?;
        }
        // A page that is not full is the last, even if a busy gateway has written more since.
        let mut after = Some(0);
        while let Some(position) = after {
            let page = journal.calls(Cursor::After(position), PAGE).await?;
            after = page.get(PAGE - 1).map(|(number, _)| *number);
            page.into_iter().try_for_each(|(_, batch)| write(Line::Calls(batch)))?;
        }
        let mut after = Some(0);
        while let Some(position) = after {
            let page = journal.events(UNIX_EPOCH..=SystemTime::now(), position, PAGE).await?;
            after = page.get(PAGE - 1).map(|(number, _)| *number);
            for (_, EventBatch { period, text, .. }) in page {
                write(Line::Events { first: *period.start(), last: *period.end(), text })?;
            }
        }
        let mut query = LogQuery::last(PAGE);
        query.after = Some(0);
        while query.after.is_some() {
            let page = journal.logs(&query).await?;
            query.after = page.get(PAGE - 1).map(|line| line.sequence);
            page.into_iter().try_for_each(|LogLine { time, service, text, .. }| {
                write(Line::Log { time, service, text })
            })?;
        }
        file.finish()?;
        Ok(contents)
    }

    /// Stores what the backup `file` holds. Paths under the old home folder move to this user's.
    ///
    /// The store must be empty, unless `replace` is set: then whatever the backup lacks is deleted.
    /// Existing blocks, runs, call records, logs and events of the audit are always kept.
    pub async fn restore(&self, file: &[u8], replace: bool) -> Result<Contents, BackupError> {
        self.restore_with_key(file, replace, self.key().as_ref()).await
    }

    /// Like [`restore`](Self::restore), for a backup that is encrypted with another key than the store.
    pub async fn restore_with_key(
        &self,
        file: &[u8],
        replace: bool,
        key: Option<&MasterKey>,
    ) -> Result<Contents, BackupError> {
        let (header, lines) = format::read(file, key)?;
        let (change, mut contents) =
            (Move::new(&header.homes, &home::spellings()), Contents::default());
        let (mut stored, mut batch) =
            (self.storage.store.changes_since(0).await?, Batch::default());
        stored.written.retain(|it| it.key.kind != Key::GATEWAY_SECRET);
        if !replace && !stored.written.is_empty() {
            return Err(BackupError::NotEmpty);
        }
        batch.expected_revision = Some(stored.revision);
        // An old backup must not let a blocked user in, or shorten the audit. The mark that a token has
        // once been made keeps a running gateway from opening to anyone.
        let retention = self.audit().retention().await?;
        let is_kept =
            |key: &Key| key.kind == "block" || key.kind == "token" && !key.owner.is_empty();
        let deleted = stored
            .written
            .iter()
            .filter(|it| !is_kept(&it.key) && it.key != audit::retention_key());
        deleted.for_each(|document| _ = batch.delete(&document.key));
        batch.writes.extend(audit::change("registry", "restored").writes);
        let present: HashSet<_> = stored.written.iter().map(|it| (&it.key, &it.body)).collect();
        for line in &lines {
            contents.count(line);
            let Line::Document { kind, owner, name, body } = line else { continue };
            let key = Key::new(kind, owner, name);
            if key == audit::retention_key()
                && !present.is_empty()
                && audit::retention_in(body) < retention
            {
                continue;
            }
            let gives_access = matches!(kind.as_str(), "token" | "grant") && owner.is_empty();
            if gives_access && !present.is_empty() && !present.contains(&(&key, body)) {
                contents.revived.push(format!("{kind} {name}"));
            }
            if kind == audit::KIND {
                batch.put(&key, body);
                continue;
            }
            let (new_owner, new_body) = match kind.as_str() {
                // A secret that happens to have the old path in it must stay as it is.
                "secret" if body.starts_with(r#"{"value""#) => (owner.clone(), body.clone()),
                "credentials" => (change.in_json(owner), body.clone()),
                _ => (change.in_text(owner), change.in_json(body)),
            };
            if kind != "credentials" && (new_owner != *owner || new_body != *body) {
                contents.moved.push(match kind.as_str() {
                    "service" => name.clone(),
                    "workflow" => format!("workflow {owner}"),
                    _ => format!("{kind} {name}").trim_end().to_owned(),
                });
            }
            batch.put(&Key::new(kind, new_owner, name), new_body);
        }
        contents.moved.sort();
        contents.moved.dedup();
        self.storage.store.apply(batch).await?;
        restore_history(&**self.registry.journal(), lines, &change).await?;
        Ok(contents)
    }
}

async fn restore_history(
    journal: &dyn Journal,
    lines: Vec<Line>,
    change: &Move,
) -> Result<(), StorageError> {
    // Putting an old state over a run would let it be resumed twice.
    let known: HashSet<_> =
        journal.runs(&RunQuery::last(ALL_RUNS)).await?.into_iter().map(|it| it.id).collect();
    // A journal that has records may be the one that the backup was made of.
    let has_calls = !journal.calls(Cursor::After(0), 1).await?.is_empty();

    let has_logs = !journal.logs(&LogQuery::last(1)).await?.is_empty();
    let (mut runs, mut calls, mut logs, mut events) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for line in lines {
        match line {
            Line::Retention(max_bytes) => journal.set_retention(max_bytes).await?,
            Line::Run { id, workflow, summary, state } if !known.contains(&id) => {
                let mut run = RunRecord::new(id, workflow, summary);
                run.state = state;
                runs.push(run);
            }
            Line::Events { first, last, text } => events.push(EventBatch::new(first..=last, text)),
            Line::Calls(batch) if !has_calls => calls.push(change.in_json(&batch)),
            Line::Log { time, mut service, text } if !has_logs => {
                service.project = service.project.map(|it| change.in_text(&it));
                logs.push(LogLine::new(time, service, text));
            }
            _ => {}
        }
    }
    journal.save_runs(runs).await?;
    for page in calls.chunks(PAGE) {
        journal.append_calls(page.to_vec()).await?;
    }
    for page in without_known(journal, events).await?.chunks(PAGE) {
        journal.append_events(page.to_vec()).await?;
    }
    for page in logs.chunks(PAGE) {
        journal.append_logs(page.to_vec()).await?;
    }
    Ok(())
}

/// Returns the `batches` that `journal` does not have.
async fn without_known(
    journal: &dyn Journal,
    mut batches: Vec<EventBatch>,
) -> Result<Vec<EventBatch>, StorageError> {
    let digest = |batch: &EventBatch| {
        Sha256::new()
            .chain_update(format!("{:?}", batch.period))
            .chain_update(&batch.text)
            .finalize()
    };
    let Some(end) = batches.iter().map(|batch| *batch.period.end()).max() else {
        return Ok(batches);
    };
    let (mut known, mut after) = (HashSet::new(), Some(0));
    while let Some(position) = after {
        let page = journal.events(UNIX_EPOCH..=end, position, PAGE).await?;
        after = page.get(PAGE - 1).map(|(number, _)| *number);
        known.extend(page.iter().map(|(_, batch)| digest(batch)));
    }
    batches.retain(|batch| !known.contains(&digest(batch)));
    Ok(batches)
}
