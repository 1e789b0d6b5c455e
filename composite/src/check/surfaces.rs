//! What scopes and composites would serve, given their upstreams' catalogs.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, ListKind, Object, Provider, Request,
    config::{Diagnostic, Parsed, Severity, ToolFilter},
    routing::{Mount, Surface},
};
use tokio::sync::watch;

use super::Checker;
use crate::{
    Error, Manifest,
    composites::vet,
    curation::{self, Picks, Shape},
    findings::Findings,
    inventory::{Reach, Slot},
    manifest::{Rule, Upstream},
    search::Searching,
    serving,
    workflow::Workflow,
};

/// A catalog with nothing behind it.
struct Listed(watch::Sender<Arc<Catalog>>);

#[async_trait]
impl Provider for Listed {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.0.subscribe()
    }

    async fn request(&self, request: Request, _: &CallContext) -> Result<Object, CallError> {
        Err(CallError::not_found(&request, None))
    }
}

fn listed(catalog: &Arc<Catalog>) -> Arc<dyn Provider> {
    Arc::new(Listed(watch::Sender::new(catalog.clone())))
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
    pub(super) fn scope(&mut self, agent: Option<&str>, slots: &[Slot]) {
        let mount = |slot: &Slot| Some(Mount::new(slot.name(), listed(self.catalogs.get(slot)?)));
        let surface = surface(slots.iter().filter_map(mount).collect());
        for clash in clashes(&surface) {
            let second = slots.iter().find(|slot| clash.service.as_deref() == Some(slot.name()));
            second.into_iter().for_each(|slot| self.places.at_upstream(slot, clash.clone(), ""));
        }
        let fix = "serve it with `--search`, or make a composite";
        for mut note in super::cost::notes(&tools_of(&*surface)) {
            note.service =
                Some(agent.map_or("all services".into(), |agent| format!("agent {agent}")));
            self.places.add(note, fix);
        }
    }

    pub(super) async fn composite(&mut self, reach: &Reach) -> Result<(), Error> {
        let manifest = &reach.manifest;
        // A config's manifests have met this as they were loaded.
        if !self.places.is_of_config() {
            self.vet(manifest).await?;
        }
        let (settings, mut mounts) = (&self.composites.hub.settings, Vec::new());
        let shape = Shape::of(manifest, settings);
        for (upstream, index) in manifest.upstreams.iter().zip(0..) {
            let slot = Slot::of_upstream(manifest, upstream);
            if self.inventory.is_disabled(&slot) {
                let problem =
                    format!("`{}` is disabled, so nothing of it is served or checked", slot.name());
                // An inline one is switched off in this very manifest, and so on purpose.
                let is_meant = matches!(slot, Slot::Inline { .. });
                let finding =
                    if is_meant { Diagnostic::note(problem) } else { Diagnostic::warning(problem) };
                let fix = "enable it, or take it out of the manifest";
                self.places.in_composite(manifest, &format!("upstreams/{index}"), finding, fix);
            }
            let Some(catalog) = self.catalogs.get(&slot).cloned() else { continue };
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
        let (mut own, workflows) = (Catalog::default(), reach.workflows.iter().map(|it| &*it.root));
        own.list_mut(ListKind::Tools)
            .extend(workflows.chain(&chains).filter_map(serving::definition));
        let is_whole = manifest
            .upstreams
            .iter()
            .all(|it| self.catalogs.contains_key(&Slot::of_upstream(manifest, it)));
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
        let front = Searching::new(surface, manifest.listed_in_search(settings));
        let served = tools_of(&*self.composites.manage(front, Some(&manifest.name), None));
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

    async fn vet(&mut self, manifest: &Manifest) -> Result<(), Error> {
        let document = Parsed::read(&manifest.to_value().into())?;
        let mut findings = Findings::new(&document);
        vet(self.shelf.0, &self.inventory.registered, manifest, None, &mut findings).await?;
        let found = match findings.finish(Some(())) {
            Ok(((), found)) | Err(Error::Invalid(found)) => found,
            Err(other) => return Err(other),
        };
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

    /// Reports each rule for `upstream` that misses, and gives the manifest as it can be judged.
    fn selection(
        &mut self,
        manifest: &Manifest,
        upstream: &Upstream,
        catalog: &Arc<Catalog>,
    ) -> Manifest {
        let mut judged = manifest.clone();
        if self.options.offline {
            // A lock has neither these nor the tools that an inline upstream's globs leave out.
            (judged.prompts, judged.resources) = Default::default();
            if matches!(Slot::of_upstream(manifest, upstream), Slot::Inline { .. }) {
                for rule in judged.tools.iter_mut().filter(|rule| rule.upstream == upstream.key) {
                    let excludes = |pattern: &String| {
                        let excluded = Rule { pattern: pattern.clone(), ..Rule::default() };
                        catalog.list(ListKind::Tools).iter().any(|it| excluded.selects(it.key()))
                    };
                    rule.exclude.retain(excludes);
                }
            }
        }
        let (picks, fix) =
            (Picks::new(&judged, &upstream.key, listed(catalog)), self.missing_tool_fix());
        let kinds = [ListKind::Tools, ListKind::Prompts, ListKind::Resources];
        for (kind, (list, rules)) in kinds.into_iter().zip(judged.rule_lists()) {
            picks.select(kind, catalog.list(kind), |rule, mut finding| {
                let index = rules.iter().position(|it| it == rule).unwrap_or_default();
                finding.severity = Severity::Error;
                finding.message =
                    format!("among the {list} of `{}`, {}", upstream.key, finding.message);
                self.places.in_composite(manifest, &format!("{list}/{index}"), finding, fix);
            });
        }
        judged
    }
}

fn tools_of(provider: &dyn Provider) -> Vec<Definition> {
    provider.catalog().borrow().list(ListKind::Tools).to_vec()
}
