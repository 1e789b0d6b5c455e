//! Prevents resources from bypassing a manifest's exclusions and fixed arguments.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, ListKind, Object, Provider, Request,
    config::Diagnostic,
    routing::{Offer, template_fit},
};
use percent_encoding::percent_decode_str;
use tokio::sync::watch;

use super::UpstreamSelection;
use crate::manifest::Rule;

impl UpstreamSelection {
    /// Returns the reason, if any, to withhold a resource or template that `rules` select.
    pub(super) fn reason_to_withhold(
        &self,
        kind: ListKind,
        resource: &Definition,
        rules: &[&Rule],
    ) -> Option<Diagnostic> {
        let withheld = |reason: String, fix| {
            let message = format!("`{:.200}` is withheld, since {reason}", resource.key());
            Some(Diagnostic::warning(message).with_fix(fix))
        };
        if let Some(tool) = resource.backing_tool() {
            let selecting: Vec<_> = self.tools.iter().filter(|rule| rule.selects(tool)).collect();
            if selecting.is_empty() && self.tools.iter().any(|rule| excludes(rule, tool)) {
                let fix = "exclude it from `resources` too";
                return withheld(format!("it runs the excluded tool `{tool}`"), fix);
            }
            let is_fixed = selecting.iter().any(|rule| !rule.arguments.is_empty());
            if is_fixed && rules.iter().all(|rule| rule.is_glob()) {
                let fix = "exclude it, or name it in `resources` to serve it anyway";
                return withheld(format!("it runs `{tool}` without its fixed arguments"), fix);
            }
        }
        // A server may treat `…/07` as `…/7`, and its other equivalent URIs are unknown.
        let exclusions = self.resources.iter().flat_map(|rule| &rule.exclude);
        let overlapping = exclusions
            .filter(|_| kind == ListKind::ResourceTemplates)
            .filter(|pattern| *pattern != resource.key())
            .find(|pattern| may_overlap(resource.key(), pattern))?;
        let reason = format!("it could give the excluded `{overlapping}` under another spelling");
        withheld(reason, "exclude the template too, and name the resources that are to be served")
    }

    /// Makes the provider refuse URIs that are backed by a tool whose resource is not offered.
    pub(super) fn guard_backing_tools(&self, offers: &mut [Offer]) {
        let backing = |offer: &Offer| offer.definition.backing_tool().map(str::to_owned);
        let allowed: HashSet<_> = offers.iter().filter_map(backing).collect();
        if allowed.is_empty() {
            return;
        }
        let guarded = Arc::new(GuardedProvider { provider: self.provider.clone(), allowed });
        for offer in offers.iter_mut().filter(|offer| offer.definition.backing_tool().is_some()) {
            offer.via = Some(guarded.clone());
        }
    }

    /// Checks that `uri`, which matches an offered template, would be read by no other template.
    pub(super) fn admits_unlisted(&self, uri: &str) -> bool {
        let decoded = percent_decode_str(uri).decode_utf8_lossy();
        let path = decoded.split(['?', '#']).next().unwrap_or_default();
        // A server would resolve these variants to the same resource, or to a parent of it.
        let is_excluded =
            |spelling: &&str| self.resources.iter().any(|rule| excludes(rule, spelling));
        if [uri, &decoded, path.trim_end_matches('/')].iter().any(is_excluded)
            || path.split(['/', '\\']).any(|segment| matches!(segment, "." | ".."))
        {
            return false;
        }
        let catalog = self.provider.catalog().borrow().clone();
        let templates = catalog.list(ListKind::ResourceTemplates);
        let offers = self.select(ListKind::ResourceTemplates, templates, |_, _| {});
        let offered = offers.iter().filter_map(|it| template_fit(it.definition.key(), uri)).max();
        let fits = |it: &Definition| [uri, &decoded].map(|uri| template_fit(it.key(), uri));
        templates.iter().flat_map(fits).max().flatten() <= offered
    }
}

pub(super) fn excludes(rule: &Rule, name: &str) -> bool {
    let mut filter = rule.filter();
    filter.include = None;
    !filter.allows(name)
}

/// Checks whether some URI could match both `template` and the glob `pattern`.
fn may_overlap(template: &str, pattern: &str) -> bool {
    let Some((glob_start, glob_end)) = literal_ends(pattern, &['*', '?'], &['*', '?']) else {
        return template_fit(template, pattern).is_some();
    };
    let (start, end) = literal_ends(template, &['{'], &['}']).unwrap_or((template, template));
    (start.starts_with(glob_start) || glob_start.starts_with(start))
        && (end.ends_with(glob_end) || glob_end.ends_with(end))
}

/// Returns the text before the first of `opening`, and the text after the last of `closing`.
fn literal_ends<'t>(
    text: &'t str,
    opening: &[char],
    closing: &[char],
) -> Option<(&'t str, &'t str)> {
    Some((text.split_once(opening)?.0, text.rsplit_once(closing)?.1))
}

/// A provider whose resources run only the `allowed` tools.
struct GuardedProvider {
    provider: Arc<dyn Provider>,
    allowed: HashSet<String>,
}

#[async_trait]
impl Provider for GuardedProvider {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.provider.catalog()
    }

    async fn request(
        &self,
        mut request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let catalog = self.catalog().borrow().clone();
        let tools = catalog.list(ListKind::Tools).iter().map(Definition::key);
        let forbidden = tools.filter(|tool| !self.allowed.contains(*tool));
        request.forbidden_tools.extend(forbidden.map(str::to_owned));
        self.provider.request(request, context).await
    }
}
