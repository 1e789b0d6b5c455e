//! MCP Apps: tools that have a *view*, an HTML page that a *host* shows beside their results.

use crate::{Caller, Definition, Json, Object};

/// The id of the MCP Apps extension.
pub const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";
/// The start of every view's URI.
pub const VIEW_SCHEME: &str = "ui://";

const META: &str = "_meta";
const UI: &str = "ui";
const RESOURCE_URI: &str = "resourceUri";
const VISIBILITY: &str = "visibility";
/// The keys directly in `_meta` that name a view: an earlier spelling, and ChatGPT's.
const FLAT_KEYS: [&str; 2] = ["ui/resourceUri", "openai/outputTemplate"];

impl Caller {
    /// Returns whether the caller has declared that it shows views.
    pub fn hosts_apps(&self) -> bool {
        self.extensions().get(APPS_EXTENSION).is_some()
    }

    /// Returns this caller as one that shows no views, for a call whose view it could not find.
    #[must_use]
    pub fn without_apps(&self) -> Self {
        let (mut caller, mut extensions) = (self.clone(), self.extensions());
        extensions.remove(APPS_EXTENSION);
        let declared = self.capabilities.as_ref().and_then(Json::to_object);
        caller.capabilities =
            declared.map(|all| Json::from(&all.with("extensions", Json::from(&extensions))));
        caller
    }
}

impl Definition {
    /// Returns the URIs of the tool's views. There is more than one only if its keys disagree.
    pub fn views(&self) -> Vec<String> {
        let Some(meta) = self.body().get_object(META) else { return Vec::new() };
        let ui = meta.get_object(UI).unwrap_or_default();
        let named = FLAT_KEYS.iter().map(|key| meta.get_str(key)).chain([ui.get_str(RESOURCE_URI)]);
        let mut views: Vec<String> =
            named.flatten().filter(|uri| uri.starts_with(VIEW_SCHEME)).map(Into::into).collect();
        views.dedup();
        views
    }

    /// Returns whether a model may see and call the tool.
    pub fn is_for_models(&self) -> bool {
        self.is_visible_to("model")
    }

    /// Returns whether its server's views may call the tool.
    pub fn is_for_views(&self) -> bool {
        self.is_visible_to("app")
    }

    fn is_visible_to(&self, audience: &str) -> bool {
        let listed = || self.body().get_object(META)?.get_object(UI)?.get(VISIBILITY)?.items();
        listed().is_none_or(|mut all| all.any(|it| it.as_str().as_deref() == Some(audience)))
    }

    #[doc(hidden)]
    pub fn with_views_at(&self, moved: impl Fn(&str) -> Option<String>) -> Self {
        let rewrite = |object: &mut Object, key: &str| {
            if let Some(uri) = object.get_str(key).and_then(|uri| moved(&uri)) {
                object.set(key, Json::string(&uri));
            }
        };
        let mut meta = self.body().get_object(META).unwrap_or_default();
        FLAT_KEYS.iter().for_each(|key| rewrite(&mut meta, key));
        if let Some(mut ui) = meta.get_object(UI) {
            rewrite(&mut ui, RESOURCE_URI);
            meta.set(UI, Json::from(&ui));
        }
        self.with_body(self.body().clone().with(META, Json::from(&meta)))
    }

    #[doc(hidden)]
    pub fn only_for_views(&self) -> Self {
        let meta = self.body().get_object(META).unwrap_or_default();
        let ui = meta.get_object(UI).unwrap_or_default();
        let ui = ui.with(VISIBILITY, [Json::string("app")].into_iter().collect());
        let meta = meta.with(UI, Json::from(&ui));
        self.with_body(self.body().clone().with(META, Json::from(&meta)))
    }
}
