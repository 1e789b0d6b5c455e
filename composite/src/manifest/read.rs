//! Parses a document into a manifest.

use std::{cell::OnceCell, collections::HashSet};

use mcpweave_registry_core::{
    OutputFormat,
    config::{Approval, Approver, Diagnostic, Findings, Parsed, Reader, Secret},
};
use mcpweave_workflow::model::{Chain, secrets};
use schemars::JsonSchema;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    Manifest, Rule, Upstream, check,
    rule::{PromptRule, ResourceRule},
};
use crate::Error;

type List = Option<Vec<IgnoredAny>>;

// The items of lists are read one by one, so that each problem is found.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Outline {
    /// The composite's name.
    name: Option<String>,
    /// What it is for.
    description: Option<String>,
    /// The servers that it takes tools from.
    #[schemars(schema_with = "super::json_schema::upstreams", default)]
    upstreams: List,
    /// The tools that it serves.
    #[schemars(with = "Option<Vec<Rule>>")]
    tools: List,
    /// The prompts that it serves.
    #[schemars(with = "Option<Vec<PromptRule>>")]
    prompts: List,
    /// The resources that it serves.
    #[schemars(with = "Option<Vec<ResourceRule>>")]
    resources: List,
    /// The registered workflows that it serves as tools.
    workflows: Option<Vec<String>>,
    /// Fixed series of calls, each served as one tool.
    #[schemars(with = "Option<Vec<Chain>>")]
    chains: List,
    /// The server's instructions to a model.
    prompt: Option<String>,
    /// List `search_tools` and the call tools in place of the tools.
    search: Option<bool>,
    /// The served names, or globs, of the tools that search mode keeps listed.
    listed: Option<Vec<String>>,
    /// How many tokens its list of tools may cost.
    budget: Option<usize>,
    /// How JSON results are spelled.
    #[schemars(schema_with = "super::json_schema::output", default)]
    output: Option<OutputFormat>,
    /// The size to which results are cut.
    max_bytes: Option<usize>,
    /// The tools and workflows whose calls wait for a person, as a list of names or globs, or `destructive`.
    #[schemars(schema_with = "super::json_schema::approve", default)]
    approve: Option<serde_json::Value>,
    /// Who approves those calls.
    approver: Option<ApproverName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum ApproverName {
    Caller,
    Operator,
}

struct Lists<'a, 'd> {
    document: &'a Parsed,
    base: &'a Manifest,
    /// `base` as a management tool shows it, with secrets masked. Computed on first use.
    shown: OnceCell<serde_json::Value>,
    findings: &'a mut Findings<'d>,
}

impl Manifest {
    /// Parses a whole manifest and returns it with its warnings, without consulting the store.
    pub(crate) fn read_alone(
        document: &Parsed,
        reader: &Reader,
    ) -> Result<(Self, Vec<Diagnostic>), Error> {
        let mut findings = Findings::new(document);
        let manifest = Self::read(document, None, reader, &mut findings);
        Ok(findings.finish(manifest)?)
    }

    /// Parses `document`, taking omitted fields from `base`. Use the result only if `findings` has
    /// no error.
    pub(crate) fn read(
        document: &Parsed,
        base: Option<&Self>,
        reader: &Reader,
        findings: &mut Findings<'_>,
    ) -> Option<Self> {
        let outline: Outline = findings.decode("")?;
        let name = match (outline.name, base) {
            (Some(name), Some(base)) if name != base.name => {
                let message = format!("`name` is `{name}`, but `{}` is being changed", base.name);
                findings.add("name", Diagnostic::error(message).with_fix("leave `name` out"));
                return None;
            }
            (Some(name), _) => name,
            (None, Some(base)) => base.name.clone(),
            (None, None) => {
                findings.error("", "the manifest has no `name`");
                return None;
            }
        };
        let base = base.cloned().unwrap_or_default();
        let reader = reader.clone().beside(document);
        let mut lists = Lists { document, base: &base, shown: OnceCell::new(), findings };
        let upstreams = lists.read("upstreams", &outline.upstreams, &base.upstreams, |path, to| {
            Upstream::read(path, &reader, to)
        });
        let tools = lists.rules::<Rule>("tools", &outline.tools, &base.tools);
        let prompts = lists.rules::<PromptRule>("prompts", &outline.prompts, &base.prompts);
        let resources =
            lists.rules::<ResourceRule>("resources", &outline.resources, &base.resources);
        let chains =
            lists.read("chains", &outline.chains, &base.chains, |path, to| to.decode(path));
        let mut approval = base.approval;
        match outline.approve.as_ref().map(Approval::read_tools) {
            Some(Ok(tools)) => approval.tools = tools,
            Some(Err(expected)) => findings.error("approve", format!("`approve` {expected}")),
            None => {}
        }
        match outline.approver {
            Some(ApproverName::Caller) => approval.approver = Approver::Caller,
            Some(ApproverName::Operator) => approval.approver = Approver::Operator,
            None => {}
        }
        let text = |given: Option<String>, old| given.or(old).filter(|text| !text.is_empty());
        let number = |given: Option<usize>, old| given.or(old).filter(|&number| number > 0);
        let mut manifest = Self {
            name,
            description: text(outline.description, base.description),
            upstreams: upstreams?,
            tools: tools?,
            prompts: prompts?,
            resources: resources?,
            workflows: outline.workflows.unwrap_or(base.workflows),
            chains: chains?,
            prompt: text(outline.prompt, base.prompt),
            search: outline.search.unwrap_or(base.search),
            listed: outline.listed.unwrap_or(base.listed),
            budget: number(outline.budget, base.budget),
            output: outline.output.or(base.output).filter(|it| *it != OutputFormat::Raw),
            max_bytes: number(outline.max_bytes, base.max_bytes),
            approval,
        };
        manifest.drop_rules_of_former_upstreams(
            [outline.tools, outline.prompts, outline.resources].map(|given| given.is_none()),
            findings,
        );
        check::all(&manifest, findings);
        Some(manifest)
    }

    /// `inherited` says which of the three lists were not given.
    fn drop_rules_of_former_upstreams(&mut self, inherited: [bool; 3], to: &mut Findings<'_>) {
        let keys: HashSet<_> = self.upstreams.iter().map(|it| &it.key).collect();
        let lists = [&mut self.tools, &mut self.prompts, &mut self.resources];
        for (rules, _) in lists.into_iter().zip(inherited).filter(|(_, inherited)| *inherited) {
            for rule in rules.extract_if(.., |rule| !keys.contains(&rule.upstream)) {
                let (key, pattern) = (rule.upstream, rule.pattern);
                let message = format!("`{key}` is gone, so its `{pattern}` is no longer selected");
                to.add("upstreams", Diagnostic::warning(message));
            }
        }
    }
}

impl Lists<'_, '_> {
    /// Reads the list `key`, or keeps `old` if it is omitted. Returns `None` if an item is invalid.
    fn read<T: Clone>(
        &mut self,
        key: &str,
        given: &List,
        old: &[T],
        read: impl Fn(&str, &mut Findings<'_>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let Some(given) = given else { return Some(old.to_vec()) };
        let item = |index| {
            let path = format!("{key}/{index}");
            let value = self.document.part(&path)?.to_value();
            if !secrets::has_mask(&value) {
                return read(&path, self.findings);
            }
            // An item that comes back just as it was shown keeps its secrets.
            let shown = self.shown.get_or_init(|| self.base.to_masked_value());
            let shown = shown[key].as_array().map_or(&[][..], Vec::as_slice);
            if let Some(unchanged) = shown.iter().position(|shown| *shown == value) {
                return old.get(unchanged).cloned();
            }
            if ["arguments", "steps"].iter().any(|field| secrets::has_mask(&value[field])) {
                let message = format!("it holds the mask `{}`, not a value", Secret::MASK);
                self.findings.add(&path, Diagnostic::error(message).with_fix("put the value back"));
                return None;
            }
            read(&path, self.findings)
        };
        let items: Vec<_> = (0..given.len()).map(item).collect();
        items.into_iter().collect()
    }

    fn rules<T>(&mut self, key: &str, given: &List, old: &[Rule]) -> Option<Vec<Rule>>
    where
        T: DeserializeOwned + Into<Rule>,
    {
        self.read(key, given, old, |path, findings| {
            let rule: Rule = findings.decode::<T>(path)?.into();
            Some(Rule { alias: rule.alias.filter(|alias| !alias.is_empty()), ..rule })
        })
    }
}
