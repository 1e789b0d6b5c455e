//! Applies a manifest's rules to decide what is served.

mod approval;
mod fixed;
mod resources;
mod selection;
mod shape;

use std::{collections::HashMap, sync::Arc};

use mcpweave_registry_core::{
    Limits, Provider,
    config::{Parsed, Reader, Source},
    routing::{About, Mount, Surface},
};
use serde_json::json;

pub(crate) use mcpweave_shaping::Shape;

pub(crate) use self::{
    approval::{approver_of_workflows, marked, unmatched_marks},
    selection::{UpstreamSelection, described},
    shape::{shape_of, shaped},
};
use super::search::SearchProvider;
use crate::{Error, Manifest, Settings, manifest::Target};

/// Serves what a manifest selects from `providers`, which stand for the services that its
/// upstreams name. This takes no registry, and so no inline upstreams, workflows, chains or approvals.
pub fn curate(
    manifest: impl Into<Source>,
    providers: &HashMap<String, Arc<dyn Provider>>,
    settings: &Settings,
) -> Result<Arc<dyn Provider>, Error> {
    let (manifest, _) = Manifest::read_alone(&Parsed::read(&manifest.into())?, &Reader::default())?;
    if !manifest.workflows.is_empty()
        || !manifest.chains.is_empty()
        || !manifest.approval.is_empty()
    {
        return Err(Error::invalid("workflows, chains and approvals need a registry"));
    }
    manifest.check_encoder(settings)?;
    let (mut mounts, shape) = (Vec::new(), shape_of(&manifest, settings));
    for upstream in &manifest.upstreams {
        let provider = match &upstream.target {
            Target::Service(name) => providers.get(name),
            Target::Inline(_) => None,
        };
        let provider = provider.ok_or_else(|| {
            let (key, names) = (&upstream.key, json!(providers.keys().collect::<Vec<_>>()));
            Error::invalid(format!("the `service` of `{key}` must be one of {names}"))
        })?;
        mounts.extend(mount(&manifest, &upstream.key, provider.clone(), Some(&shape)));
    }
    let surface = Surface::new(Limits::default().start_wait);
    surface.set(mounts, Some(about(&manifest)));
    Ok(SearchProvider::new(surface, manifest.listed_in_search(settings)))
}

/// Returns a mount for what `manifest` selects from its upstream `key`, or `None` if it selects
/// nothing. Without a `shape`, results are unchanged regardless of the manifest.
pub(crate) fn mount(
    manifest: &Manifest,
    key: &str,
    provider: Arc<dyn Provider>,
    shape: Option<&Shape>,
) -> Option<Mount> {
    let selection = UpstreamSelection::new(manifest, key, provider.clone()).shaping(shape.cloned());
    (!selection.is_empty()).then(|| Mount::new(key, provider).selecting(Arc::new(selection)))
}

pub(crate) fn about(manifest: &Manifest) -> About {
    let mut about = About::default();
    (about.name, about.instructions) = (manifest.name.clone(), manifest.prompt.clone());
    about
}
