//! What a composite is made of, as people write it.

mod chain;
mod check;
mod read;
mod rule;
mod upstream;

use std::fmt;

use serde_json::{Value, json};

pub(crate) use self::{
    chain::{Chain, ChainStep},
    rule::Rule,
    upstream::{Target, Upstream, same_server},
};
use crate::{Error, Subject, secrets};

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
}

impl Manifest {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// As JSON, secrets included. Reading that gives an equal manifest.
    pub fn to_value(&self) -> Value {
        self.written(false)
    }

    /// As JSON, with secrets masked.
    pub fn to_masked_value(&self) -> Value {
        self.written(true)
    }

    pub(crate) fn upstream(&self, key: &str) -> Result<&Upstream, Error> {
        let found = self.upstreams.iter().find(|upstream| upstream.key == key);
        found.ok_or_else(|| Error::unknown(Subject::Upstream, key, self.keys()))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.upstreams.iter().map(|upstream| upstream.key.as_str())
    }

    /// The rules that select a tool, provided that any of them fixes an argument.
    pub(crate) fn fixing_rules(&self, key: &str, tool: &str) -> Vec<&Rule> {
        let selects = |rule: &&Rule| rule.upstream == key && rule.selects(tool);
        let rules: Vec<_> = self.tools.iter().filter(selects).collect();
        if rules.iter().all(|rule| rule.arguments.is_empty()) { Vec::new() } else { rules }
    }

    pub(crate) fn rule_lists(&self) -> [(&'static str, &[Rule]); 3] {
        [("tools", &self.tools), ("prompts", &self.prompts), ("resources", &self.resources)]
    }

    fn written(&self, masked: bool) -> Value {
        let hide = |mut item: Value, field: &str| {
            if let Some(part) = item.get_mut(field).filter(|_| masked) {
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
        value
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({})", self.to_masked_value())
    }
}
