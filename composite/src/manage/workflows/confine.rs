//! Restricts which workflows the management level `edit` may write.

use std::collections::HashSet;

use mcpweave_workflow::model::WorkflowSet;

use crate::{Error, store::CompositeStore};

/// Rejects a workflow that reads the environment, or that runs or is run by one with secrets.
pub(super) async fn confine(
    store: CompositeStore<'_>,
    workflow_set: &WorkflowSet,
) -> Result<(), Error> {
    let name = &workflow_set.root.name;
    if let Some(variable) = workflow_set.root.env.first() {
        return Err(Error::Forbidden(format!("`{name}` would read `$env.{variable}`")));
    }
    // Every version counts, since deleting one brings the one before it into use.
    let all: Vec<_> = store.workflows(None).await?.iter().filter_map(|it| it.read().ok()).collect();
    let reached_from = |start: Vec<&str>| {
        let mut reached = HashSet::new();
        let mut next: Vec<_> = start.into_iter().map(str::to_owned).collect();
        while let Some(name) = next.pop() {
            let versions = all.iter().filter(|workflow| workflow.name == name);
            if reached.insert(name.clone()) {
                next.extend(versions.flat_map(|workflow| workflow.nested()).map(str::to_owned));
            }
        }
        reached
    };
    let with_secrets: Vec<_> = all.iter().filter(|workflow| workflow.has_secrets()).collect();
    if reached_from(with_secrets.iter().flat_map(|it| it.nested()).collect()).contains(name) {
        return Err(Error::Forbidden(format!("`{name}` is run by a workflow that has secrets")));
    }
    let below = reached_from(workflow_set.root.nested().collect());
    match with_secrets.iter().find(|workflow| below.contains(&workflow.name)) {
        Some(other) => {
            Err(Error::Forbidden(format!("`{name}` would run `{}`, which has secrets", other.name)))
        }
        None => Ok(()),
    }
}
