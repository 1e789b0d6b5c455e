//! Edits the servers in a client's file, and leaves the rest of the file unchanged.

use serde_json::{Map, Value};

use super::{Client, json_text::JsonText, toml_text::TomlText};

/// The keys that a gateway's entry uses. Any other keys in the entry belong to the user.
pub(super) const OWN_KEYS: [&str; 4] = ["type", "command", "args", "env_vars"];

pub(super) const BOM: &str = "\u{feff}";

/// The map of servers in one file syntax. Errors are messages that state the cause.
pub(super) trait Servers: Sized + ToString {
    fn parse(text: &str, client: Client) -> Result<Self, String>;
    fn names(&self) -> Vec<String>;
    /// Returns the [`OWN_KEYS`] of an entry.
    fn get(&self, name: &str) -> Option<Map<String, Value>>;
    /// Sets these keys of an entry, creating the entry if needed.
    fn set(&mut self, name: &str, keys: &Map<String, Value>);
    fn remove(&mut self, name: &str);
    /// Copies the whole entry from `other`.
    fn copy(&mut self, name: &str, other: &Self);
}

/// Changes to a file's servers, applied in the order of these fields.
#[derive(Default)]
pub(super) struct Changes<'a> {
    pub(super) remove: Vec<String>,
    pub(super) set: Vec<(String, Map<String, Value>)>,
    /// The names of the entries to copy, and the text to copy them from.
    pub(super) copy: (Vec<String>, &'a str),
}

/// The name and the [`OWN_KEYS`] of each entry.
pub(super) type Entries = Vec<(String, Map<String, Value>)>;

pub(super) fn entries(text: &str, client: Client) -> Result<Entries, String> {
    fn of<S: Servers>(text: &str, client: Client) -> Result<Entries, String> {
        let servers = S::parse(text.trim_start_matches(BOM), client)?;
        let entry = |name: String| (servers.get(&name).unwrap_or_default(), name);
        Ok(servers.names().into_iter().map(entry).map(|(keys, name)| (name, keys)).collect())
    }
    if client == Client::Codex {
        of::<TomlText>(text, client)
    } else {
        of::<JsonText>(text, client)
    }
}

pub(super) fn changed(text: &str, client: Client, changes: &Changes<'_>) -> Result<String, String> {
    fn of<S: Servers>(text: &str, client: Client, changes: &Changes<'_>) -> Result<String, String> {
        let mut servers = S::parse(text.trim_start_matches(BOM), client)?;
        changes.remove.iter().for_each(|name| servers.remove(name));
        changes.set.iter().for_each(|(name, keys)| servers.set(name, keys));
        let (names, other) = &changes.copy;
        let other = S::parse(other.trim_start_matches(BOM), client)?;
        names.iter().for_each(|name| servers.copy(name, &other));
        Ok(format!("{}{}", if text.starts_with(BOM) { BOM } else { "" }, servers.to_string()))
    }
    match client {
        Client::Codex => of::<TomlText>(text, client, changes),
        _ => of::<JsonText>(text, client, changes),
    }
}
