//! The backup file: one JSON value on each line, or with a key, the lines between the first and the
//! last encrypted one by one. Users' existing backups depend on this format.

use std::{
    io::{self, Write},
    time::SystemTime,
};

use mcpweave_registry_core::{ServiceId, config::decode_text, storage::StorageError};
use mcpweave_secrets::{Cipher, MasterKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::BackupError;

/// Version 2 has added the audit, and encryption.
const VERSION: u64 = 2;
const PURPOSE: &str = "backup";

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    /// The format's version.
    mcpweave_backup: u64,
    /// The user's home folder, in each spelling that the stored paths may have.
    #[serde(default)]
    pub(super) homes: Vec<String>,
    #[serde(default)]
    is_encrypted: bool,
}

/// Any line between the first and the last.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    Document {
        kind: String,
        owner: String,
        name: String,
        body: String,
    },
    /// The size limit for logs and for call records.
    Retention(u64),
    Run {
        id: String,
        workflow: String,
        summary: String,
        state: Option<String>,
    },
    /// One batch of call records.
    Calls(String),
    /// One batch of the audit's events.
    Events {
        first: SystemTime,
        last: SystemTime,
        text: String,
    },
    Log {
        time: SystemTime,
        service: ServiceId,
        text: String,
    },
}

/// The last line, which shows that the file is whole and unchanged.
#[derive(PartialEq, Serialize, Deserialize)]
struct Trailer {
    /// The SHA-256 of the other lines, without their line endings.
    sha256: String,
}

impl From<Sha256> for Trailer {
    fn from(digest: Sha256) -> Self {
        Self { sha256: hex::encode(digest.finalize()) }
    }
}

pub(super) struct Writer<W> {
    file: W,
    digest: Sha256,
    cipher: Option<Cipher>,
    lines: usize,
}

impl<W: Write> Writer<W> {
    pub(super) fn start(
        file: W,
        homes: Vec<String>,
        key: Option<&MasterKey>,
    ) -> Result<Self, BackupError> {
        let mut writer = Self { file, digest: Sha256::new(), cipher: None, lines: 0 };
        writer.write(&Header { mcpweave_backup: VERSION, homes, is_encrypted: key.is_some() })?;
        Ok(Self { cipher: key.map(|key| key.cipher(PURPOSE)), ..writer })
    }

    pub(super) fn write(&mut self, line: &impl Serialize) -> Result<(), BackupError> {
        let mut line = serde_json::to_string(line).map_err(io::Error::from)?;
        if let Some(cipher) = &self.cipher {
            line = cipher.encrypt(&line, &self.lines.to_string()).map_err(StorageError::from)?;
        }
        self.digest.update(&line);
        self.lines += 1;
        Ok(writeln!(self.file, "{line}")?)
    }

    pub(super) fn finish(mut self) -> Result<(), BackupError> {
        self.cipher = None;
        self.write(&Trailer::from(self.digest.clone()))?;
        Ok(self.file.flush()?)
    }
}

/// Reads a whole backup, so that a damaged one is refused before anything is changed.
pub(super) fn read(
    bytes: &[u8],
    key: Option<&MasterKey>,
) -> Result<(Header, Vec<Line>), BackupError> {
    let text = decode_text(bytes).map_err(|_| BackupError::NotBackup)?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let header = lines.clone().next().and_then(|line| serde_json::from_str::<Header>(line).ok());
    let header = header.ok_or(BackupError::NotBackup)?;
    if header.mcpweave_backup > VERSION {
        return Err(BackupError::TooNew);
    }
    let trailer = lines.next_back().and_then(|line| serde_json::from_str::<Trailer>(line).ok());
    if trailer.ok_or(BackupError::Incomplete)?
        != lines.clone().fold(Sha256::new(), Digest::chain_update).into()
    {
        return Err(BackupError::Changed);
    }
    let cipher = match header.is_encrypted {
        true => Some(key.ok_or(BackupError::NoKey)?.cipher(PURPOSE)),
        false => None,
    };
    let lines = lines.enumerate().skip(1).map(|(number, line)| {
        let decrypted = cipher
            .as_ref()
            .map(|it| it.decrypt(line, &number.to_string()).ok_or(BackupError::WrongKey));
        // The parser's own message could quote a secret.
        serde_json::from_str(decrypted.transpose()?.as_deref().unwrap_or(line))
            .map_err(|_| BackupError::Changed)
    });
    Ok((header, lines.collect::<Result<_, _>>()?))
}
