//! Checks what scopes and composites would serve, given their upstreams' catalogs.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, ListKind, Object, Provider, Request,
    config::{Diagnostic, Findings, Parsed, Severity, ToolFilter},
    routing::{Mount, Surface},
};
use mcpweave_workflow::model::Workflow;
use tokio::sync::watch;

use super::Checker;
use crate::{
    Error, Manifest,
    manifest::{Rule, Upstream},
    serve::{
        self,
        curation::{self, UpstreamSelection},
        search::SearchProvider,
    },
    store::{
        targets::{ResolvedComposite, UpstreamId},
        validation::validate,
    },
};

/// A provider that lists a fixed catalog and fails every request.
struct StaticProvider(watch::Sender<Arc<Catalog>>);

#[async_trait]
impl Provider for StaticProvider {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.0.subscribe()
    }

    async fn request(&self, request: Request, _: &CallContext) -> Result<Object, CallError> {
        Err(CallError::not_found(&request, None))
    }
}

fn listed(catalog: &Arc<Catalog>) -> Arc<dyn Provider> {
    Arc::new(StaticProvider(watch::Sender::new(catalog.clone())))
}

fn surface(mounts: Vec<Mount>) -> Arc<Surface> {
    let surface = Surface::new(Duration::ZERO);
    surface.set(mounts, None);
    surface
}

fn clashes(surface: &Surface) -> impl Iterator<Item = Diagnostic> + use<> {
    surface.warnings().into_iter().filter(Diagnostic::is_error)
}

impl Checker<'_> {
    pub(super) fn scope(&mut self, agent: Option<&str>, upstream_ids: &[UpstreamId]) {
        let mount = |upstream_id: &UpstreamId| {
            Some(Mount::new(upstream_id.name(), listed(self.catalogs.get(upstream_id)?)))
        };
        let surface = surface(upstream_ids.iter().filter_map(mount).collect());
        for clash in clashes(&surface) {
            let second = upstream_ids
                .iter()
                .find(|upstream_id| clash.service.as_deref() == Some(upstream_id.name()));
            second
                .into_iter()
                .for_each(|upstream_id| self.places.at_upstream(upstream_id, clash.clone(), ""));
        }
        let fix = "serve it with `--search`, or make a composite";
        for mut note in super::cost::notes(&tools_of(&*surface)) {
            note.service =
                Some(agent.map_or("all services".into(), |agent| format!("agent {agent}")));
            self.places.add(note, fix);
        }
    }

    pub(super) async fn composite(&mut self, resolved: &ResolvedComposite) -> Result<(), Error> {
        let manifest = &resolved.manifest;
        // Manifests from a config file were already validated when it was loaded.
        if !self.places.has_config_file() {
            self.validate(manifest).await?;
        }
        let (settings, mut mounts) = (&self.composites.state.settings, Vec::new());
        let shape = curation::shape_of(manifest, settings);
        for (upstream, index) in manifest.upstreams.iter().zip(0..) {
            let upstream_id = UpstreamId::of_upstream(manifest, upstream);
            if self.targets.is_disabled(&upstream_id) {
                let problem = format!(
                    "`{}` is disabled, so nothing of it is served or checked",
                    upstream_id.name()
                );
                // An inline upstream is disabled in this same manifest, so that is intentional.
                let is_intentional = matches!(upstream_id, UpstreamId::Inline { .. });
                let finding = if is_intentional {
                    Diagnostic::note(problem)
                } else {
                    Diagnostic::warning(problem)
                };
                let fix = "enable it, or take it out of the manifest";
                self.places.in_composite(manifest, &format!("upstreams/{index}"), finding, fix);
            }
            let Some(catalog) = self.catalogs.get(&upstream_id).cloned() else { continue };
            let selection = self.selection(manifest, upstream, &catalog);
            mounts.extend(curation::mount(
                &selection,
                &upstream.key,
                listed(&catalog),
                Some(&shape),
            ));
        }
        let chains: Vec<_> =
            manifest.chains.iter().filter_map(|it| Workflow::of_chain(it).ok()).collect();
        let (mut own, workflows) =
            (Catalog::default(), resolved.workflows.iter().map(|it| &*it.root));
        own.list_mut(ListKind::Tools)
            .extend(workflows.chain(&chains).filter_map(serve::definition));
        let is_whole = manifest
            .upstreams
            .iter()
            .all(|it| self.catalogs.contains_key(&UpstreamId::of_upstream(manifest, it)));
        mounts.push(Mount::new("the workflows", listed(&Arc::new(own))).unprefixed());
        let surface = surface(mounts);
        clashes(&surface).for_each(|clash| self.places.in_composite(manifest, "tools", clash, ""));

        let tools = tools_of(&*surface);
        let mut kept = ToolFilter::default();
        kept.include = Some(manifest.listed.clone());
        let (_, unknown) = kept.apply(&tools.iter().map(Definition::key).collect::<Vec<_>>());
        for finding in unknown.into_iter().filter(|_| is_whole) {
            self.places.in_composite(
                manifest,
                "listed",
                finding,
                "use a name that `mcpweave tools` shows",
            );
        }
        let catalog_of =
            |upstream| self.catalogs.get(&UpstreamId::of_upstream(manifest, upstream)).cloned();
        let catalogs = manifest.upstreams.iter().filter_map(|it| Some((&*it.key, catalog_of(it)?)));
        for mut finding in
            curation::unmatched_marks(manifest, catalogs).into_iter().filter(|_| is_whole)
        {
            finding.severity = Severity::Error;
            self.places.in_composite(
                manifest,
                "approve",
                finding,
                "use a name that `mcpweave tools` shows",
            );
        }
        let provider = SearchProvider::new(surface, manifest.listed_in_search(settings));
        let served = tools_of(&*self.composites.manage(provider, Some(&manifest.name), None));
        let fix = "select fewer tools, or set `search: true`";
        for note in super::cost::notes(&served) {
            self.places.in_composite(manifest, "", note, fix);
        }
        if let Some(excess) =
            manifest.budget.and_then(|budget| super::cost::excess(&served, budget, is_whole))
        {
            self.places.in_composite(
                manifest,
                "budget",
                excess,
                &format!("{fix}, or raise the budget"),
            );
        }
        Ok(())
    }

    async fn validate(&mut self, manifest: &Manifest) -> Result<(), Error> {
        let document = Parsed::read(&manifest.to_value().into())?;
        let mut findings = Findings::new(&document);
        validate(self.store.0, &self.targets.registered, manifest, None, &mut findings).await?;
        let (Ok(((), found)) | Err(found)) = findings.finish(Some(()));
        for finding in found {
            self.places.in_composite(
                manifest,
                "",
                finding,
                "put it back, or take it out of the manifest",
            );
        }
        Ok(())
    }

    /// Reports the problems with the rules for `upstream`, and returns the manifest without the
    /// rules that cannot be checked.
    fn selection(
        &mut self,
        manifest: &Manifest,
        upstream: &Upstream,
        catalog: &Arc<Catalog>,
    ) -> Manifest {
        let mut checkable = manifest.clone();
        if self.options.offline {
            // A lock has no prompts or resources, nor the excluded tools of an inline upstream.
            (checkable.prompts, checkable.resources) = Default::default();
            if matches!(UpstreamId::of_upstream(manifest, upstream), UpstreamId::Inline { .. }) {
                for rule in checkable.tools.iter_mut().filter(|rule| rule.upstream == upstream.key)
                {
                    let excludes = |pattern: &String| {
                        let excluded = Rule { pattern: pattern.clone(), ..Rule::default() };
                        catalog.list(ListKind::Tools).iter().any(|it| excluded.selects(it.key()))
                    };
                    rule.exclude.retain(excludes);
                }
            }
        }
        let (selection, fix) = (
            UpstreamSelection::new(&checkable, &upstream.key, listed(catalog)),
            self.missing_tool_fix(),
        );
        let kinds = [ListKind::Tools, ListKind::Prompts, ListKind::Resources];
        for (kind, (list, rules)) in kinds.into_iter().zip(checkable.rule_lists()) {
            selection.select(kind, catalog.list(kind), |rule, mut finding| {
                let index = rules.iter().position(|it| it == rule).unwrap_or_default();
                finding.severity = Severity::Error;
                finding.message =
                    format!("among the {list} of `{}`, {}", upstream.key, finding.message);
                self.places.in_composite(manifest, &format!("{list}/{index}"), finding, fix);
            });
        }
        checkable
    }
}

fn tools_of(provider: &dyn Provider) -> Vec<Definition> {
    provider.catalog().borrow().list(ListKind::Tools).to_vec()
}
