//! A composite's manifest: the definition that users write.

mod check;
pub(crate) mod json_schema;
mod read;
pub(crate) mod reserved;
mod rule;
mod upstream;

use std::fmt;

use mcpweave_registry_core::{
    OutputFormat,
    config::{Approval, Diagnostic},
};
use mcpweave_workflow::model::{Chain, secrets};
use serde_json::{Value, json};

pub(crate) use self::{
    read::Outline,
    rule::Rule,
    upstream::{Target, Upstream, same_server},
};
use crate::{Error, Settings, Subject};

/// A composite's checked manifest.
#[derive(Clone, Default, PartialEq)]
pub struct Manifest {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) upstreams: Vec<Upstream>,
    pub(crate) tools: Vec<Rule>,
    pub(crate) prompts: Vec<Rule>,
    pub(crate) resources: Vec<Rule>,
    pub(crate) workflows: Vec<String>,
    pub(crate) chains: Vec<Chain>,
    pub(crate) prompt: Option<String>,
    pub(crate) search: bool,
    /// The served names, or globs, of the tools that search mode keeps listed.
    pub(crate) listed: Vec<String>,
    pub(crate) budget: Option<usize>,
    pub(crate) output: Option<OutputFormat>,
    pub(crate) max_bytes: Option<usize>,
    pub(crate) approval: Approval,
}

impl Manifest {
    /// Returns the composite's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the most tokens that the composite's tool list may cost.
    pub fn budget(&self) -> Option<usize> {
        self.budget
    }

    /// Returns the manifest as JSON, including secrets. Parsing that gives an equal manifest.
    pub fn to_value(&self) -> Value {
        self.written(false)
    }

    /// Returns the manifest as JSON, with secrets masked.
    pub fn to_masked_value(&self) -> Value {
        self.written(true)
    }

    /// Returns what the composite is for.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// Returns whether the manifest selects this tool of a registered service.
    pub fn selects(&self, service: &str, tool: &str) -> bool {
        self.rules_of(service).any(|rule| rule.selects(tool))
    }

    /// Returns whether the tool has settings of its own, such as an alias, which deselecting it deletes.
    pub fn customizes(&self, service: &str, tool: &str) -> bool {
        let plain = |rule: &Rule| Rule {
            upstream: rule.upstream.clone(),
            pattern: tool.into(),
            ..Rule::default()
        };
        self.rules_of(service).any(|rule| rule.pattern == tool && *rule != plain(rule))
    }

    /// Returns each registered service with a tool of it that the manifest selects by its exact name.
    pub fn picks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tools.iter().filter(|rule| !rule.is_glob()).filter_map(|rule| {
            match &self.upstreams.iter().find(|it| it.key == rule.upstream)?.target {
                Target::Service(service) => Some((service.as_str(), rule.pattern.as_str())),
                Target::Inline(_) => None,
            }
        })
    }

    fn rules_of(&self, service: &str) -> impl Iterator<Item = &Rule> {
        self.keys_of(service)
            .flat_map(|key| self.tools.iter().filter(move |rule| rule.upstream == key))
    }

    /// Returns the keys of the upstreams that are this registered service.
    pub(crate) fn keys_of(&self, service: &str) -> impl Iterator<Item = &str> {
        let is_it = move |upstream: &&Upstream| matches!(&upstream.target, Target::Service(name) if name == service);
        self.upstreams.iter().filter(is_it).map(|upstream| upstream.key.as_str())
    }

    /// Removes a tool's entries, and excludes it from each glob that selects it.
    pub(crate) fn deselect(&mut self, key: &str, tool: &str) {
        self.tools.retain(|rule| rule.upstream != key || rule.pattern != tool);
        let globs = self.tools.iter_mut().filter(|it| it.upstream == key && it.selects(tool));
        globs.for_each(|glob| glob.exclude.push(tool.into()));
    }

    pub(crate) fn upstream(&self, key: &str) -> Result<&Upstream, Error> {
        let found = self.upstreams.iter().find(|upstream| upstream.key == key);
        found.ok_or_else(|| Error::unknown(Subject::Upstream, key, self.keys()))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.upstreams.iter().map(|upstream| upstream.key.as_str())
    }

    /// Returns the rules that select a tool, or nothing if none of them fixes an argument.
    pub(crate) fn fixing_rules(&self, key: &str, tool: &str) -> Vec<&Rule> {
        let selects = |rule: &&Rule| rule.upstream == key && rule.selects(tool);
        let rules: Vec<_> = self.tools.iter().filter(selects).collect();
        if rules.iter().all(|rule| rule.arguments.is_empty()) { Vec::new() } else { rules }
    }

    /// Returns the one of the `fixing_rules` under whose served name a step calls the tool.
    pub(crate) fn step_rule(&self, key: &str, tool: &str) -> Option<&Rule> {
        let rules = self.fixing_rules(key, tool);
        preferred_exact(&rules).or(rules.first().copied())
    }

    /// Returns the rules that apply to a step that calls the tool. Later rules take precedence.
    pub(crate) fn rules_of_step(&self, key: &str, tool: &str) -> Vec<&Rule> {
        let selects = |rule: &&Rule| rule.upstream == key && rule.selects(tool);
        let rules: Vec<_> = self.tools.iter().filter(selects).collect();
        rules.iter().copied().filter(|rule| rule.is_glob()).chain(preferred_exact(&rules)).collect()
    }

    /// Returns the tools that stay listed in search mode, or `None` if search mode is off.
    pub(crate) fn listed_in_search(&self, settings: &Settings) -> Option<&[String]> {
        (self.search || settings.search).then_some(&self.listed)
    }

    pub(crate) fn check_encoder(&self, settings: &Settings) -> Result<(), Diagnostic> {
        let encodes = |output: Option<_>| output.is_some_and(|it| it != OutputFormat::Raw);
        let needs_one = |rule: &Rule| encodes(rule.output) || rule.select.is_some();
        if settings.encoder.is_none() && (encodes(self.output) || self.tools.iter().any(needs_one))
        {
            let problem = Diagnostic::error("this program cannot do `output` and `select`");
            return Err(problem.with_fix("give its `Settings` an `encoder`"));
        }
        Ok(())
    }

    pub(crate) fn rule_lists(&self) -> [(&'static str, &[Rule]); 3] {
        [("tools", &self.tools), ("prompts", &self.prompts), ("resources", &self.resources)]
    }

    fn written(&self, masked: bool) -> Value {
        let hide = |mut item: Value, field: &str| {
            if masked && let Some(part) = item.get_mut(field) {
                *part = secrets::masked(part);
            }
            item
        };
        let rules = |rules: &[Rule], field| -> Value {
            rules.iter().map(|rule| hide(rule.to_value(field), "arguments")).collect()
        };
        let upstreams: Value = self.upstreams.iter().map(|it| it.to_value(masked)).collect();
        let mut value = json!({
            "name": self.name,
            "description": self.description,
            "upstreams": upstreams,
            "tools": rules(&self.tools, "tool"),
            "workflows": self.workflows,
            "prompt": self.prompt,
        });
        for (key, list) in [
            ("prompts", rules(&self.prompts, "prompt")),
            ("resources", rules(&self.resources, "uri")),
            ("chains", self.chains.iter().map(|chain| hide(json!(chain), "steps")).collect()),
        ] {
            if list.get(0).is_some() {
                value[key] = list;
            }
        }
        for (key, is_set, setting) in [
            ("search", self.search, json!(true)),
            ("listed", !self.listed.is_empty(), json!(self.listed)),
            ("budget", self.budget.is_some(), json!(self.budget)),
            ("output", self.output.is_some(), json!(self.output)),
            ("max_bytes", self.max_bytes.is_some(), json!(self.max_bytes)),
        ] {
            if is_set {
                value[key] = setting;
            }
        }
        for (key, setting) in self.approval.to_keys() {
            value[key] = setting;
        }
        value
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({})", self.to_masked_value())
    }
}

/// Returns the first non-glob rule without an alias, or else the first non-glob rule.
fn preferred_exact<'r>(rules: &[&'r Rule]) -> Option<&'r Rule> {
    let exact = || rules.iter().copied().filter(|rule| !rule.is_glob());
    exact().find(|rule| rule.alias.is_none()).or(exact().next())
}
