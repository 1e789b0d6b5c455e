//! What a manifest selects from one upstream.

use std::{collections::HashMap, sync::Arc};

use mcpweave_registry_core::{
    Definition, Json, ListKind, Provider,
    config::Diagnostic,
    routing::{Offer, Selection},
};

use super::{
    Shape,
    fixed::ArgumentFixer,
    shape::{shaped, with_rules},
};
use crate::{Manifest, manifest::Rule};

/// Each suggestion scans every name, so only this many unmatched rules get one.
const MAX_MISSES: usize = 100;

pub(crate) struct UpstreamSelection {
    /// Names the composite and the upstream in messages.
    label: String,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) tools: Vec<Rule>,
    prompts: Vec<Rule>,
    pub(super) resources: Vec<Rule>,
    shape: Option<Shape>,
}

/// The rules that select one tool, prompt or resource.
#[derive(Default)]
struct Matches<'r> {
    globs: Vec<&'r Rule>,
    exact: Vec<&'r Rule>,
}

impl UpstreamSelection {
    pub(crate) fn new(manifest: &Manifest, key: &str, provider: Arc<dyn Provider>) -> Self {
        let [tools, prompts, resources] = manifest
            .rule_lists()
            .map(|(_, rules)| rules.iter().filter(|rule| rule.upstream == key).cloned().collect());
        let label = format!("composite {}, upstream {key}", manifest.name);
        Self { label, provider, tools, prompts, resources, shape: None }
    }

    pub(super) fn shaping(self, shape: Option<Shape>) -> Self {
        Self { shape, ..self }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.prompts.is_empty() && self.resources.is_empty()
    }

    fn matches<'a>(
        &'a self,
        kind: ListKind,
        listed: &'a [Definition],
        warn: &mut impl FnMut(&Rule, Diagnostic),
    ) -> HashMap<&'a str, Matches<'a>> {
        let rules = match kind {
            ListKind::Tools => &self.tools,
            ListKind::Prompts => &self.prompts,
            _ => &self.resources,
        };
        let mut matches: HashMap<_, _> =
            listed.iter().map(|it| (it.key(), Matches::default())).collect();
        // A resource rule also covers templates, and is unmatched only if it matches neither.
        let catalog = self.provider.catalog().borrow().clone();
        let counterparts = match kind {
            ListKind::Resources => catalog.list(ListKind::ResourceTemplates),
            ListKind::ResourceTemplates => catalog.list(ListKind::Resources),
            _ => &[],
        };
        let withheld = catalog.withheld.iter().filter(|_| kind == ListKind::Tools);
        let withheld = withheld.filter_map(|it| Some((it.tool.as_deref()?, it)));
        for (tool, withheld) in withheld.clone() {
            if let Some(rule) = rules.iter().find(|rule| rule.selects(tool)) {
                warn(rule, Diagnostic::warning(withheld.to_string()));
            }
        }
        let names = listed.iter().chain(counterparts).map(Definition::key);
        let names: Vec<_> = names.chain(withheld.map(|(tool, _)| tool)).collect();
        let mut misses = 0;
        for rule in rules {
            if !rule.is_glob()
                && let Some(found) = matches.get_mut(rule.pattern.as_str())
            {
                found.exact.push(rule);
            } else if rule.is_glob() || misses < MAX_MISSES {
                misses += usize::from(!rule.is_glob());
                let (selected, warnings) = rule.filter().apply(&names);
                warnings.into_iter().for_each(|warning| warn(rule, warning));
                for name in selected {
                    matches.get_mut(name).into_iter().for_each(|found| found.globs.push(rule));
                }
            }
        }
        matches
    }

    /// Returns what is served from one list. `warn` receives each problem with its rule.
    pub(crate) fn select(
        &self,
        kind: ListKind,
        listed: &[Definition],
        mut warn: impl FnMut(&Rule, Diagnostic),
    ) -> Vec<Offer> {
        let matches = self.matches(kind, listed, &mut warn);
        let fixer = ArgumentFixer::new(listed, &self.provider);
        let mut offers = Vec::new();
        for definition in listed {
            let Some(Matches { globs, exact }) = matches.get(definition.key()) else { continue };
            let by_glob_alone = (exact.is_empty() && !globs.is_empty()).then_some(None);
            for own in exact.iter().copied().map(Some).chain(by_glob_alone) {
                let rules: Vec<_> = globs.iter().copied().chain(own).collect();
                if let Some(reason) = self.reason_to_withhold(kind, definition, &rules) {
                    warn(rules[0], reason);
                    continue;
                }
                let mut offer = Offer::from(described(definition, rules.iter().copied()));
                offer.alias = own.and_then(|rule| rule.alias.clone());
                if !fixer.apply(&mut offer, &rules, &mut warn) {
                    continue;
                }
                if kind == ListKind::Tools
                    && let Some(shape) = &self.shape
                {
                    let shape = with_rules(shape, &rules);
                    offer.definition = shape.adjust_definition(offer.definition);
                    offer.via =
                        shaped(shape, offer.via.as_ref().unwrap_or(&self.provider)).or(offer.via);
                }
                if offer.definition != *definition {
                    let mut warnings = Vec::new();
                    let mended = offer.definition.mended(kind, &mut warnings);
                    warnings.into_iter().for_each(|warning| warn(rules[rules.len() - 1], warning));
                    let Some(mended) = mended else { continue };
                    offer.definition = mended;
                }
                offers.push(offer);
            }
        }
        if kind == ListKind::Tools {
            self.warn_of_view_tools(listed, &offers, &mut warn);
        }
        offers
    }

    /// A view fails without the tools that only it calls, and those are easy to overlook.
    fn warn_of_view_tools(
        &self,
        listed: &[Definition],
        offers: &[Offer],
        warn: &mut impl FnMut(&Rule, Diagnostic),
    ) {
        let Some(shown) = offers.iter().map(|it| &it.definition).find(|it| !it.views().is_empty())
        else {
            return;
        };
        let Some(rule) = self.tools.iter().find(|rule| rule.selects(shown.key())) else { return };
        let is_decided = |tool: &str| {
            self.tools
                .iter()
                .any(|rule| rule.selects(tool) || super::resources::excludes(rule, tool))
        };
        for tool in listed.iter().filter(|it| !it.is_for_models() && !is_decided(it.key())) {
            let message = format!(
                "the view of `{}` may need `{}`, which is not selected",
                shown.key(),
                tool.key()
            );
            warn(rule, Diagnostic::warning(message).with_fix("select it; no model will see it"));
        }
    }
}

impl Selection for UpstreamSelection {
    fn offers(
        &self,
        kind: ListKind,
        listed: &[Definition],
        warnings: &mut Vec<Diagnostic>,
    ) -> Vec<Offer> {
        let mut offers = self.select(kind, listed, |_, mut warning| {
            let noun = kind.noun().trim_end_matches(" template");
            warning.message = format!("{}: among its {noun}s, {}", self.label, warning.message);
            warnings.push(warning);
        });
        self.guard_backing_tools(&mut offers);
        offers
    }

    fn would_offer(&self, tool: &str, alias: Option<&str>) -> bool {
        self.tools.iter().any(|rule| rule.alias.as_deref() == alias && rule.selects(tool))
    }

    fn has_alias(&self, name: &str) -> bool {
        self.tools.iter().chain(&self.prompts).any(|rule| rule.alias.as_deref() == Some(name))
    }

    fn admits(&self, uri: &str) -> bool {
        self.admits_unlisted(uri)
    }
}

/// Applies the descriptions and annotations of `rules` to `definition`. Later rules win.
pub(crate) fn described<'r>(
    definition: &Definition,
    rules: impl Iterator<Item = &'r Rule>,
) -> Definition {
    let mut described = definition.clone();
    for rule in rules {
        if let Some(description) = &rule.description {
            let body = described.body().clone().with("description", Json::string(description));
            described = described.with_body(body);
        }
        described = described.with_annotations(&rule.annotations);
    }
    described
}
