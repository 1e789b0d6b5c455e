//! How services are kept in a store. Stored registries depend on this format.
//!
//! A document of the kind `service` is owned by no one or by `agent:ID`. Its body is
//! `{"entry": …}`, in the form of [`Entry::to_value`], or, where an agent shares the global service
//! of that name, `{"attached": {}}`.

use serde_json::{Value, json};

use crate::{
    ServiceId,
    config::{Entry, Reader},
    storage::{Document, Key},
};

pub(super) const KIND: &str = "service";
const AGENT: &str = "agent:";
const ATTACHED: &str = r#"{"attached":{}}"#;

/// Returns the document body for an entry, or for an attachment if `entry` is `None`.
pub(super) fn body(entry: Option<Value>) -> String {
    entry.map_or_else(|| ATTACHED.to_owned(), |entry| json!({"entry": entry}).to_string())
}

/// Returns the document body for a config file's broken entry. It is never persisted.
pub(super) fn broken(problem: &str) -> String {
    json!({"entry": problem}).to_string()
}

pub(super) fn is_attachment(document: &Document) -> bool {
    document.body == ATTACHED
}

/// Returns the entry in `document` as unvalidated JSON.
pub(super) fn value(document: &Document) -> Option<Value> {
    serde_json::from_str::<Value>(&document.body).ok()?.get_mut("entry").map(Value::take)
}

/// Parses a stored `value` into an entry, or returns why it is not a valid one.
pub(super) fn entry(name: &str, value: Option<&Value>, reader: &Reader) -> Result<Entry, String> {
    if let Some(Value::String(problem)) = value {
        return Err(problem.clone());
    }
    let mut reading = reader.read_entry(name, value.unwrap_or(&Value::Null));
    reading.services.pop().map(|service| service.entry).ok_or_else(|| {
        let cause = reading.diagnostics.iter().find(|found| found.is_error());
        let cause = cause.map_or("", |error| &error.message);
        format!("its stored settings cannot be read ({cause}); update or remove it")
    })
}

pub(super) fn owner(agent: Option<&str>) -> String {
    agent.map_or(String::new(), |agent| format!("{AGENT}{agent}"))
}

pub(super) fn key(id: &ServiceId) -> Key {
    Key::new(KIND, owner(id.agent.as_deref()), &id.name)
}

/// Returns the id of the service at `key`, or `None` if the document is not a service.
pub(super) fn id(key: &Key) -> Option<ServiceId> {
    match (key.kind.as_str(), key.owner.as_str()) {
        (KIND, "") => Some(ServiceId::global(&key.name)),
        (KIND, owner) => Some(ServiceId::of_agent(owner.strip_prefix(AGENT)?, &key.name)),
        _ => None,
    }
}
