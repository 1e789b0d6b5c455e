//! MCPStore's two ways of saying which agents have a service.

use std::collections::HashMap;

use super::Collector;
use crate::{
    Service,
    fields::Context,
    name,
    problem::Problem,
    syntax::{Kind, MAX_BYTES, Node},
};

/// Splits `<service>_byagent_<agent>`, as releases before 2.0 name an agent's service.
pub(super) fn split_name(key: &str) -> (&str, Option<&str>) {
    match key.rsplit_once("_byagent_") {
        Some((name, agent)) if !name.trim().is_empty() && !agent.trim().is_empty() => {
            (name, Some(agent).filter(|agent| *agent != "global_agent_store"))
        }
        _ => (key, None),
    }
}

/// Reads an entry with `_mcpstore`. An agent shares the global service where there is one and the
/// agent overrides nothing; otherwise it gets a private service.
pub(super) fn read_scoped(
    collector: &mut Collector<'_>,
    name: &str,
    node: &Node,
    settings: &Node,
    context: Context<'_>,
) {
    let policy = settings.get("lifecycle").and_then(|node| node.scalar_at("startup_policy"));
    let is_lazy = matches!(policy, Some("lazy" | "manual"));
    let store = settings.get("scopes").and_then(|scopes| scopes.get("store"));
    let agents = settings.get("scopes").and_then(|scopes| scopes.get("agents"));
    let agents = agents.map_or(&[][..], Node::members);

    let can_share = store.is_some_and(|store| overrides(store).is_none());
    let (mut attached, mut scopes) = (Vec::new(), Vec::new());
    for (agent, scope) in agents {
        if collector.problems.keep(name::check(agent, scope.offset)).is_none() {
            continue;
        }
        if can_share && overrides(scope).is_none() {
            attached.push(agent.clone());
        } else {
            scopes.push((Some(agent.as_str()), overrides(scope)));
        }
    }
    if store.is_some() || agents.is_empty() {
        scopes.insert(0, (None, store.and_then(overrides)));
    }
    // MCPStore leaves the definition behind when its last scope is removed.
    let is_orphan = settings.get("scopes").is_some() && store.is_none() && agents.is_empty();
    if is_orphan {
        let note = Problem::note(node.offset, "it is in no MCPStore scope, so it is switched off");
        collector.report(name, note);
    }

    let own = node.members().iter().filter(|(key, _)| key != "_mcpstore").cloned().collect();
    let shared = Node { offset: node.offset, kind: Kind::Map(own) };
    collector.copied += shared.weight().saturating_mul(scopes.len().saturating_sub(1));
    if collector.copied > MAX_BYTES {
        let message = "the copies for its agents pass the limit of 8 MiB";
        return collector.report(name, Problem::error(node.offset, message));
    }
    for (agent, patch) in scopes {
        let merged = patch.map(|patch| merge(&shared, patch));
        let added = collector.add(name, agent, merged.as_ref().unwrap_or(&shared), context);
        if let Some(Service { entry, attached_agents, .. }) = added {
            entry.lazy |= is_lazy;
            entry.eager &= !is_lazy;
            entry.enabled &= !is_orphan;
            if agent.is_none() {
                *attached_agents = std::mem::take(&mut attached);
            }
        }
    }
}

fn overrides(scope: &Node) -> Option<&Node> {
    scope.get("config").filter(|config| !config.is_blank())
}

/// Applies a JSON merge patch (RFC 7396).
fn merge(base: &Node, patch: &Node) -> Node {
    if !patch.is_map() {
        return patch.clone();
    }
    let mut changes: HashMap<_, _> = patch.members().iter().map(|(k, node)| (k, node)).collect();
    let mut members = Vec::new();
    for (key, old) in base.members() {
        let new = changes.remove(key).map_or_else(|| old.clone(), |change| merge(old, change));
        members.push((key.clone(), new));
    }
    members.extend(patch.members().iter().filter(|(key, _)| changes.contains_key(key)).cloned());
    members.retain(|(_, node)| !matches!(node.kind, Kind::Null));
    Node { offset: base.offset, kind: Kind::Map(members) }
}
