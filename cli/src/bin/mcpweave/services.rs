//! How services' settings are shown.

use mcpweave::ServiceInfo;
use serde_json::{Map, Value, json};

use crate::{app::App, output::short_path};

/// Returns the entry with its transport, masked unless `--show-secrets` was given.
pub(crate) fn entry(app: &App, info: &ServiceInfo) -> Map<String, Value> {
    let stored = match info.entry() {
        Ok(entry) if app.global.show_secrets => entry.to_value(),
        Ok(entry) => entry.to_masked_value(),
        Err(problem) => json!({"error": problem}),
    };
    let mut shown = Map::from_iter([("transport".to_owned(), json!(info.transport()))]);
    shown.extend(stored.as_object().into_iter().flatten().map(|(k, v)| (k.clone(), v.clone())));
    // A config uses a one-item list here, to keep a program's name from being split at its spaces.
    if let Some(program) = stored["command"].get(0) {
        shown.insert("command".to_owned(), program.clone());
    }
    if is_attached(info) {
        shown.insert("attached".to_owned(), true.into());
    }
    shown
}

/// Returns `{"services": …}`, with the same under `agents` for each other scope in a config.
pub(crate) fn json<'a>(app: &App, services: impl Iterator<Item = &'a ServiceInfo>) -> Value {
    let mut document = json!({"services": {}});
    for info in services {
        let scope = match info.agent().filter(|_| app.global.agent.is_none()) {
            Some(agent) => &mut document["agents"][agent],
            None => &mut document,
        };
        let mut entry = entry(app, info);
        entry.insert("project".to_owned(), json!(info.id().project));
        scope["services"][info.name()] = entry.into();
    }
    document
}

pub(crate) fn is_attached(info: &ServiceInfo) -> bool {
    info.agent().is_some() && info.id().agent.is_none()
}

/// Returns the service's name, followed by its agent or project.
pub(crate) fn with_owner(info: &ServiceInfo) -> String {
    match (info.agent(), &info.id().project) {
        (Some(agent), _) => format!("{} (agent {agent})", info.name()),
        (None, Some(folder)) => {
            format!("{} (project {})", info.name(), short_path(folder.as_ref()))
        }
        (None, None) => info.name().to_owned(),
    }
}
