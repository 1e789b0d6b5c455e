//! The secrets that entries refer to by name. Stored registries depend on this format.
//!
//! A document of the kind `secret` is `{"value": …}` or `{"command": …}`.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use mcpweave_registry_core::{
    SecretSource,
    config::{Secret, closest, secrets_named_in},
    storage::{Batch, Document, Key, StorageError, Store},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

const KIND: &str = "secret";
const MAX_NAME_CHARS: usize = 100;
const MAX_VALUE_BYTES: usize = 64 * 1024;
/// Services that start together share one run of a command, so that a keychain asks only once.
/// Any change to the store, such as a restart, ends that.
const OUTPUT_TTL: Duration = Duration::from_secs(5);

/// Runs a shell command, and returns what it printed. An error continues "the command ".
pub type CommandRunner = fn(Secret) -> BoxFuture<'static, Result<Secret, String>>;

/// Returns the settings that a stored entry keeps in a file of its own, which may name secrets too.
pub type FileReader = fn(&Value) -> Option<Value>;

/// What a command last printed, with the store's revision and the time.
type LastOutput = Option<(u64, Instant, Result<Secret, String>)>;

/// The named secrets in a store. Running gateways renew the services that use one when it changes.
#[derive(Clone)]
pub struct Secrets {
    store: Arc<dyn Store>,
    runner: Option<CommandRunner>,
    file_reader: Option<FileReader>,
    outputs: Arc<Mutex<HashMap<String, Arc<tokio::sync::Mutex<LastOutput>>>>>,
}

/// Where a secret's value comes from.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Source {
    /// It is stored.
    Value(Secret),
    /// This shell command prints it, whenever a service that uses it starts. It is never stored.
    Command(Secret),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Value(String),
    Command(String),
}

/// A secret, without its value.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SecretInfo {
    /// The secret's name.
    pub name: String,
    /// The command that prints it, if it is not stored.
    pub command: Option<Secret>,
    /// The stored services and composites that name it.
    pub users: Vec<String>,
    /// A number that changes whenever the secret is set.
    pub version: u64,
}

/// Why a secret was not set or removed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    /// The name has a character that `${secret:NAME}` could not hold.
    #[error("a secret's name must be 1 to {MAX_NAME_CHARS} letters, digits, `_`, `-`, `.` or `/`")]
    InvalidName,
    /// The value or the command is empty.
    #[error("the secret is empty, so nothing was changed")]
    Empty,
    /// The value or the command is too long.
    #[error("the secret is larger than 64 KiB")]
    TooLarge,
    /// No secret has the name. With a hint, which may be empty.
    #[error("there is no secret `{0}`{1}")]
    Unknown(String, String),
    /// The secret is not as [`Secrets::set_if_unchanged`] expected.
    #[error(
        "the secret `{0}` exists already, or someone else has just changed it, so yours was not saved"
    )]
    Outdated(String),
    /// The secret is named by these services and composites.
    #[error("the secret `{0}` is used by {users}", users = .1.join(", "))]
    InUse(String, Vec<String>),
    /// The store failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

fn key(name: &str) -> Key {
    Key::new(KIND, "", name)
}

impl Secrets {
    /// Opens the secrets in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, runner: None, file_reader: None, outputs: Arc::default() }
    }

    /// Sets what runs the secrets' commands. Without it, only stored values can be read.
    #[must_use]
    pub fn commands(self, runner: CommandRunner) -> Self {
        Self { runner: Some(runner), ..self }
    }

    /// Sets how to find the secrets that a service names outside its entry.
    #[must_use]
    pub fn files(self, reader: FileReader) -> Self {
        Self { file_reader: Some(reader), ..self }
    }

    /// Fails unless `name` can be a secret's.
    pub fn check_name(name: &str) -> Result<(), SecretError> {
        let is_allowed =
            |character: char| character.is_alphanumeric() || "_-./".contains(character);
        let is_valid = (1..=MAX_NAME_CHARS).contains(&name.chars().count())
            && name.chars().all(is_allowed)
            && !name.starts_with('-');
        if is_valid { Ok(()) } else { Err(SecretError::InvalidName) }
    }

    /// Creates or replaces a secret.
    pub async fn set(&self, name: &str, source: Source) -> Result<(), SecretError> {
        Ok(self.store.apply(Self::batch_to_set(name, source)?).await.map(drop)?)
    }

    /// Like [`set`](Self::set), provided that the secret still has this [version](SecretInfo::version).
    /// With `None`, it must not exist yet.
    pub async fn set_if_unchanged(
        &self,
        name: &str,
        source: Source,
        version: Option<u64>,
    ) -> Result<(), SecretError> {
        let mut batch = Self::batch_to_set(name, source)?;
        batch.expected.push((key(name), version));
        match self.store.apply(batch).await {
            Err(StorageError::Conflict) => Err(SecretError::Outdated(name.into())),
            applied => Ok(applied.map(drop)?),
        }
    }

    fn batch_to_set(name: &str, source: Source) -> Result<Batch, SecretError> {
        Self::check_name(name)?;
        let (Source::Value(text) | Source::Command(text)) = &source;
        if text.expose().trim().is_empty() {
            return Err(SecretError::Empty);
        } else if text.expose().len() > MAX_VALUE_BYTES {
            return Err(SecretError::TooLarge);
        }
        let stored = match &source {
            Source::Value(value) => Stored::Value(value.expose().into()),
            Source::Command(command) => Stored::Command(command.expose().into()),
        };
        let mut batch = Batch::default();
        batch.put(&key(name), json!(stored).to_string());
        Ok(batch)
    }

    /// Returns the secrets in order of name.
    pub async fn list(&self) -> Result<Vec<SecretInfo>, StorageError> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for kind in ["service", "composite"] {
            for document in self.store.snapshot(kind, None).await?.documents {
                let body: Value = serde_json::from_str(&document.body).unwrap_or_default();
                let entries =
                    body["upstreams"].as_array().into_iter().flatten().chain(body.get("entry"));
                let files: Vec<_> = entries.filter_map(|entry| self.file_reader?(entry)).collect();
                for name in secrets_named_in(&json!([body, files])) {
                    users.entry(name).or_default().push(document.key.name.clone());
                }
            }
        }
        let info = |Document { key, body, generation, .. }| SecretInfo {
            version: generation,
            command: if let Ok(Stored::Command(command)) = serde_json::from_str(&body) {
                Some(command.into())
            } else {
                None
            },
            users: users.remove(&key.name).unwrap_or_default(),
            name: key.name,
        };
        Ok(self.store.snapshot(KIND, None).await?.documents.into_iter().map(info).collect())
    }

    /// Deletes a secret. One that is in use is deleted only if `force` is set.
    pub async fn remove(&self, name: &str, force: bool) -> Result<(), SecretError> {
        let (all, mut batch) = (self.list().await?, Batch::default());
        let Some(found) = all.iter().find(|it| it.name == name) else {
            let similar = closest(name, all.iter().map(|it| it.name.as_str()));
            return Err(SecretError::Unknown(
                name.into(),
                similar.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default(),
            ));
        };
        if !force && !found.users.is_empty() {
            return Err(SecretError::InUse(name.into(), found.users.clone()));
        }
        batch.delete(&key(name));
        Ok(self.store.apply(batch).await.map(drop)?)
    }

    async fn output_of(&self, document: &Document, command: Secret) -> Result<Secret, String> {
        let runner = self.runner.ok_or("whose command this program cannot run")?;
        let last = self.outputs.lock().entry(document.key.name.clone()).or_default().clone();
        let mut last = last.lock().await;
        let revision = self
            .store
            .revision()
            .await
            .map_err(|error| format!("which cannot be read: {error}"))?;
        let is_fresh =
            |(at, time, _): &&(u64, Instant, _)| *at == revision && time.elapsed() < OUTPUT_TTL;
        if let Some((.., output)) = last.as_ref().filter(is_fresh) {
            return output.clone();
        }
        let output = runner(command).await.map_err(|reason| format!("whose command {reason}"));
        last.insert((revision, Instant::now(), output)).2.clone()
    }
}

#[async_trait]
impl SecretSource for Secrets {
    async fn value(&self, name: &str) -> Result<Secret, String> {
        let document = self
            .store
            .get(&key(name))
            .await
            .map_err(|error| format!("which cannot be read: {error}"))?;
        let document = document
            .ok_or_else(|| format!("which is not set; run `mcpweave secret set {name}`"))?;
        match serde_json::from_str(&document.body)
            .map_err(|_| "which a later release has stored")?
        {
            Stored::Value(value) => Ok(value.into()),
            Stored::Command(command) => self.output_of(&document, command.into()).await,
        }
    }

    async fn version(&self, name: &str) -> Option<u64> {
        Some(self.store.get(&key(name)).await.ok()?.map_or(0, |document| document.generation))
    }
}
