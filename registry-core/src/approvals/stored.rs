//! The requests that wait for an operator, as documents in the store, and the operator's side.

use std::{
    fmt::Write,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{ApprovalRequest, Approvals};
use crate::{
    Caller, Json,
    monitor::Actor,
    storage::{Batch, Document, Key, StorageError},
};

/// The kind of the documents that hold waiting calls. They mean nothing once their gateway has ended.
pub const KIND: &str = "approval";
const LONGEST_WAIT: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);

/// A call that waits for an operator.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingApproval {
    /// What to pass to [`Approvals::decide`].
    pub id: String,
    /// The tool, by its service's own name for it, or a workflow.
    pub tool: String,
    /// The tool's service.
    pub service: Option<String>,
    /// The surface that was called.
    pub surface: Option<String>,
    /// Who made the call.
    pub caller: Actor,
    /// The arguments, as the tool will get them.
    pub arguments: Json,
    /// When the call began to wait.
    pub requested: SystemTime,
    /// When it stops waiting.
    pub expires: SystemTime,
    /// What an operator has decided, until the gateway has acted on it.
    pub decision: Option<Decision>,
    gateway: Option<u64>,
}

/// A person's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The call runs.
    Allowed,
    /// The call ends without running.
    Denied,
}

impl Decision {
    /// Returns `allowed` or `denied`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Denied => "denied",
        }
    }
}

/// Why a decision was not taken.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// No call waits under that id.
    #[error(
        "no call is waiting as `{0}`; it may have been decided, have expired, or have been cancelled"
    )]
    NotWaiting(String),
    /// The store failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

pub(super) fn key(id: &str) -> Key {
    Key::new(KIND, "", id)
}

impl PendingApproval {
    pub(super) fn new(
        id: &str,
        request: &ApprovalRequest<'_>,
        arguments: Json,
        caller: &Caller,
        wait: Duration,
        gateway: Option<u64>,
    ) -> Self {
        let requested = SystemTime::now();
        Self {
            id: id.to_owned(),
            tool: request.tool.to_owned(),
            service: request.service.map(str::to_owned),
            surface: caller.surface.as_deref().map(str::to_owned),
            caller: Actor::of(caller),
            arguments,
            requested,
            expires: requested + wait.min(LONGEST_WAIT),
            decision: None,
            gateway,
        }
    }

    /// Parses the body of a document of the kind [`KIND`].
    pub fn read(body: &str) -> Option<Self> {
        serde_json::from_str(body).ok()
    }

    pub(super) fn body(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Masks whatever looks like a credential in the arguments, and returns whether there was any.
    pub fn mask_credentials(&mut self) -> bool {
        // The text stays as it is unless something has to be masked, since parsing rounds long numbers.
        let Ok(arguments) = self.arguments.to::<serde_json::Value>() else { return false };
        let shown = crate::config::masked(arguments.clone());
        let has_credentials = shown != arguments;
        if has_credentials {
            self.arguments = shown.into();
        }
        has_credentials
    }

    /// Returns the arguments as text in which no character is invisible.
    pub fn visible_arguments(&self) -> String {
        visible(self.arguments.text())
    }
}

/// Escapes the characters of a JSON text that would hide or reorder what a person reads.
pub(super) fn visible(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            // In JSON these can only be the space between two tokens.
            '\n' | '\r' | '\t' => shown.push(' '),
            '\u{7f}'..='\u{9f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{feff}'
            | '\u{e0000}'..='\u{e007f}' => {
                character
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .for_each(|unit| _ = write!(shown, "\\u{unit:04x}"));
            }
            _ => shown.push(character),
        }
    }
    shown
}

impl Approvals {
    /// Returns the calls that wait for an operator, the oldest first.
    pub async fn list(&self) -> Result<Vec<PendingApproval>, StorageError> {
        let mut pending: Vec<_> =
            self.read_waiting().await?.into_iter().map(|(_, it)| it).collect();
        pending.sort_by_key(|it| it.requested);
        Ok(pending)
    }

    /// Lets the call `id` run, or ends it. Only the first decision counts.
    pub async fn decide(
        &self,
        id: &str,
        decision: Decision,
    ) -> Result<PendingApproval, ApprovalError> {
        let not_waiting = || ApprovalError::NotWaiting(id.to_owned());
        let found = self.read_waiting().await?.into_iter().find(|(_, it)| it.id == id.trim());
        let ((document, mut pending), mut batch) =
            (found.ok_or_else(not_waiting)?, Batch::default());
        pending.decision = Some(decision);
        batch.expect(&document.key, Some(&document)).put(&document.key, pending.body());
        match self.0.store.apply(batch).await {
            Err(StorageError::Conflict) => Err(not_waiting()),
            applied => Ok(applied.map(|_| pending)?),
        }
    }

    /// Returns the undecided requests, and deletes the expired ones that a killed gateway has left behind.
    async fn read_waiting(&self) -> Result<Vec<(Document, PendingApproval)>, StorageError> {
        let documents = self.0.store.snapshot(KIND, None).await?.documents;
        // Read second, so that the gateway of each of those requests had already been registered.
        let alive = self.0.journal.gateways(None).await?;
        let is_alive = |gateway| alive.iter().any(|it| it.gateway == gateway);
        let (mut waiting, mut leftovers) = (Vec::new(), Batch::default());
        for document in documents {
            let pending = PendingApproval::read(&document.body);
            match pending.filter(|it| it.expires > SystemTime::now()) {
                Some(pending)
                    if pending.decision.is_none() && pending.gateway.is_none_or(is_alive) =>
                {
                    waiting.push((document, pending))
                }
                // A gateway that seems dead may only have been cut off from the database.
                Some(_) => {}
                None => _ = leftovers.delete(&document.key),
            }
        }
        if !leftovers.writes.is_empty() {
            self.0.store.apply(leftovers).await?;
        }
        Ok(waiting)
    }
}
