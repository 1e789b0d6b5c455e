//! Describes a write to a store as an event, without any value that could be a secret.

use std::collections::BTreeSet;

use mcpweave_registry_core::{
    approvals::{self, PendingApproval},
    monitor::{Actor, Event, EventKind},
    storage::Key,
};
use serde_json::Value;

use crate::retention_key;

/// The kind of the documents that hold events. Each is a JSON list of those of one batch.
pub const KIND: &str = "audit";

/// Returns `false` for the documents that only mark something else, which has an event of its own.
pub(crate) fn is_audited(key: &Key) -> bool {
    !([KIND, "login", Key::GATEWAY_SECRET].contains(&&*key.kind)
        || key.kind == "token" && !key.owner.is_empty())
}

pub(crate) fn is_of_retention(event: &Event) -> bool {
    event.target == target(&retention_key())
}

/// Returns the event for replacing the body `old` at `key` with `new`, if that is anyone's doing.
pub(crate) fn event(
    actor: Actor,
    key: &Key,
    old: Option<&str>,
    new: Option<&str>,
) -> Option<Event> {
    if key.kind == approvals::KIND {
        return decision(actor, new?);
    }
    let [before, after] = [old, new]
        .map(|body| body.and_then(|it| serde_json::from_str(it).ok()).unwrap_or(Value::Null));
    let outcome = match (old, new) {
        (None, None) => return None,
        _ if key.kind == Key::CREDENTIALS => login_outcome(&before, &after)?,
        (None, Some(_)) => "created",
        (Some(_), None) => "deleted",
        _ if old == new && key.kind == "service" => "restarted",
        _ if old == new && key.kind != "secret" => return None,
        _ => "changed",
    };
    let event = Event::new(EventKind::Change, actor, &target(key), outcome);
    Some(match key.kind.as_str() {
        "token" | "grant" if new.is_some() => {
            let reach =
                Some(after["surface"].clone()).filter(|it| !it.is_null()).unwrap_or("all".into());
            let rate = ["calls_a_minute", "requests_a_minute"]
                .iter()
                .find_map(|name| after[name].as_u64());
            event.with("reach", reach).with("rate", rate)
        }
        "setting" => event.with("value", after),
        "service" | "composite" => {
            let [before, after] = [&before, &after].map(|body| body.get("entry").unwrap_or(body));
            event.with("keys", changed_keys(before, after).filter(|keys| !keys.is_empty()))
        }
        _ => event.with("owner", key.login_owner()),
    })
}

/// A gateway's renewal of a login is no event. It first marks the login as claimed.
fn login_outcome(before: &Value, after: &Value) -> Option<&'static str> {
    let is_renewal = [before, after].iter().any(|login| login["claimed_until_ms"].is_number());
    match [before, after].map(|login| login["access_token"].is_string()) {
        [true, false] => Some("signed_out"),
        [_, true] if !is_renewal => Some("signed_in"),
        _ => None,
    }
}

fn decision(actor: Actor, body: &str) -> Option<Event> {
    let pending = PendingApproval::read(body)?;
    let event = Event::new(EventKind::Approval, actor, &pending.tool, pending.decision?.as_str());
    Some(
        event
            .with("id", pending.id)
            .with("service", pending.service)
            .with("surface", pending.surface)
            .with("caller", pending.caller.name),
    )
}

fn changed_keys<'v>(before: &'v Value, after: &'v Value) -> Option<BTreeSet<&'v String>> {
    let (before, after) = before.as_object().zip(after.as_object())?;
    Some(
        before
            .keys()
            .chain(after.keys())
            .filter(|key| before.get(*key) != after.get(*key))
            .collect(),
    )
}

/// Names a document as a person would, such as `service weather`.
fn target(key: &Key) -> String {
    let Key { kind, owner, name } = key;
    // A connector's documents are owned by the JSON list `[agent, service, project]`.
    if let Ok(parts) = serde_json::from_str::<Vec<Option<String>>>(owner) {
        let service = parts.get(1).cloned().flatten().unwrap_or_default();
        return format!("{} {service}", if kind == Key::CREDENTIALS { "login" } else { kind });
    }
    match (kind.as_str(), owner.as_str()) {
        (_, "") => format!("{kind} {name}").trim_end().to_owned(),
        ("workflow", _) => format!("workflow {owner} version {}", name.trim_start_matches('0')),
        _ => format!("{kind} {name} ({owner})"),
    }
}
