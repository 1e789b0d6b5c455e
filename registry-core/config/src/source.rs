use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::syntax::{MAX_BYTES, TOO_LARGE};

/// Where a config comes from.
#[derive(Clone)]
#[non_exhaustive]
pub enum Source {
    /// JSON (with comments, or as Python prints it), YAML or TOML; whole, or a README's fragment.
    Text(String),
    /// A value that is already parsed. A string is read as text.
    Value(serde_json::Value),
    /// A UTF-8 file that holds such text.
    File(PathBuf),
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<serde_json::Value> for Source {
    fn from(value: serde_json::Value) -> Self {
        Self::Value(value)
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        Self::File(path)
    }
}

impl From<&Path> for Source {
    fn from(path: &Path) -> Self {
        Self::File(path.to_owned())
    }
}

/// The content is left out, since it may hold secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(_) => f.write_str("Text(..)"),
            Self::Value(_) => f.write_str("Value(..)"),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
        }
    }
}

/// Why a file could not be read as text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("is {TOO_LARGE}")]
    TooLarge,
    #[error("is not UTF-8 text (it may be UTF-16 or a Windows code page); save it as UTF-8")]
    NotUtf8,
}

/// Reads a file's text, only up to the size limit, because it may be a pipe that never ends.
pub(crate) fn read_text(path: &Path) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(FileError::TooLarge);
    }
    String::from_utf8(bytes).map_err(|_| FileError::NotUtf8)
}

/// Returns the folder that a config file's relative paths start from: the file's own, or the
/// project's if the file is in a client's settings folder.
pub(crate) fn base_of(file: &Path) -> Option<&Path> {
    const CLIENT_FOLDERS: &[&str] = &[
        ".amazonq",
        ".claude",
        ".claude-plugin",
        ".codex",
        ".continue",
        ".continue/mcpServers",
        ".cursor",
        ".devcontainer",
        ".gemini",
        ".junie/mcp",
        ".kilocode",
        ".kiro/settings",
        ".opencode",
        ".qwen",
        ".roo",
        ".trae",
        ".vs",
        ".vscode",
        ".windsurf",
        ".zed",
    ];
    let folder = file.parent()?;
    let client = CLIENT_FOLDERS.iter().find(|client| folder.ends_with(client));
    folder.ancestors().nth(client.map_or(0, |client| client.split('/').count()))
}
