//! Shrinks tool results according to a manifest's `output`, `select` and `max_bytes`.

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave_registry_core::{CallContext, CallError, Catalog, Object, Provider, Request};
use mcpweave_shaping::Shape;
use tokio::sync::watch;

use crate::manifest::Rule;

/// Larger results are reshaped on a blocking thread, so that they do not delay other calls.
const LARGE_BYTES: usize = 64 * 1024;

/// Returns the manifest-wide settings, which apply to all its tools.
pub(crate) fn shape_of(manifest: &crate::Manifest, settings: &crate::Settings) -> Shape {
    let mut shape = Shape::default();
    (shape.output, shape.max_bytes) = (manifest.output, manifest.max_bytes);
    shape.encoder = settings.encoder.clone();
    shape
}

/// Returns a copy of `shape` with the settings of `rules` applied. Later rules win.
pub(super) fn with_rules(shape: &Shape, rules: &[&Rule]) -> Shape {
    let mut shape = shape.clone();
    for rule in rules {
        let select =
            rule.select.as_ref().map(|path| path.split('.').map(|key| key.trim().into()).collect());
        shape.output = rule.output.or(shape.output);
        shape.select = select.or(shape.select);
        shape.max_bytes = rule.max_bytes.or(shape.max_bytes).filter(|&limit| limit > 0);
    }
    shape
}

/// Wraps `provider`. Returns `None` if there is nothing to do, so that results pass unparsed.
pub(crate) fn shaped(shape: Shape, provider: &Arc<dyn Provider>) -> Option<Arc<dyn Provider>> {
    let is_needed = shape.is_needed();
    is_needed
        .then(|| Arc::new(ShapedProvider { provider: provider.clone(), shape: shape.into() }) as _)
}

struct ShapedProvider {
    provider: Arc<dyn Provider>,
    shape: Arc<Shape>,
}

#[async_trait]
impl Provider for ShapedProvider {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.provider.catalog()
    }

    fn counts_calls(&self) -> bool {
        self.provider.counts_calls()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        if request.is_from_view {
            return self.provider.request(request, context).await;
        }
        // The host gives the structured content to the tool's view, and the text to the model.
        let has_view = || {
            self.catalog().borrow().tool(&request.target).is_some_and(|it| !it.views().is_empty())
        };
        let keeps_structure = context.caller().hosts_apps() && has_view();
        let result = self.provider.request(request, context).await?;
        let (shape, is_large) = (self.shape.clone(), result.text_len() > LARGE_BYTES);
        let apply =
            move || match result.get("structuredContent").filter(|_| keeps_structure).cloned() {
                Some(structure) => shape.apply(result).with("structuredContent", structure),
                None => shape.apply(result),
            };
        if !is_large {
            return Ok(apply());
        }
        let shaped = tokio::task::spawn_blocking(apply).await;
        shaped.map_err(|error| CallError::Unavailable(format!("its result was lost: {error}")))
    }
}
