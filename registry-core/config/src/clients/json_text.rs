//! Edits the servers in a JSON file, preserving comments and layout.

use std::fmt;

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode},
};
use serde_json::{Map, Value};

use super::{
    Client,
    settings::{OWN_KEYS, Servers},
};

pub(super) struct JsonText {
    root: CstRootNode,
    /// The keys that lead to the servers.
    path: &'static [&'static str],
}

impl JsonText {
    fn servers(&self) -> Option<CstObject> {
        self.path.iter().try_fold(self.root.object_value()?, |object, key| object.object_value(key))
    }

    fn servers_or_new(&self) -> CstObject {
        let root = self.root.object_value_or_set();
        self.path.iter().fold(root, |object, key| object.object_value_or_set(key))
    }

    fn value(&self, name: &str) -> Option<Value> {
        self.servers()?.get(name)?.value()?.to_serde_value()
    }
}

impl Servers for JsonText {
    fn parse(text: &str, client: Client) -> Result<Self, String> {
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let root = CstRootNode::parse(text, &options)
            .map_err(|it| format!("it is not valid JSON: {it}"))?;
        let nested =
            root.object_value().and_then(|it| it.object_value("mcp")?.object_value("servers"));
        // In opencode 1, `servers` would be the name of a server.
        let is_nested = nested.is_some_and(|servers| {
            servers.get("type").is_none_or(|ty| ty.object_value().is_some())
        });
        let path: &[&str] = match client {
            Client::Opencode | Client::VsCode if is_nested => &["mcp", "servers"],
            Client::Opencode => &["mcp"],
            Client::VsCode => &["servers"],
            Client::Zed => &["context_servers"],
            _ => &["mcpServers"],
        };
        let (mut node, mut subject) = (root.value(), "it".to_owned());
        for key in path.iter().map(Some).chain([None]) {
            let Some(value) = node.filter(|it| it.as_null_keyword().is_none()) else { break };
            let object = value.as_object().ok_or(format!("{subject} is not a JSON object"))?;
            let Some(key) = key else { break };
            let has_key = |it: &&CstObjectProp| it.decoded_name().as_deref() == Some(key);
            if object.properties().iter().filter(has_key).count() > 1 {
                return Err(format!("it has `{key}` twice"));
            }
            (node, subject) = (object.get(key).and_then(|it| it.value()), format!("its `{key}`"));
        }
        Ok(Self { root, path })
    }

    fn names(&self) -> Vec<String> {
        let entries = self.servers().into_iter().flat_map(|servers| servers.properties());
        entries.filter_map(|entry| entry.decoded_name()).collect()
    }

    fn get(&self, name: &str) -> Option<Map<String, Value>> {
        let Value::Object(mut keys) = self.value(name)? else { return None };
        keys.retain(|key, _| OWN_KEYS.contains(&key.as_str()));
        Some(keys)
    }

    fn set(&mut self, name: &str, keys: &Map<String, Value>) {
        let (old, entry) = (self.get(name), self.servers_or_new().object_value_or_set(name));
        for (key, value) in keys {
            if old.as_ref().and_then(|old| old.get(key)) != Some(value) {
                put(&entry, key, value);
            }
        }
    }

    fn remove(&mut self, name: &str) {
        if let Some(entry) = self.servers().and_then(|servers| servers.get(name)) {
            entry.remove();
        }
    }

    fn copy(&mut self, name: &str, other: &Self) {
        if let Some(entry) = other.value(name) {
            put(&self.servers_or_new(), name, &entry);
        }
    }
}

impl fmt::Display for JsonText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

fn put(object: &CstObject, key: &str, value: &Value) {
    match object.get(key) {
        Some(member) => member.set_value(input(value)),
        None => drop(object.append(key, input(value))),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(key, it)| (key.clone(), input(it))).collect(),
        ),
    }
}
