use std::sync::Arc;

use super::naming::Namespace;
use crate::{
    Definition, ListKind, Provider, Request,
    config::{Diagnostic, ToolFilter},
};

/// A provider that is mounted in a [`Surface`](super::Surface).
#[derive(Clone)]
#[must_use]
pub struct Mount {
    pub(super) key: String,
    namespace: Namespace,
    /// The prefix that qualifies the mount's URIs; `None` for an unprefixed mount.
    pub(super) uri_prefix: Option<Arc<str>>,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) selection: Option<Arc<dyn Selection>>,
}

/// Selects which of a provider's items are served. The other items cannot be requested.
pub trait Selection: Send + Sync {
    /// Returns the items to serve from one of the provider's lists. Problems go into `warnings`.
    fn offers(
        &self,
        kind: ListKind,
        listed: &[Definition],
        warnings: &mut Vec<Diagnostic>,
    ) -> Vec<Offer>;

    /// Returns whether an offer could have this [`alias`](Offer::alias) once the lists are known.
    fn has_alias(&self, name: &str) -> bool;

    /// Returns whether `tool`, if listed, would be offered under `alias` (`None` for no alias).
    fn would_offer(&self, tool: &str, alias: Option<&str>) -> bool;

    /// Returns whether an unlisted `uri` that matches an offered template may be read.
    fn admits(&self, uri: &str) -> bool;
}

/// Serves everything but the tools that the filter removes, and the resources that run those.
impl Selection for ToolFilter {
    fn offers(&self, kind: ListKind, listed: &[Definition], _: &mut Vec<Diagnostic>) -> Vec<Offer> {
        let is_served = |item: &&Definition| {
            let tool = if kind == ListKind::Tools { Some(item.key()) } else { item.backing_tool() };
            tool.is_none_or(|tool| self.allows(tool))
        };
        listed.iter().filter(is_served).cloned().map(Offer::from).collect()
    }

    fn has_alias(&self, _: &str) -> bool {
        false
    }

    fn would_offer(&self, tool: &str, alias: Option<&str>) -> bool {
        alias.is_none() && self.allows(tool)
    }

    fn admits(&self, _: &str) -> bool {
        true
    }
}

/// One item that a [`Selection`] serves.
#[non_exhaustive]
pub struct Offer {
    /// The definition to list, still under the provider's own name for it.
    pub definition: Definition,
    /// The name to serve a tool or prompt under, instead of `<key>_<name>`.
    pub alias: Option<String>,
    /// The provider that handles the item's requests instead of the mount's provider.
    pub via: Option<Arc<dyn Provider>>,
}

impl From<Definition> for Offer {
    fn from(definition: Definition) -> Self {
        Self { definition, alias: None, via: None }
    }
}

impl Mount {
    /// Mounts all of `provider`, with its tools and prompts named `<key>_<name>`.
    pub fn new(key: &str, provider: Arc<dyn Provider>) -> Self {
        let namespace = Namespace::new(key);
        let uri_prefix = Some(namespace.uri_prefix().into());
        Self { key: key.to_owned(), namespace, uri_prefix, provider, selection: None }
    }

    /// Leaves the key out of the served names, so that it appears only in messages.
    pub fn unprefixed(self) -> Self {
        Self { namespace: Namespace::NONE, uri_prefix: None, ..self }
    }

    /// Serves only what `selection` offers.
    pub fn selecting(self, selection: Arc<dyn Selection>) -> Self {
        Self { selection: Some(selection), ..self }
    }

    pub(super) fn offers(
        &self,
        kind: ListKind,
        listed: &[Definition],
        warnings: &mut Vec<Diagnostic>,
    ) -> Vec<Offer> {
        match &self.selection {
            Some(selection) => selection.offers(kind, listed, warnings),
            None => listed.iter().cloned().map(Offer::from).collect(),
        }
    }

    /// Returns the served name of the provider's item `name`, unless that has an alias.
    pub(super) fn usual_name(&self, name: &str) -> String {
        self.namespace.served_name(name)
    }

    pub(super) fn served_name(&self, offer: &Offer) -> String {
        match &offer.alias {
            Some(alias) => Namespace::NONE.served_name(alias),
            None => self.usual_name(offer.definition.key()),
        }
    }

    /// Returns whether the provider's `tool`, if it were listed, would be served as `name`.
    pub(super) fn would_serve(&self, tool: &str, name: &str) -> bool {
        let offers = |alias| self.selection.as_ref().map(|it| it.would_offer(tool, alias));
        offers(Some(name)).unwrap_or(false)
            || self.namespace.served_name(tool) == name && offers(None).unwrap_or(true)
    }

    pub(super) fn could_serve(&self, request: &Request) -> bool {
        request.method.list().has_uris()
            || self.namespace.could_serve(&request.target)
            || self.selection.as_ref().is_some_and(|it| it.has_alias(&request.target))
    }
}
