//! Remembers which host a spec named when it was first read, so that a later version of the spec
//! cannot send calls and credentials elsewhere. Stored registries depend on this format.

use std::sync::Arc;

use mcpweave_registry_core::{
    ServiceId,
    config::Diagnostic,
    storage::{Batch, Key, Store},
};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{SpecError, spec::Location};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    /// The scheme, host and port of the API.
    origin: String,
    /// Whether the spec's own server asked for the credentials.
    protects_spec: bool,
}

pub(crate) struct KnownHost {
    stored_at: Option<(Arc<dyn Store>, Key)>,
    record: Option<Record>,
}

impl KnownHost {
    pub(crate) async fn read(
        store: Option<&Arc<dyn Store>>,
        service: &ServiceId,
        spec: &Location,
    ) -> Result<Self, SpecError> {
        let Some(store) = store else { return Ok(Self { stored_at: None, record: None }) };
        // A key in the URL's query may change while the spec stays the same.
        let source = match spec {
            Location::File(path) => path.to_string_lossy().into_owned(),
            Location::Url(url) => url.origin().ascii_serialization() + url.path(),
        };
        let key = Key::of_known_host(service, hex::encode(Sha256::digest(source)));
        let document =
            store.get(&key).await.map_err(|it| SpecError::unavailable(it.to_string()))?;
        let record = document.and_then(|document| serde_json::from_str(&document.body).ok());
        Ok(Self { stored_at: Some((store.clone(), key)), record })
    }

    /// Keeps what is confirmed from now on out of the store.
    pub(crate) fn store_nothing(&mut self) {
        self.stored_at = None;
    }

    /// Whether the credentials may go to the server of the spec at `url`, if it asks for them.
    pub(crate) fn trusts_spec_server(&self, url: &Url) -> bool {
        let origin = url.origin().ascii_serialization();
        self.record.as_ref().is_none_or(|known| known.protects_spec || known.origin == origin)
    }

    /// Accepts `base` if it is on the known host, or if none is known yet.
    pub(crate) async fn confirm(
        &mut self,
        base: &Url,
        protects_spec: bool,
    ) -> Result<(), SpecError> {
        let origin = base.origin().ascii_serialization();
        match &self.record {
            Some(known) if known.origin == origin => return Ok(()),
            Some(known) => {
                let message =
                    format!("the spec now names the host {origin} in place of {}", known.origin);
                let fix = "set `base_url` to the address that you trust";
                return Err(Diagnostic::error(message).with_fix(fix).into());
            }
            None => {}
        }
        let record = Record { origin, protects_spec };
        if let Some((store, key)) = &self.stored_at {
            let mut batch = Batch::default();
            batch.put(key, serde_json::json!(record).to_string());
            store.apply(batch).await.map_err(|error| {
                let problem =
                    Diagnostic::error(format!("the API's host cannot be stored: {error}"));
                SpecError::Unavailable(problem.with_fix("set `base_url`"))
            })?;
        }
        self.record = Some(record);
        Ok(())
    }
}
