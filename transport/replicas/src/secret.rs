//! The secret that the gateways on one database share, and sealing texts with it.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use mcpweave_registry_core::storage::{Batch, Journal, Key, SharedRecord, StorageError, Store};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::Error;

/// The key of a random text in the journal that is part of the secret. Only the journal knows which
/// sessions have ended, so no seal may outlive it.
const JOURNAL_ID: &str = "journal";
const NONCE_BYTES: usize = 24;

pub(crate) struct Secret {
    text: String,
    cipher: XChaCha20Poly1305,
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|_| Error::NoRandomness)
}

pub(crate) fn random_text<const BYTES: usize>() -> Result<String, Error> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random::<BYTES>()?))
}

fn derive(text: &str, purpose: &str) -> [u8; 32] {
    Sha256::digest(format!("mcpweave {purpose}\n{text}")).into()
}

async fn part_in_store(store: &dyn Store) -> Result<String, Error> {
    let key = Key::new(Key::GATEWAY_SECRET, "", "");
    loop {
        if let Some(document) = store.get(&key).await? {
            return Ok(document.body);
        }
        let mut batch = Batch::default();
        batch.expect(&key, None).put(&key, random_text::<32>()?);
        match store.apply(batch).await {
            Ok(_) | Err(StorageError::Conflict) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

async fn part_in_journal(journal: &dyn Journal) -> Result<String, Error> {
    loop {
        if let Some(record) = journal.shared_record(JOURNAL_ID).await? {
            return Ok(record.text);
        }
        let record = SharedRecord::new(JOURNAL_ID.into(), 0, random_text::<12>()?, Duration::MAX);
        journal.write_shared_records(vec![record]).await?;
    }
}

impl Secret {
    /// Reads the secret, or creates it if this is the first gateway.
    pub(crate) async fn read(store: &dyn Store, journal: &dyn Journal) -> Result<Self, Error> {
        let text = part_in_journal(journal).await? + &part_in_store(store).await?;
        Ok(Self { cipher: XChaCha20Poly1305::new(&derive(&text, "seal").into()), text })
    }

    pub(crate) fn key(&self, purpose: &str) -> [u8; 32] {
        derive(&self.text, purpose)
    }

    pub(crate) fn seal(&self, binding: &str, content: &impl Serialize) -> Result<String, Error> {
        let (nonce, text) =
            (random::<NONCE_BYTES>()?, serde_json::to_vec(content).map_err(|_| Error::Unsealable)?);
        let payload = Payload { msg: &text, aad: binding.as_bytes() };
        let ciphertext =
            self.cipher.encrypt(&nonce.into(), payload).map_err(|_| Error::Unsealable)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &ciphertext].concat()))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, binding: &str, sealed: &str) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let text =
            self.cipher.decrypt(nonce.into(), Payload { msg, aad: binding.as_bytes() }).ok()?;
        serde_json::from_slice(&text).ok()
    }
}
