//! Restricts how the management level `edit` may change a manifest.
//!
//! That level may only combine registered services. It cannot add a server of its own, and it
//! cannot redirect a secret that is hidden from it to another destination.

use std::collections::{HashMap, HashSet};

use mcpweave_registry_core::{
    Registry,
    config::{Endpoint, Entry},
};
use mcpweave_workflow::model::{ChainStep, WorkflowSet, secrets};
use serde_json::json;

use crate::{
    Error, Manifest, WorkflowRecord,
    manifest::{Rule, Target},
    store::{CompositeStore, binding::RegisteredServices},
};

pub(super) async fn confine(
    registry: &Registry,
    registered: &RegisteredServices,
    manifest: &mut Manifest,
    old: Option<&Manifest>,
) -> Result<(), Error> {
    let none = Manifest::default();
    let old = old.unwrap_or(&none);
    for upstream in &mut manifest.upstreams {
        if let Target::Inline(entry) = &upstream.target
            && !old.upstreams.iter().any(|it| it.target == upstream.target)
        {
            let same = registered.entries().filter(|(_, service)| is_same(entry, service));
            let service = same.map(|(name, _)| name).min().ok_or_else(|| {
                Error::Forbidden(format!(
                    "the upstream `{}` is not a registered service",
                    upstream.key
                ))
            })?;
            upstream.target = Target::Service(service.to_owned());
        }
    }
    // A name in `approve` can be an upstream's key or an alias, so even those must stay as they are.
    if !old.approval.is_empty()
        && (&manifest.approval, &manifest.upstreams, &manifest.tools)
            != (&old.approval, &old.upstreams, &old.tools)
    {
        return Err(Error::Forbidden(format!(
            "`{}` has tools that need approval, and this change could lift that",
            old.name
        )));
    }
    let is_moved = |key: &str| manifest.upstream(key).ok() != old.upstream(key).ok();
    let moved = |key: &str| {
        Error::Forbidden(format!("`{key}` is sent a secret, and this change could redirect it"))
    };
    let (before, after) = (by_upstream(old), by_upstream(manifest));
    for (key, rules) in &after {
        let Some(former) = before.get(key).filter(|former| keeps_secret(former, rules)) else {
            continue;
        };
        if is_moved(key) || former != rules && arguments_combine(&[&former[..], rules].concat()) {
            return Err(moved(key));
        }
    }
    let old_chains: HashMap<_, _> = old.chains.iter().map(|chain| (&chain.name, chain)).collect();
    for chain in manifest.chains.iter().filter(|chain| old_chains.get(&chain.name) == Some(chain)) {
        let is_diverted = |step: &&ChainStep| {
            manifest.upstream(&step.upstream).is_ok()
                && (is_moved(&step.upstream)
                    || manifest.fixing_rules(&step.upstream, &step.tool)
                        != old.fixing_rules(&step.upstream, &step.tool))
        };
        if secrets::has_secret(&json!(chain.steps))
            && let Some(step) = chain.steps.iter().find(is_diverted)
        {
            return Err(moved(&step.upstream));
        }
    }
    for name in &manifest.workflows {
        check_embedding(CompositeStore(registry), registered, name, manifest, old).await?;
    }
    Ok(())
}

fn is_same(inline: &Entry, service: &Entry) -> bool {
    let unstated = |entry: &Entry| {
        let mut entry = entry.clone();
        if let Endpoint::Remote(remote) = &mut entry.endpoint {
            remote.transport = None;
        }
        entry
    };
    unstated(inline) == unstated(service)
}

fn by_upstream(manifest: &Manifest) -> HashMap<&str, Vec<&Rule>> {
    let mut rules = HashMap::<_, Vec<_>>::new();
    for rule in &manifest.tools {
        rules.entry(rule.upstream.as_str()).or_default().push(rule);
    }
    rules
}

fn keeps_secret(before: &[&Rule], after: &[&Rule]) -> bool {
    let arguments = |rule: &&Rule| json!(rule.arguments);
    let hidden: HashSet<_> = before.iter().map(arguments).filter(secrets::has_secret).collect();
    after.iter().map(arguments).any(|arguments| hidden.contains(&arguments))
}

/// Checks whether a call could combine one rule's secret with another rule's address, or with none.
fn arguments_combine(rules: &[&Rule]) -> bool {
    let fixing = || rules.iter().filter(|rule| !rule.arguments.is_empty());
    let glob = fixing().find(|rule| rule.is_glob());
    glob.is_some_and(|glob| fixing().any(|other| other.arguments != glob.arguments))
}

/// Checks that the steps of a workflow with secrets keep their destinations. For a newly embedded
/// workflow, those are the destinations of a standalone run.
async fn check_embedding(
    store: CompositeStore<'_>,
    registered: &RegisteredServices,
    name: &str,
    manifest: &Manifest,
    old: &Manifest,
) -> Result<(), Error> {
    let was_embedded = old.workflows.iter().any(|it| it == name);
    // Every version counts, since deleting one brings the one before it into use.
    for record in store.workflows(Some(name)).await? {
        let workflow_set = match store.workflow_set(record.read()?, WorkflowRecord::read).await {
            Err(Error::Unknown { .. }) => WorkflowSet::of(record.read()?.into()),
            workflow_set => workflow_set?,
        };
        if !workflow_set.has_secrets() {
            continue;
        }
        for (server, tool) in workflow_set.calls() {
            let destination = |manifest| {
                // A fixed argument could be an address too.
                let upstream = registered.upstream(manifest, server).ok()?;
                Some((&upstream.target, manifest.fixing_rules(&upstream.key, tool)))
            };
            let Some(now) = destination(manifest) else { continue };
            let standalone = Target::Service(server.to_owned());
            let allowed =
                if was_embedded { destination(old) } else { Some((&standalone, Vec::new())) };
            if allowed != Some(now) {
                let what = format!("`{name}` has secrets, and this would choose where they go");
                return Err(Error::Forbidden(what));
            }
        }
    }
    Ok(())
}
