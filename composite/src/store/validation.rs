//! Checks a manifest against the services and workflows that are stored.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use mcpweave_registry_core::{
    Registry,
    config::{Diagnostic, Findings, Severity},
};

use super::{CompositeStore, binding::RegisteredServices};
use crate::{
    Error, Manifest, WorkflowRecord,
    manifest::{Target, Upstream},
};

type Calls = BTreeMap<String, BTreeSet<String>>;

/// Validates `manifest`. Problems with parts that `old` already had are only warnings, so that one
/// missing service or workflow does not block every later change.
///
/// Returns the tools that steps call, by upstream.
pub(crate) async fn validate(
    registry: &Registry,
    registered: &RegisteredServices,
    manifest: &Manifest,
    old: Option<&Manifest>,
    findings: &mut Findings<'_>,
) -> Result<Calls, Error> {
    let none = Manifest::default();
    let old = old.unwrap_or(&none);
    let mut report = |path: String, was_there: bool, mut problem: Diagnostic| {
        problem.severity = if was_there { Severity::Warning } else { Severity::Error };
        findings.add(&path, problem);
    };
    for (index, upstream) in manifest.upstreams.iter().enumerate() {
        if let Target::Service(service) = &upstream.target
            && let Err(problem) = registered.check(service)
        {
            report(format!("upstreams/{index}"), old.upstreams.contains(upstream), problem);
        }
    }
    let old_chains: HashSet<_> = old.chains.iter().map(|chain| &chain.name).collect();
    let mut calls = Calls::new();
    let mut note_call = |upstream: Option<&Upstream>, tool: &str| {
        if let Some(upstream) = upstream {
            calls.entry(upstream.key.clone()).or_default().insert(tool.to_owned());
        }
    };
    for (index, chain) in manifest.chains.iter().enumerate() {
        if let Some(error) = chain.steps.iter().find_map(|it| manifest.upstream(&it.upstream).err())
        {
            let problem =
                Diagnostic::error(format!("the chain `{}` cannot run: {error}", chain.name));
            report(format!("chains/{index}"), old.chains.contains(chain), problem);
        }
        for step in chain.steps.iter().filter(|_| !old_chains.contains(&chain.name)) {
            note_call(manifest.upstream(&step.upstream).ok(), &step.tool);
        }
    }
    for (index, name) in manifest.workflows.iter().enumerate() {
        let (path, was_there) = (format!("workflows/{index}"), old.workflows.contains(name));
        let store = CompositeStore(registry);
        let found = async {
            let record = store.workflow(name, None).await?;
            Ok::<_, Error>((
                record.enabled,
                store.workflow_set(record.read()?, WorkflowRecord::read).await?,
            ))
        };
        match found.await {
            Err(error) if error.is_storage() => return Err(error),
            Err(error) => report(path, was_there, Diagnostic::error(error.to_string())),
            Ok((enabled, workflow_set)) => {
                for (server, tool) in workflow_set.calls() {
                    note_call(registered.upstream(manifest, server).ok(), tool);
                }
                if let Err(mut problem) = registered.check_servers(manifest, &workflow_set) {
                    problem.message =
                        format!("the workflow `{name}` cannot run: {}", problem.message);
                    report(path, was_there, problem);
                } else if !enabled {
                    report(path, true, Diagnostic::warning(format!("`{name}` is disabled")));
                }
            }
        }
    }
    Ok(calls)
}
