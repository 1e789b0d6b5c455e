//! Edits the servers in Codex's TOML file, preserving comments and layout.

use std::fmt;

use serde_json::{Map, Value};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::{
    Client,
    settings::{OWN_KEYS, Servers},
};

const SERVERS: &str = "mcp_servers";

pub(super) struct TomlText {
    document: DocumentMut,
    /// Whether to restore CRLF line endings, since `toml_edit` writes only line feeds.
    has_crlf: bool,
}

impl TomlText {
    fn servers(&self) -> Option<&dyn TableLike> {
        self.document.get(SERVERS)?.as_table_like()
    }

    fn servers_or_new(&mut self) -> Option<&mut dyn TableLike> {
        let mut unheaded = Table::new();
        unheaded.set_implicit(true);
        self.document.entry(SERVERS).or_insert(unheaded.into()).as_table_like_mut()
    }

    /// Moves the comments above a removed table to the end of the file. `toml_edit` attaches them
    /// to the table, but they may be about anything.
    fn keep_comments(&mut self, removed: &Item) {
        let above = removed.as_table().and_then(|table| table.decor().prefix()?.as_str());
        if let Some(comments) = above.filter(|lines| lines.contains('#')) {
            let end = format!("{}{comments}", self.document.trailing().as_str().unwrap_or(""));
            self.document.set_trailing(end);
        }
    }
}

impl Servers for TomlText {
    fn parse(text: &str, _: Client) -> Result<Self, String> {
        // The error's own text would quote the line, which may hold a secret.
        let no_toml =
            |error: toml_edit::TomlError| format!("it is not valid TOML: {}", error.message());
        let document: DocumentMut = text.replace("\r\n", "\n").parse().map_err(no_toml)?;
        if document.get(SERVERS).is_some_and(|servers| !servers.is_table_like()) {
            return Err(format!("its `{SERVERS}` is not a table"));
        }
        Ok(Self { document, has_crlf: text.contains("\r\n") })
    }

    fn names(&self) -> Vec<String> {
        self.servers().into_iter().flat_map(|it| it.iter()).map(|(name, _)| name.into()).collect()
    }

    fn get(&self, name: &str) -> Option<Map<String, Value>> {
        let entry = self.servers()?.get(name)?.as_table_like()?;
        let value = |item: &Item| match item.as_array() {
            Some(items) => items.iter().map(|it| it.as_str()).collect(),
            None => Value::from(item.as_str()),
        };
        let own = entry.iter().filter(|(key, _)| OWN_KEYS.contains(key));
        Some(own.map(|(key, item)| (key.to_owned(), value(item))).collect())
    }

    fn set(&mut self, name: &str, keys: &Map<String, Value>) {
        let old = self.get(name).unwrap_or_default();
        let Some(servers) = self.servers_or_new() else { return };
        if !servers.contains_key(name) {
            servers.insert(name, Table::new().into());
        }
        let Some(entry) = servers.get_mut(name).and_then(Item::as_table_like_mut) else { return };
        for (key, value) in keys.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
            let item = match value.as_array() {
                Some(items) => {
                    toml_edit::value(Array::from_iter(items.iter().filter_map(Value::as_str)))
                }
                None => toml_edit::value(value.as_str().unwrap_or_default()),
            };
            entry.insert(key, item);
        }
    }

    fn remove(&mut self, name: &str) {
        let servers = self.document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
        if let Some(removed) = servers.and_then(|servers| servers.remove(name)) {
            self.keep_comments(&removed);
        }
    }

    fn copy(&mut self, name: &str, other: &Self) {
        let Some(mut entry) = other.servers().and_then(|it| it.get(name)).cloned() else { return };
        if let Some(table) = entry.as_table_mut() {
            table.decor_mut().clear();
        }
        if let Some(servers) = self.servers_or_new() {
            servers.insert(name, entry);
        }
    }
}

impl fmt::Display for TomlText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.document.to_string();
        f.write_str(&if self.has_crlf { text.replace('\n', "\r\n") } else { text })
    }
}
