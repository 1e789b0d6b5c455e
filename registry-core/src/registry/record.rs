//! How services are kept in a store. Stored registries depend on this format.

use serde::{Deserialize, Serialize};

use crate::{
    ServiceId,
    config::{self, Entry, Reader},
    storage::{Document, Key},
};

pub(super) const KIND: &str = "service";
const AGENT: &str = "agent:";

/// What a name stands for in a scope.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    /// A service, in the form of [`Entry::to_value`].
    Entry(serde_json::Value),
    /// In an agent's scope: the global service of the same name.
    Attached {},
}

impl Record {
    pub(super) fn of(entry: &Entry) -> Self {
        Self::Entry(entry.to_value())
    }

    pub(super) fn body(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// The documents that a config's service becomes: its own, and one for each agent that shares it.
pub(super) fn documents(service: &config::Service) -> impl Iterator<Item = (Key, String)> {
    let own = ServiceId { agent: service.agent.clone(), name: service.name.clone() };
    let attachments = service
        .attached_agents
        .iter()
        .map(|agent| (key(&ServiceId::of_agent(agent, &service.name)), Record::Attached {}.body()));
    std::iter::once((key(&own), Record::of(&service.entry).body())).chain(attachments)
}

pub(super) fn is_attachment(document: &Document) -> bool {
    document.body == Record::Attached {}.body()
}

/// The entry that `document` holds, or why it holds none.
pub(super) fn entry(document: &Document, reader: &Reader) -> Result<Entry, String> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        format!("its stored settings cannot be read ({cause}); remove it and add it again")
    };
    let Ok(Record::Entry(value)) = serde_json::from_str(&document.body) else {
        return Err(unreadable(&"they are not in a format that this release knows"));
    };
    let mut reading = reader.read_entry(&document.key.name, &value);
    match reading.diagnostics.iter().find(|found| found.is_error()) {
        Some(error) => Err(unreadable(&error.message)),
        None => reading.services.pop().map(|it| it.entry).ok_or_else(|| unreadable(&"no service")),
    }
}

pub(super) fn owner(agent: Option<&str>) -> String {
    agent.map_or(String::new(), |agent| format!("{AGENT}{agent}"))
}

pub(super) fn key(id: &ServiceId) -> Key {
    Key::new(KIND, owner(id.agent.as_deref()), &id.name)
}

/// `None` for the documents of others who share the store.
pub(super) fn id(key: &Key) -> Option<ServiceId> {
    match (key.kind.as_str(), key.owner.as_str()) {
        (KIND, "") => Some(ServiceId::global(&key.name)),
        (KIND, owner) => Some(ServiceId::of_agent(owner.strip_prefix(AGENT)?, &key.name)),
        _ => None,
    }
}
