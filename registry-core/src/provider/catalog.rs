use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};

use crate::{Json, Object, Withheld, config::Diagnostic};

/// The four lists that MCP has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListKind {
    /// Tools.
    Tools,
    /// Prompts.
    Prompts,
    /// Resources with a fixed URI.
    Resources,
    /// Resources with a URI template.
    ResourceTemplates,
}

impl ListKind {
    /// Each of them.
    pub const ALL: &[Self] =
        &[Self::Tools, Self::Prompts, Self::Resources, Self::ResourceTemplates];

    /// The field by which an item of this list is asked for.
    pub fn key_field(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::ResourceTemplates => "uriTemplate",
        }
    }

    pub(crate) fn has_uris(self) -> bool {
        matches!(self, Self::Resources | Self::ResourceTemplates)
    }

    /// What one item is called in a message.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Tools => "tool",
            Self::Prompts => "prompt",
            Self::Resources => "resource",
            Self::ResourceTemplates => "resource template",
        }
    }
}

/// One item of a list, as its author wrote it. Clones are cheap.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    key: Arc<str>,
    body: Arc<Object>,
    #[serde(skip)]
    origin: Option<Arc<Origin>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    only_reads: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    backing_tool: Option<Arc<str>>,
}

/// The part of a surface that a tool or prompt comes from.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The name of its service, or the key of its upstream.
    pub key: String,
    /// Its description and its instructions, as one text.
    pub purpose: String,
}

impl Definition {
    /// `None` if `body` lacks the field that an item of this kind is asked for by.
    pub fn new(kind: ListKind, body: Object) -> Option<Self> {
        let key = body.get_str(kind.key_field()).filter(|key| !key.is_empty())?.into();
        Some(Self {
            key,
            body: Arc::new(body),
            origin: None,
            only_reads: false,
            backing_tool: None,
        })
    }

    /// The same item, described by another `body` that has the same key.
    #[must_use]
    pub fn with_body(&self, body: Object) -> Self {
        Self { body: Arc::new(body), ..self.clone() }
    }

    /// The same tool, with these annotations in place of its own of the same names.
    #[must_use]
    pub fn with_annotations(
        &self,
        annotations: &serde_json::Map<String, serde_json::Value>,
    ) -> Self {
        if annotations.is_empty() {
            return self.clone();
        }
        let mut merged = self.body.get_object("annotations").unwrap_or_default();
        for (name, value) in annotations {
            merged.set(name, value.clone().into());
        }
        self.with_body(self.body().clone().with("annotations", Json::from(&merged)))
    }

    /// Marks a tool that is known to change nothing, whether or not its annotations say so.
    #[must_use]
    pub fn that_only_reads(self) -> Self {
        Self { only_reads: true, ..self }
    }

    /// Marks a resource or template that is read by running `tool`.
    #[must_use]
    pub fn backed_by(self, tool: &str) -> Self {
        Self { backing_tool: Some(tool.into()), ..self }
    }

    /// The tool that runs when this resource is read, if its provider has named one.
    pub fn backing_tool(&self) -> Option<&str> {
        self.backing_tool.as_deref()
    }

    /// One of a tool's annotations, such as `readOnlyHint`, if it declares that.
    pub fn hint(&self, name: &str) -> Option<bool> {
        self.body.get_object("annotations")?.get(name)?.to().ok()
    }

    /// Whether calling this tool twice does no more than calling it once.
    pub fn is_safe_to_repeat(&self) -> bool {
        self.hint("readOnlyHint").unwrap_or(self.only_reads)
            || self.hint("idempotentHint") == Some(true)
    }

    /// Its name, URI or URI template.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The whole definition.
    pub fn body(&self) -> &Object {
        &self.body
    }

    /// Where it comes from, if it is in a surface's list under a key.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_deref()
    }

    pub(crate) fn with_origin(self, origin: Option<Arc<Origin>>) -> Self {
        Self { origin, ..self }
    }

    pub(crate) fn renamed(&self, kind: ListKind, key: &str) -> Self {
        let body = Object::clone(&self.body).with(kind.key_field(), Json::string(key));
        Self { key: key.into(), origin: None, ..self.with_body(body) }
    }
}

/// The optional parts of MCP that a provider has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Features {
    /// It completes the arguments of prompts and templates.
    pub completions: bool,
    /// It sends log messages.
    pub logging: bool,
    /// It tells of updates to resources.
    pub subscriptions: bool,
}

impl Features {
    /// What has to be expected of a provider that is not known yet.
    pub(crate) const ALL: Self = Self { completions: true, logging: true, subscriptions: true };

    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            completions: self.completions || other.completions,
            logging: self.logging || other.logging,
            subscriptions: self.subscriptions || other.subscriptions,
        }
    }
}

/// Where each tool is in its list. It follows from the list, so it does not count in a comparison.
#[derive(Debug, Clone, Default)]
struct ToolIndex(OnceLock<HashMap<Arc<str>, usize>>);

impl PartialEq for ToolIndex {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for ToolIndex {}

/// Everything that a provider offers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Catalog {
    /// What it is called when it is served alone, if not by the gateway's name.
    pub name: Option<String>,
    /// What the provider tells a model about itself.
    pub instructions: Option<String>,
    /// The MCP revision in use with it, if it is an MCP server.
    pub protocol: Option<String>,
    /// What it has besides its lists.
    pub features: Features,
    /// What its connector has learnt of it, and wants to be told at the next start.
    pub memo: Option<String>,
    /// Why the lists are not known, if they are not: still starting, or a failure.
    #[serde(skip)]
    pub missing: Option<String>,
    /// What its entry says that it is for.
    #[serde(skip)]
    pub description: Option<String>,
    /// What it has and may not serve.
    #[serde(skip)]
    pub withheld: Vec<Withheld>,
    /// What seems misspelled in its entry's tool filter.
    #[serde(skip)]
    pub filter_warnings: Vec<Diagnostic>,
    /// What had to be [mended](Definition::mended) in its definitions, or left out.
    #[serde(skip)]
    pub definition_warnings: Vec<Diagnostic>,
    tools: Vec<Definition>,
    prompts: Vec<Definition>,
    resources: Vec<Definition>,
    resource_templates: Vec<Definition>,
    #[serde(skip)]
    tool_index: ToolIndex,
}

impl Catalog {
    /// One of the lists.
    pub fn list(&self, kind: ListKind) -> &[Definition] {
        match kind {
            ListKind::Tools => &self.tools,
            ListKind::Prompts => &self.prompts,
            ListKind::Resources => &self.resources,
            ListKind::ResourceTemplates => &self.resource_templates,
        }
    }

    /// The tool of that name.
    pub fn tool(&self, name: &str) -> Option<&Definition> {
        let places = || self.tools.iter().enumerate().map(|(place, it)| (it.key.clone(), place));
        self.tools.get(*self.tool_index.0.get_or_init(|| places().collect()).get(name)?)
    }

    /// Its description and its instructions, as one text.
    pub(crate) fn purpose(&self) -> String {
        let texts: Vec<_> = self.description.iter().chain(&self.instructions).cloned().collect();
        texts.join("\n")
    }

    /// Why the tool of that name is withheld, if it is.
    pub(crate) fn withholds(&self, tool: &str) -> Option<&Withheld> {
        self.withheld.iter().find(|it| it.tool.as_deref() == Some(tool))
    }

    /// One of the lists, to change.
    pub fn list_mut(&mut self, kind: ListKind) -> &mut Vec<Definition> {
        self.tool_index = ToolIndex::default();
        match kind {
            ListKind::Tools => &mut self.tools,
            ListKind::Prompts => &mut self.prompts,
            ListKind::Resources => &mut self.resources,
            ListKind::ResourceTemplates => &mut self.resource_templates,
        }
    }

    pub(crate) fn missing(reason: impl Into<String>) -> Self {
        Self { missing: Some(reason.into()), features: Features::ALL, ..Self::default() }
    }
}
