//! Marks the tools that a manifest's `approve` names, on every way from the composite to them.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::{
    ApprovalRule, CallContext, CallError, Catalog, Definition, Freshness, ListKind, Object,
    Provider, Request,
    config::{Approval, Approver, Diagnostic, glob_matches},
    routing::served_name,
};
use tokio::sync::watch;

use crate::{Manifest, manifest::Rule};

/// The marks for the tools of one upstream.
struct Marks {
    approval: Approval,
    key: String,
    rules: Vec<Rule>,
}

/// Returns `service` as the composite has to call its upstream `key`.
pub(crate) fn marked(
    manifest: &Manifest,
    key: &str,
    service: Arc<dyn Provider>,
) -> Arc<dyn Provider> {
    if manifest.approval.is_empty() {
        return service;
    }
    Arc::new(MarkingProvider { service, marks: Arc::new(Marks::new(manifest, key)) })
}

/// Returns who has to approve a run in which these workflows take part, if anyone.
pub(crate) fn approver_of_workflows<'a>(
    manifest: &Manifest,
    mut names: impl Iterator<Item = &'a str>,
) -> Option<Approver> {
    let is_named = |name| manifest.approval.globs().any(|glob| glob_matches(glob, name));
    names.any(is_named).then_some(manifest.approval.approver)
}

/// Returns a problem for each glob of `approve` that names no workflow, and no tool in the upstreams' `catalogs`.
pub(crate) fn unmatched_marks<'a>(
    manifest: &Manifest,
    catalogs: impl Iterator<Item = (&'a str, Arc<Catalog>)>,
) -> Vec<Diagnostic> {
    let mut names = manifest.workflows.clone();
    names.extend(manifest.chains.iter().map(|chain| chain.name.clone()));
    for (key, catalog) in catalogs {
        if catalog.missing.is_some() {
            return Vec::new();
        }
        let marks = Marks::new(manifest, key);
        names.extend(
            catalog.list(ListKind::Tools).iter().flat_map(|tool| marks.names_of(tool.key())),
        );
    }
    let unmatched =
        manifest.approval.globs().filter(|glob| !names.iter().any(|name| glob_matches(glob, name)));
    let problem = |glob: &String| {
        Diagnostic::warning(format!(
            "`approve` names `{glob}`, which is no tool of composite {}",
            manifest.name
        ))
        .suggesting(glob, names.iter().map(String::as_str))
    };
    unmatched.map(problem).collect()
}

impl Marks {
    fn new(manifest: &Manifest, key: &str) -> Self {
        let rules = manifest.tools.iter().filter(|rule| rule.upstream == key).cloned().collect();
        Self { approval: manifest.approval.clone(), key: key.to_owned(), rules }
    }

    /// Returns the upstream's own name for a tool, and each name under which it may be served.
    fn names_of(&self, tool: &str) -> Vec<String> {
        let aliases = self
            .rules
            .iter()
            .filter(|rule| rule.selects(tool))
            .filter_map(|rule| rule.alias.as_deref());
        let aliases = aliases.flat_map(|alias| [alias.to_owned(), served_name(None, alias)]);
        [tool.to_owned(), served_name(Some(&self.key), tool)].into_iter().chain(aliases).collect()
    }
}

/// The rules are left out, since their fixed arguments may be secrets.
impl fmt::Debug for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.approval.fmt(f)
    }
}

impl ApprovalRule for Marks {
    /// A tool that is marked under one of its names is marked under all, and in workflows' steps.
    fn approver(&self, tool: &Definition) -> Option<Approver> {
        let names = self.names_of(tool.key());
        let is_named =
            self.approval.globs().any(|glob| names.iter().any(|name| glob_matches(glob, name)));
        let may_be_destructive = || {
            let rules = self.rules.iter().filter(|rule| rule.selects(tool.key()));
            let (globs, exact): (Vec<_>, Vec<_>) = rules.partition(|rule| rule.is_glob());
            let usual = super::described(tool, globs.into_iter());
            match &exact[..] {
                [] => usual.may_be_destructive(),
                exact => exact
                    .iter()
                    .any(|rule| usual.with_annotations(&rule.annotations).may_be_destructive()),
            }
        };
        (is_named || self.approval.marks_destructive() && may_be_destructive())
            .then_some(self.approval.approver)
    }
}

struct MarkingProvider {
    service: Arc<dyn Provider>,
    marks: Arc<Marks>,
}

#[async_trait]
impl Provider for MarkingProvider {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.service.catalog()
    }

    async fn ready(&self, freshness: Freshness) {
        self.service.ready(freshness).await;
    }

    fn counts_calls(&self) -> bool {
        self.service.counts_calls()
    }

    async fn list_as_caller(&self, context: &CallContext) -> Result<(), CallError> {
        self.service.list_as_caller(context).await
    }

    async fn request(
        &self,
        mut request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        request.approval_rule = Some(self.marks.clone());
        self.service.request(request, context).await
    }
}
