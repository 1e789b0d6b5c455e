use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};

use crate::{Json, Object, TaskSupport, Withheld, config::Diagnostic};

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
    /// All list kinds.
    pub const ALL: &[Self] =
        &[Self::Tools, Self::Prompts, Self::Resources, Self::ResourceTemplates];

    /// Returns the field that identifies an item of this list in a request.
    pub fn key_field(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::ResourceTemplates => "uriTemplate",
        }
    }

    #[doc(hidden)]
    pub fn has_uris(self) -> bool {
        matches!(self, Self::Resources | Self::ResourceTemplates)
    }

    /// Returns the noun that messages use for one item of this list.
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_be_task: bool,
}

/// The service or upstream of a surface that a tool or prompt comes from.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The name of the service, or the key of the upstream.
    pub key: String,
    /// The service's description and instructions, joined into one text.
    pub purpose: String,
}

impl Origin {
    /// Describes the provider of `catalog`, which is mounted as `key`.
    pub fn new(key: &str, catalog: &Catalog) -> Self {
        Self { key: key.to_owned(), purpose: catalog.purpose() }
    }
}

impl Definition {
    /// Creates a definition. Returns `None` if `body` lacks the key field of this `kind`.
    pub fn new(kind: ListKind, body: Object) -> Option<Self> {
        let key = body.get_str(kind.key_field()).filter(|key| !key.is_empty())?.into();
        Some(Self {
            key,
            body: Arc::new(body),
            origin: None,
            only_reads: false,
            backing_tool: None,
            may_be_task: false,
        })
    }

    /// Returns a copy with another `body`, which must have the same key.
    #[must_use]
    pub fn with_body(&self, body: Object) -> Self {
        Self { body: Arc::new(body), ..self.clone() }
    }

    /// Returns a copy of the tool in which `annotations` override those of the same names.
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

    /// Marks a tool whose server decides for each call whether to make it a task.
    #[must_use]
    pub fn that_may_be_task(self) -> Self {
        Self { may_be_task: true, ..self }
    }

    /// Returns whether the tool can run as a task.
    pub fn task_support(&self) -> TaskSupport {
        let execution = self.body.get_object("execution").unwrap_or_default();
        match execution.get_str("taskSupport").as_deref() {
            Some("required") => TaskSupport::Required,
            Some("optional") => TaskSupport::Optional,
            None if self.may_be_task => TaskSupport::Optional,
            _ => TaskSupport::Forbidden,
        }
    }

    /// Marks a resource or template that is read by running `tool`.
    #[must_use]
    pub fn backed_by(self, tool: &str) -> Self {
        Self { backing_tool: Some(tool.into()), ..self }
    }

    /// Returns the tool that runs when this resource is read, if its provider has named one.
    pub fn backing_tool(&self) -> Option<&str> {
        self.backing_tool.as_deref()
    }

    /// Returns a tool's boolean annotation, such as `readOnlyHint`, if the tool declares it.
    pub fn hint(&self, name: &str) -> Option<bool> {
        self.body.get_object("annotations")?.get(name)?.to().ok()
    }

    /// Returns whether calling this tool twice has the same effect as calling it once.
    pub fn is_safe_to_repeat(&self) -> bool {
        self.hint("readOnlyHint").unwrap_or(self.only_reads)
            || self.hint("idempotentHint") == Some(true)
    }

    /// Returns the item's name, URI or URI template.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Returns the whole definition.
    pub fn body(&self) -> &Object {
        &self.body
    }

    /// Returns where the item comes from, if a surface lists it under a mount's key.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_deref()
    }

    #[doc(hidden)]
    pub fn with_origin(self, origin: Option<Arc<Origin>>) -> Self {
        Self { origin, ..self }
    }

    #[doc(hidden)]
    pub fn renamed(&self, kind: ListKind, key: &str) -> Self {
        let body = Object::clone(&self.body).with(kind.key_field(), Json::string(key));
        Self { key: key.into(), origin: None, ..self.with_body(body) }
    }
}

/// The optional MCP features that a provider supports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Features {
    /// The provider completes the arguments of prompts and templates.
    pub completions: bool,
    /// The provider sends log messages.
    pub logging: bool,
    /// The provider sends notifications when resources are updated.
    pub subscriptions: bool,
    /// The provider can run calls as tasks.
    pub tasks: bool,
    /// The provider is known to have no list of prompts.
    pub lacks_prompts: bool,
    /// The provider is known to have no list of resources.
    pub lacks_resources: bool,
    /// The server declares experimental capabilities, which are not relayed.
    pub has_experimental: bool,
}

impl Features {
    /// The features to assume for a provider whose catalog is not known yet.
    #[doc(hidden)]
    pub const ALL: Self = Self {
        completions: true,
        logging: true,
        subscriptions: true,
        tasks: true,
        lacks_prompts: false,
        lacks_resources: false,
        has_experimental: false,
    };

    #[doc(hidden)]
    pub fn union(self, other: Self) -> Self {
        Self {
            completions: self.completions || other.completions,
            logging: self.logging || other.logging,
            subscriptions: self.subscriptions || other.subscriptions,
            tasks: self.tasks || other.tasks,
            lacks_prompts: false,
            lacks_resources: self.lacks_resources && other.lacks_resources,
            has_experimental: self.has_experimental || other.has_experimental,
        }
    }
}

/// Maps tool names to list positions. It is derived from the list, so comparisons ignore it.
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
    /// The server name to use when the provider is served alone; `None` uses the gateway's name.
    pub name: Option<String>,
    /// What the provider tells a model about itself.
    pub instructions: Option<String>,
    /// The MCP revision in use with the provider, if it is an MCP server.
    pub protocol: Option<String>,
    /// The optional features that the provider supports.
    pub features: Features,
    /// The MCP extensions that the server declares, by id, apart from tasks.
    pub extensions: Object,
    /// A surface's tools that only views may call. They are listed only to a host of MCP Apps.
    #[serde(skip)]
    pub view_tools: Vec<Definition>,
    /// What the connector has learned about the server. It is passed back at the next start.
    pub memo: Option<String>,
    /// Why the lists are unknown, if they are: the service is still starting, or has failed.
    #[serde(skip)]
    pub missing: Option<String>,
    /// Whether the lists are unknown because the service could not be started.
    #[serde(skip)]
    pub has_failed: bool,
    /// The description in the service's config entry.
    #[serde(skip)]
    pub description: Option<String>,
    /// The tools and instructions that the provider has but may not serve.
    #[serde(skip)]
    pub withheld: Vec<Withheld>,
    /// Warnings about likely typos in the tool filter of the service's entry.
    #[serde(skip)]
    pub filter_warnings: Vec<Diagnostic>,
    /// The tools that the globs in the `approve` of the service's entry mark.
    #[serde(skip)]
    #[doc(hidden)]
    pub marked_for_approval: HashSet<String>,
    /// Whether the tools are unknown until a caller has signed in.
    #[serde(skip)]
    #[doc(hidden)]
    pub awaits_sign_in: bool,
    /// Warnings about definitions that had to be [repaired](Definition::mended) or left out.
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
    /// Returns the list of this `kind`.
    pub fn list(&self, kind: ListKind) -> &[Definition] {
        match kind {
            ListKind::Tools => &self.tools,
            ListKind::Prompts => &self.prompts,
            ListKind::Resources => &self.resources,
            ListKind::ResourceTemplates => &self.resource_templates,
        }
    }

    /// Returns the tool called `name`.
    pub fn tool(&self, name: &str) -> Option<&Definition> {
        let places = || self.tools.iter().enumerate().map(|(place, it)| (it.key.clone(), place));
        self.tools.get(*self.tool_index.0.get_or_init(|| places().collect()).get(name)?)
    }

    /// Returns the description and the instructions, joined into one text.
    fn purpose(&self) -> String {
        let texts: Vec<_> = self.description.iter().chain(&self.instructions).cloned().collect();
        texts.join("\n")
    }

    /// Returns why `tool` is withheld, if it is.
    #[doc(hidden)]
    pub fn withholds(&self, tool: &str) -> Option<&Withheld> {
        self.withheld.iter().find(|it| it.tool.as_deref() == Some(tool))
    }

    /// Returns the list of this `kind` for modification.
    pub fn list_mut(&mut self, kind: ListKind) -> &mut Vec<Definition> {
        self.tool_index = ToolIndex::default();
        match kind {
            ListKind::Tools => &mut self.tools,
            ListKind::Prompts => &mut self.prompts,
            ListKind::Resources => &mut self.resources,
            ListKind::ResourceTemplates => &mut self.resource_templates,
        }
    }

    #[doc(hidden)]
    pub fn failed(reason: &str) -> Self {
        Self { has_failed: true, ..Self::missing(reason) }
    }

    #[doc(hidden)]
    pub fn missing(reason: impl Into<String>) -> Self {
        Self { missing: Some(reason.into()), features: Features::ALL, ..Self::default() }
    }
}
