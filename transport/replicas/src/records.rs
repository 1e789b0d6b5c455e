//! Who holds what, as the journal has it: reading those records, following them, and writing them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use bytes::Bytes;
use mcpweave_registry_core::storage::{Journal, SharedRecord, StorageError};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use crate::{Error, Replica, peers::Peers};

pub(crate) const WRITE: &str = "write";
const OTHERS_TO_TRY: usize = 3;

/// How long a request waits for the journal before it goes on with what is known.
const JOURNAL_WAIT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
const TIDYING_INTERVAL: Duration = Duration::from_secs(60);
const PAGE: usize = 500;
/// With this many records in memory, those of ended sessions are left to the journal.
const MAX_KNOWN: usize = 500_000;
const MAX_LIFETIME: Duration = Duration::from_secs(10 * 366 * 24 * 60 * 60);

/// The text of a record is this as JSON, or `null` if what it is about has ended.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Held {
    pub(crate) holder: Replica,
    /// What the next holder needs. `None` if nobody can take over.
    pub(crate) state: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Record {
    pub(crate) version: u64,
    pub(crate) held: Option<Arc<Held>>,
    expires: Instant,
}

impl Record {
    pub(crate) fn new(version: u64, held: Option<Held>, lifetime: Duration) -> Self {
        Self {
            version,
            held: held.map(Arc::new),
            expires: Instant::now() + lifetime.min(MAX_LIFETIME),
        }
    }

    fn to_write(&self, key: &str, version: u64) -> SharedRecord {
        let lifetime = self.expires.saturating_duration_since(Instant::now());
        SharedRecord::new(key.into(), version, serde_json::json!(self.held).to_string(), lifetime)
    }

    fn is_current(&self) -> bool {
        self.expires > Instant::now()
    }
}

type Release = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Records {
    journal: Arc<dyn Journal>,
    own: Replica,
    /// Whether all records are followed, so that those in memory can stand in for the journal.
    is_following: bool,
    last_followed: AtomicU64,
    state: Mutex<State>,
    /// Is told each key that this gateway does not hold, or no longer does.
    pub(crate) on_release: OnceLock<Release>,
    has_unwritten: Notify,
    has_written: Notify,
    is_failing: AtomicBool,
}

struct State {
    known: BTreeMap<Box<str>, Record>,
    /// Their versions only count this process's changes.
    unwritten: HashMap<Box<str>, Record>,
    changes: u64,
    tidied: Instant,
}

impl State {
    fn get(&self, key: &str) -> Option<Record> {
        let known = self.known.get(key).filter(|record| record.is_current());
        match self.unwritten.get(key) {
            Some(own) => Some(Record { version: known.map_or(0, |it| it.version), ..own.clone() }),
            None => known.cloned(),
        }
    }
}

impl Records {
    pub(crate) fn new(journal: Arc<dyn Journal>, own: Replica, is_following: bool) -> Self {
        let state = State {
            known: BTreeMap::new(),
            unwritten: HashMap::new(),
            changes: 0,
            tidied: Instant::now(),
        };
        let (last_followed, on_release, has_unwritten, has_written, is_failing) =
            Default::default();
        Self {
            journal,
            own,
            is_following,
            last_followed,
            state: Mutex::new(state),
            on_release,
            has_unwritten,
            has_written,
            is_failing,
        }
    }

    /// Returns the record as this process last knew it.
    pub(crate) fn known(&self, key: &str) -> Option<Record> {
        self.state.lock().get(key)
    }

    pub(crate) fn holders_under(&self, prefix: &str) -> Vec<Replica> {
        let state = self.state.lock();
        let records = state
            .known
            .range(Box::<str>::from(prefix)..)
            .take_while(|(key, _)| key.starts_with(prefix));
        let current = records.filter(|(_, record)| record.is_current());
        current.filter_map(|(_, record)| Some(record.held.as_ref()?.holder.clone())).collect()
    }

    /// Returns the record as the journal has it now, or during an outage as it was last known.
    pub(crate) async fn read(&self, key: &str) -> Result<Option<Record>, Error> {
        match within_limit(self.fetch(key)).await {
            Ok(found) => Ok(self.known(key).or(found)),
            Err(_) if self.is_following => Ok(self.known(key)),
            Err(error) => Err(error),
        }
    }

    async fn fetch(&self, key: &str) -> Result<Option<Record>, StorageError> {
        let before = self.state.lock().known.get(key).map(|it| it.version);
        let found = self.journal.shared_record(key).await?;
        // The record has expired, or the database has lost its last write in a failover.
        if found.as_ref().map(|it| it.version) < before {
            let known = &mut self.state.lock().known;
            if known.get(key).map(|it| it.version) == before {
                known.remove(key);
            }
        }
        let Some(SharedRecord { version, text, lifetime, .. }) = found else { return Ok(None) };
        let record =
            Record::new(version, serde_json::from_str(&text).unwrap_or_default(), lifetime);
        self.learn(key, record.clone());
        Ok(Some(record))
    }

    fn is_own(&self, record: &Record) -> bool {
        record.held.as_ref().is_some_and(|held| held.holder == self.own)
    }

    fn learn(&self, key: &str, record: Record) {
        let is_own = self.is_own(&record);
        {
            let State { known, unwritten, tidied, .. } = &mut *self.state.lock();
            if known.get(key).is_some_and(|it| it.version >= record.version) {
                return;
            }
            if tidied.elapsed() >= TIDYING_INTERVAL {
                known.retain(|_, record| record.is_current());
                *tidied = Instant::now();
            }
            // An end is written whoever the holder is.
            if !is_own
                && unwritten.get(key).is_some_and(|it| it.held.is_some() || record.held.is_none())
            {
                unwritten.remove(key);
            }
            match record.held.is_some() || self.is_following && known.len() < MAX_KNOWN {
                true => known.insert(key.into(), record),
                false => known.remove(key),
            };
        }
        if let Some(release) = self.on_release.get().filter(|_| !is_own) {
            release(key);
        }
    }

    /// Reads the records that have changed since the last time.
    pub(crate) async fn follow(&self) -> Result<(), StorageError> {
        loop {
            let page = self.journal.shared_records(self.last_followed.load(SeqCst), PAGE).await?;
            let is_last = page.len() < PAGE;
            for SharedRecord { key, version, text, lifetime, .. } in page {
                self.last_followed.store(version, SeqCst);
                if let Ok(held) = serde_json::from_str(&text) {
                    self.learn(&key, Record::new(version, held, lifetime));
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Writes `record` if the key still has its version. During an outage it is queued, and counts
    /// as written unless this process knows better.
    pub(crate) async fn replace(&self, key: &str, record: Record) -> Result<bool, Error> {
        let has_changed = |known: Record| known.held.is_none() || known.version != record.version;
        if self.known(key).is_some_and(has_changed) {
            return Ok(false);
        }
        match within_limit(
            self.journal.write_shared_records(vec![record.to_write(key, record.version)]),
        )
        .await
        {
            Ok(versions) => {
                let Some(&Some(version)) = versions.first() else { return Ok(false) };
                self.learn(key, Record { version, ..record });
            }
            Err(_) if self.is_following => self.queue(key, record),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Queues a record of something that this gateway holds, or of an end.
    pub(crate) fn write_soon(&self, key: &str, record: Record) {
        if record.held.is_none() || self.known(key).is_none_or(|known| self.is_own(&known)) {
            self.queue(key, record);
        }
    }

    fn queue(&self, key: &str, record: Record) {
        let State { unwritten, changes, .. } = &mut *self.state.lock();
        *changes += 1;
        unwritten.insert(key.into(), Record { version: *changes, ..record });
        self.has_unwritten.notify_one();
    }

    /// Waits until the record of `key`, or else every record, is written. In an outage it gives up.
    pub(crate) async fn written(&self, key: Option<&str>) {
        let is_waiting = || {
            let unwritten = &self.state.lock().unwritten;
            key.map_or(!unwritten.is_empty(), |key| unwritten.contains_key(key))
        };
        let waiting = async {
            loop {
                let next_round = self.has_written.notified();
                if !is_waiting() || self.is_failing.load(SeqCst) {
                    return;
                }
                next_round.await;
            }
        };
        let _ = timeout(JOURNAL_WAIT, waiting).await;
    }

    /// Writes the queued records, many at a time. Never returns.
    pub(crate) async fn write_forever(&self, peers: &Peers) {
        loop {
            self.has_unwritten.notified().await;
            while !self.state.lock().unwritten.is_empty() {
                let has_failed = self.write_page(peers).await.is_err();
                self.is_failing.store(has_failed, SeqCst);
                self.has_written.notify_waiters();
                if has_failed {
                    sleep(RETRY_INTERVAL).await;
                    self.state.lock().unwritten.retain(|_, record| record.is_current());
                }
            }
        }
    }

    /// Writes the records of a gateway that is cut off from the database.
    pub(crate) async fn write_for_other(&self, question: &[u8]) -> Option<Bytes> {
        let writes: Vec<(String, u64, String, Duration)> = serde_json::from_slice(question).ok()?;
        let writes = writes
            .into_iter()
            .map(|(key, version, text, lifetime)| SharedRecord::new(key, version, text, lifetime));
        let versions = self.journal.write_shared_records(writes.collect()).await.ok()?;
        serde_json::to_vec(&versions).ok().map(Bytes::from)
    }

    async fn write_page(&self, peers: &Peers) -> Result<(), StorageError> {
        let (page, writes): (Vec<_>, Vec<_>) = {
            let State { known, unwritten, .. } = &*self.state.lock();
            let prepared = unwritten.iter().take(PAGE).map(|(key, record)| {
                let version = known.get(key).map_or(0, |it| it.version);
                ((key.clone(), record.clone()), record.to_write(key, version))
            });
            prepared.unzip()
        };
        let versions = match self.journal.write_shared_records(writes.clone()).await {
            Ok(versions) => versions,
            Err(error) => write_through_other(peers, writes).await.ok_or(error)?,
        };
        for ((key, record), version) in page.into_iter().zip(versions) {
            let Some(version) = version else {
                // It is tried again at the version that is found, unless another gateway holds it now.
                self.fetch(&key).await?;
                continue;
            };
            let change = record.version;
            self.learn(&key, Record { version, ..record });
            let unwritten = &mut self.state.lock().unwritten;
            if unwritten.get(&key).is_some_and(|it| it.version == change) {
                unwritten.remove(&key);
            }
        }
        Ok(())
    }
}

/// What a gateway knows alone would be lost with it, so one that still has the database writes it.
async fn write_through_other(peers: &Peers, writes: Vec<SharedRecord>) -> Option<Vec<Option<u64>>> {
    let fields: Vec<_> =
        writes.into_iter().map(|it| (it.key, it.version, it.text, it.lifetime)).collect();
    let question = Bytes::from(serde_json::to_vec(&fields).ok()?);
    for link in peers
        .ranking(&fields.first()?.0)
        .into_iter()
        .flatten()
        .filter(|it| it.is_connected())
        .take(OTHERS_TO_TRY)
    {
        if let Some(versions) =
            link.ask(WRITE, question.clone()).await.and_then(|it| serde_json::from_slice(&it).ok())
        {
            return Some(versions);
        }
    }
    None
}

async fn within_limit<T>(work: impl Future<Output = Result<T, StorageError>>) -> Result<T, Error> {
    Ok(timeout(JOURNAL_WAIT, work).await.map_err(|_| Error::Slow)??)
}

#[cfg(test)]
mod tests {
    use mcpweave_registry_core::storage::MemoryJournal;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3_600);

    #[tokio::test(start_paused = true)]
    async fn a_write_succeeds_after_the_database_has_lost_the_one_before() {
        let (journal, own) =
            (Arc::new(MemoryJournal::default()), Replica::from(("id".into(), "address".into())));
        let (records, peers) =
            (Records::new(journal.clone(), own.clone(), true), Peers::new(own.clone(), [0; 32]));
        let held = |state: &str| Some(Held { holder: own.clone(), state: Some(state.into()) });
        assert!(records.replace("key", Record::new(0, held("first"), HOUR)).await.unwrap());
        records.learn("key", Record::new(99, held("lost"), HOUR));

        records.write_soon("key", Record::new(0, held("last"), HOUR));
        for _ in 0..2 {
            records.write_page(&peers).await.unwrap();
        }

        assert!(journal.shared_record("key").await.unwrap().unwrap().text.contains("last"));
    }
}
