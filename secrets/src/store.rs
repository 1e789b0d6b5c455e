//! A store whose documents are encrypted. Stored registries depend on this format.
//!
//! A random data key encrypts the documents, and one [`KeyRecord`] holds that key under the master
//! key. Changing the master key therefore rewrites one document, and running gateways go on.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use mcpweave_registry_core::storage::{
    Batch, Changes, Document, Key, Snapshot, StorageError, Store,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;

use crate::{Cipher, KeyError, MasterKey, cipher::random};

const RECORD_KIND: &str = "encryption";
const DATA_KEY: &str = "data key";
/// These hold no credential. A gateway that lacks the key must still learn of a revocation.
const PLAIN_KINDS: [&str; 7] =
    [RECORD_KIND, "audit", "block", "grant", "login", "setting", "token"];

#[derive(Serialize, Deserialize)]
struct KeyRecord {
    /// The data key, encrypted with the master key.
    data_key: String,
    /// The file that holds the master key, for processes that are given none.
    file: Option<PathBuf>,
    /// Whether what was stored in the clear, or under an earlier master key, is known to be erased.
    is_erased: bool,
}

struct Keys {
    master: MasterKey,
    data_key: String,
    cipher: Cipher,
}

/// Returns further writes to store together with a new key, such as an event for the audit. Its
/// argument says whether the store had a key before.
pub type KeyChangeWrites = fn(bool) -> Batch;

/// Wraps a store, and encrypts whatever may hold a credential. Until it has been given a key, it
/// changes nothing.
pub struct EncryptedStore {
    inner: Arc<dyn Store>,
    /// The key that this process was given.
    given: Option<MasterKey>,
    on_key_change: KeyChangeWrites,
    /// `None` while the store is not known to be encrypted.
    keys: Mutex<Option<Arc<Keys>>>,
}

fn record_key() -> Key {
    Key::new(RECORD_KIND, "", "key")
}

fn place_of(key: &Key) -> String {
    json!([key.kind, key.owner, key.name]).to_string()
}

fn is_plain(key: &Key) -> bool {
    PLAIN_KINDS.contains(&key.kind.as_str())
}

impl Keys {
    fn new(master: MasterKey, data_key: String) -> Option<Arc<Self>> {
        let cipher = Cipher::new(&BASE64_STANDARD.decode(&data_key).ok()?.try_into().ok()?);
        Some(Arc::new(Self { master, data_key, cipher }))
    }
}

impl EncryptedStore {
    /// Opens `inner` with `key`, or else with the key file that it remembers. If there is a `key` and
    /// the store is not encrypted yet, all that it holds is encrypted now.
    pub async fn open(
        inner: Arc<dyn Store>,
        key: Option<MasterKey>,
    ) -> Result<Arc<Self>, KeyError> {
        Self::open_recording(inner, key, |_| Batch::default()).await
    }

    /// Like [`open`](Self::open), and records each new key with `on_key_change`.
    pub async fn open_recording(
        inner: Arc<dyn Store>,
        key: Option<MasterKey>,
        on_key_change: KeyChangeWrites,
    ) -> Result<Arc<Self>, KeyError> {
        let store =
            Arc::new(Self { inner, given: key.clone(), on_key_change, keys: Mutex::default() });
        if store.unlock().await?.is_none()
            && let Some(key) = key
        {
            // After a conflict, another process may have encrypted it, perhaps with another key.
            while store.unlock().await?.is_none() {
                match store.store_key(key.clone(), None).await {
                    Err(KeyError::Storage(StorageError::Conflict)) => {}
                    stored => stored?,
                }
            }
        }
        Ok(store)
    }

    /// Returns the master key, if the store is encrypted.
    pub fn key(&self) -> Option<MasterKey> {
        self.keys.lock().as_ref().map(|keys| keys.master.clone())
    }

    /// Resolves once another process has encrypted the store with a key that this one cannot get.
    pub async fn locked_out(&self) -> KeyError {
        let mut signal = self.inner.signal();
        while self.keys.lock().is_none() && signal.changed().await.is_ok() {
            if let Err(error @ (KeyError::Missing | KeyError::Wrong(_) | KeyError::File { .. })) =
                self.unlock().await
            {
                return error;
            }
        }
        std::future::pending().await
    }

    /// Returns the file that holds the master key, if the store remembers one.
    pub async fn key_file(&self) -> Result<Option<PathBuf>, KeyError> {
        Ok(self.record().await?.and_then(|(_, record)| record.file))
    }

    /// Encrypts the store with `key`, in place of any earlier one. `file` is where other processes
    /// find the key. Call [`erase_leftovers`](Self::erase_leftovers) afterwards.
    pub async fn set_key(&self, key: MasterKey, file: Option<&Path>) -> Result<(), KeyError> {
        loop {
            self.unlock().await?;
            match self.store_key(key.clone(), file).await {
                Err(KeyError::Storage(StorageError::Conflict)) => {}
                stored => return stored,
            }
        }
    }

    /// Erases what is left of the unencrypted documents or of an earlier key, unless that has been
    /// done. `also` does the same for other storage, such as the journal.
    pub async fn erase_leftovers(
        &self,
        also: impl Future<Output = Result<(), StorageError>>,
    ) -> Result<(), KeyError> {
        if self.keys.lock().is_none() {
            return Ok(());
        }
        let Some((document, mut record)) = self.record().await?.filter(|(_, it)| !it.is_erased)
        else {
            return Ok(());
        };
        also.await?;
        self.inner.erase_old_data().await?;
        let mut batch = Batch::default();
        record.is_erased = true;
        batch.expect(&document.key, Some(&document)).put(&document.key, json!(record).to_string());
        match self.inner.reencode(batch).await {
            Err(StorageError::Conflict) | Ok(_) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn store_key(&self, master: MasterKey, file: Option<&Path>) -> Result<(), KeyError> {
        let (known, mut batch) = (self.keys.lock().clone(), Batch::default());
        let data_key = match &known {
            Some(keys) => keys.data_key.clone(),
            None => BASE64_STANDARD.encode(random::<32>()?),
        };
        let keys = Keys::new(master, data_key).ok_or_else(|| KeyError::Damaged(DATA_KEY.into()))?;
        let record = KeyRecord {
            data_key: keys.master.cipher(DATA_KEY).encrypt(&keys.data_key, DATA_KEY)?,
            file: file.map(Path::to_owned),
            is_erased: false,
        };
        batch.put(
            &record_key(),
            serde_json::to_string(&record).map_err(|it| StorageError::Backend(it.into()))?,
        );
        batch.writes.extend((self.on_key_change)(known.is_some()).writes);
        if known.is_some() {
            self.inner.apply(batch).await?;
        } else {
            let all = self.inner.changes_since(0).await?;
            batch.expect(&record_key(), None).expected_revision = Some(all.revision);
            for Document { key, body, .. } in all.written.iter().filter(|it| !is_plain(&it.key)) {
                batch.put(key, keys.cipher.encrypt(body, &place_of(key))?);
            }
            self.inner.reencode(batch).await?;
        }
        *self.keys.lock() = Some(keys);
        Ok(())
    }

    async fn record(&self) -> Result<Option<(Document, KeyRecord)>, KeyError> {
        let Some(document) = self.inner.get(&record_key()).await? else { return Ok(None) };
        let record =
            serde_json::from_str(&document.body).map_err(|_| KeyError::Damaged(DATA_KEY.into()))?;
        Ok(Some((document, record)))
    }

    /// Returns the keys, or `None` if the store is not encrypted. It may become so while we run.
    async fn unlock(&self) -> Result<Option<Arc<Keys>>, KeyError> {
        if let Some(keys) = self.keys.lock().clone() {
            return Ok(Some(keys));
        }
        let Some((_, record)) = self.record().await? else { return Ok(None) };
        let (master, file) = match (&self.given, record.file) {
            (Some(given), _) => (given.clone(), None),
            (None, Some(file)) => (MasterKey::read(&file)?, Some(file)),
            (None, None) => return Err(KeyError::Missing),
        };
        let data_key = master.cipher(DATA_KEY).decrypt(&record.data_key, DATA_KEY);
        let keys = data_key
            .and_then(|data_key| Keys::new(master, data_key))
            .ok_or(KeyError::Wrong(file))?;
        Ok(Some(self.keys.lock().insert(keys).clone()))
    }

    /// Returns `text` encrypted, or as it is if the store is not.
    pub(crate) async fn encrypted(&self, text: String, place: &str) -> Result<String, KeyError> {
        match self.unlock().await? {
            Some(keys) => keys.cipher.encrypt(&text, place),
            None => Ok(text),
        }
    }

    pub(crate) async fn decrypted(
        &self,
        text: String,
        place: impl FnOnce() -> String,
    ) -> Result<String, KeyError> {
        if !Cipher::is_encrypted(&text) {
            return Ok(text);
        }
        let (keys, place) = (self.unlock().await?, place());
        keys.and_then(|keys| keys.cipher.decrypt(&text, &place)).ok_or(KeyError::Damaged(place))
    }

    async fn decrypt_all<'d>(
        &self,
        documents: impl IntoIterator<Item = &'d mut Document>,
    ) -> Result<(), KeyError> {
        for Document { key, body, .. } in documents {
            *body = self.decrypted(std::mem::take(body), || place_of(key)).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Store for EncryptedStore {
    async fn revision(&self) -> Result<u64, StorageError> {
        self.inner.revision().await
    }

    async fn get(&self, key: &Key) -> Result<Option<Document>, StorageError> {
        let mut document = self.inner.get(key).await?;
        self.decrypt_all(&mut document).await?;
        Ok(document)
    }

    async fn snapshot(&self, kind: &str, owner: Option<&str>) -> Result<Snapshot, StorageError> {
        let mut snapshot = self.inner.snapshot(kind, owner).await?;
        self.decrypt_all(&mut snapshot.documents).await?;
        Ok(snapshot)
    }

    async fn changes_since(&self, revision: u64) -> Result<Changes, StorageError> {
        let mut changes = self.inner.changes_since(revision).await?;
        changes.written.retain(|document| document.key.kind != RECORD_KIND);
        self.decrypt_all(&mut changes.written).await?;
        Ok(changes)
    }

    async fn apply(&self, mut batch: Batch) -> Result<u64, StorageError> {
        if batch.writes.iter().all(|(key, body)| is_plain(key) || body.is_none()) {
            return self.inner.apply(batch).await;
        }
        if self.keys.lock().is_none() {
            // Nothing may be written in the clear once another process has encrypted the store.
            let mut unencrypted = batch.clone();
            unencrypted.expect(&record_key(), None);
            match self.inner.apply(unencrypted).await {
                Err(StorageError::Conflict) if self.unlock().await?.is_some() => {}
                applied => return applied,
            }
        }
        for (key, body) in batch.writes.iter_mut().filter(|(key, _)| !is_plain(key)) {
            if let Some(text) = body.take() {
                *body = Some(self.encrypted(text, &place_of(key)).await?);
            }
        }
        self.inner.apply(batch).await
    }

    async fn erase_old_data(&self) -> Result<(), StorageError> {
        self.inner.erase_old_data().await
    }

    fn outage(&self) -> Option<Duration> {
        self.inner.outage()
    }

    fn signal(&self) -> watch::Receiver<()> {
        self.inner.signal()
    }
}

#[cfg(test)]
mod tests {
    use mcpweave_registry_core::storage::MemoryStore;

    use super::*;

    fn service(name: &str) -> Key {
        Key::new("service", "", name)
    }

    async fn put(store: &dyn Store, name: &str, body: &str) -> Result<u64, StorageError> {
        let mut batch = Batch::default();
        batch.put(&service(name), body);
        store.apply(batch).await
    }

    #[tokio::test]
    async fn a_process_without_the_key_writes_nothing_once_another_has_encrypted_the_store() {
        let disk = Arc::new(MemoryStore::default());
        let keyless = EncryptedStore::open(disk.clone(), None).await.unwrap();
        put(&*keyless, "a", "hunter2").await.unwrap();

        let keyed =
            EncryptedStore::open(disk.clone(), Some(MasterKey::generate().unwrap())).await.unwrap();

        assert!(
            put(&*keyless, "b", "hunter3").await.unwrap_err().to_string().contains("MCPWEAVE_KEY")
        );
        assert!(keyless.get(&service("a")).await.is_err());
        assert_eq!(keyed.get(&service("a")).await.unwrap().unwrap().body, "hunter2");
        assert!(
            disk.changes_since(0)
                .await
                .unwrap()
                .written
                .iter()
                .all(|it| !it.body.contains("hunter"))
        );
    }

    #[tokio::test]
    async fn a_body_that_is_moved_to_another_document_is_refused() {
        let disk = Arc::new(MemoryStore::default());
        let store =
            EncryptedStore::open(disk.clone(), Some(MasterKey::generate().unwrap())).await.unwrap();
        put(&*store, "a", "hunter2").await.unwrap();

        put(&*disk, "b", &disk.get(&service("a")).await.unwrap().unwrap().body).await.unwrap();

        assert!(store.get(&service("b")).await.err().unwrap().to_string().contains("damaged"));
    }
}
