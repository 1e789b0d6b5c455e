//! The name, description and arguments of each management tool. The names match those of fd-daas.

use mcpweave_registry_core::{Definition, ListKind};
use serde_json::{Map, Value, json};

use self::{Effect::*, Kind::*};
use super::Manage::{self, Edit, Read};

pub(super) struct Spec {
    pub(super) name: &'static str,
    /// The lowest level at which the tool is served.
    pub(super) level: Manage,
    effect: Effect,
    description: &'static str,
    pub(super) required: &'static [Argument],
    pub(super) optional: &'static [Argument],
}

/// A name, a kind and a description.
pub(super) type Argument = (&'static str, Kind, &'static str);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Number,
    Flag,
    Texts,
    Objects,
    Object,
    /// An object, or a string that contains one.
    Document,
}

#[derive(PartialEq)]
enum Effect {
    Reads,
    Adds,
    Destroys,
}

const NAME: Argument = ("name", Text, "");
const COMPOSITE: Argument = ("composite", Text, "The composite's name");
const DESCRIPTION: Argument = ("description", Text, "");
const KEY: Argument = ("key", Text, "The upstream's key, which its tools' names begin with");
const UPSTREAM_KEY: Argument = ("upstream_key", Text, "The upstream's key");
const TOOL_NAME: Argument = ("tool_name", Text, "The upstream's own name for the tool, or a glob");
const VERSION: Argument = ("version", Number, "By default the highest");
const UPSTREAMS: Argument = (
    "upstreams",
    Objects,
    "Each is {key, service} for a registered service, or {key, transport, url | command, args, env, cwd}",
);
const TOOLS: Argument = (
    "tools",
    Objects,
    "Each is {upstream, tool}, optionally with alias, description, annotations, fixed arguments, output, select or max_bytes. \
     A tool may be a glob, with exclude",
);
const WORKFLOWS: Argument = ("workflows", Texts, "Registered workflows, each served as a tool");
const PROMPT: Argument = ("prompt", Text, "The server's instructions");
const PROMPTS: Argument = ("prompts", Objects, "Each is {upstream, prompt}");
const RESOURCES: Argument = ("resources", Objects, "Each is {upstream, uri}");
const CHAINS: Argument = ("chains", Objects, "Each is {name, description, steps}");
const SEARCH: Argument =
    ("search", Flag, "List search_tools and the call tools in place of the tools");
const LISTED: Argument = ("listed", Texts, "The tools that stay listed with search");
const BUDGET: Argument = ("budget", Number, "The most tokens for the list of tools");
const OUTPUT: Argument = ("output", Text, "How JSON results are spelled: raw, json, toon or auto");
const MAX_BYTES: Argument = ("max_bytes", Number, "Where results are truncated");
const MANIFEST: Argument = (
    "manifest_yaml",
    Document,
    "YAML or JSON text with params (defaults), steps and outputs. A step is {id, server, tool, args}, \
     optionally with on_failure, when, for_each, concurrency, parallel, timeout, retry or type: \
     checkpoint. Values refer to $params.NAME, $steps.ID.result.PATH or $item, and in text to ${params.NAME}",
);

const fn spec(
    name: &'static str,
    (level, effect): (Manage, Effect),
    description: &'static str,
    required: &'static [Argument],
    optional: &'static [Argument],
) -> Spec {
    Spec { name, level, effect, description, required, optional }
}

#[rustfmt::skip]
pub(super) const ALL: &[Spec] = &[
    spec("composite_list", (Edit, Reads), "Lists the composites' names and descriptions.", &[], &[]),
    spec("composite_create", (Edit, Adds), "Creates an empty composite.", &[NAME], &[DESCRIPTION]),
    spec("composite_list_upstreams", (Edit, Reads), "Lists a composite's upstreams.", &[COMPOSITE], &[]),
    spec("composite_add_upstream", (Edit, Adds),
        "Adds an upstream to a composite: a registered service, or a server by its URL or command.",
        &[COMPOSITE, KEY],
        &[
            ("service", Text, "A registered service, in place of all that follows"),
            ("transport", Text, "http, sse, stdio, graphql or openapi"),
            ("url", Text, ""), ("headers", Object, ""),
            ("command", Text, ""), ("args", Texts, ""), ("env", Object, ""), ("cwd", Text, ""),
            ("graphql", Text, "A forge folder"),
            ("openapi", Text, "The file or URL of a REST API's spec"), ("base_url", Text, ""),
        ]),
    spec("composite_remove_upstream", (Edit, Destroys),
        "Removes an upstream from a composite, with the tools that were selected from it.",
        &[COMPOSITE, KEY], &[]),
    spec("composite_list_available_tools", (Read, Reads),
        "Lists the names of all tools that one of a composite's upstreams has, selected or not.",
        &[COMPOSITE, UPSTREAM_KEY], &[("query", Text, "Only names that contain this")]),
    spec("composite_add_tool", (Edit, Adds), "Selects an upstream's tool, to be served as <key>_<tool>.",
        &[COMPOSITE, UPSTREAM_KEY, TOOL_NAME], &[("alias", Text, "Another name to serve it under")]),
    spec("composite_remove_tool", (Edit, Destroys), "Stops serving an upstream's tool.",
        &[COMPOSITE, UPSTREAM_KEY, TOOL_NAME], &[]),
    spec("composite_list_tools", (Edit, Reads), "Lists the served names of a composite's selected tools.",
        &[COMPOSITE], &[]),
    spec("composite_add_chained_tool", (Edit, Adds),
        "Adds a tool without parameters that makes a fixed series of calls, and returns the last result.",
        &[COMPOSITE, NAME, ("steps", Objects,
            "Each is {upstream, tool, input}. A value of input may be $prev.PATH or $step[N].PATH, with N from 0")],
        &[DESCRIPTION]),
    spec("composite_remove_chained_tool", (Edit, Destroys), "Removes a chain.", &[COMPOSITE, NAME], &[]),
    spec("composite_list_chained_tools", (Edit, Reads), "Lists a composite's chains.", &[COMPOSITE], &[]),
    spec("composite_create_manifest", (Edit, Adds), "Creates a composite from a whole manifest.",
        &[NAME, UPSTREAMS, TOOLS],
        &[WORKFLOWS, PROMPT, DESCRIPTION, PROMPTS, RESOURCES, CHAINS, SEARCH, LISTED, BUDGET, OUTPUT, MAX_BYTES]),
    spec("composite_update_manifest", (Edit, Destroys),
        "Changes a composite. A list that is given replaces the whole of the old one; what is left out stays.",
        &[NAME],
        &[UPSTREAMS, TOOLS, WORKFLOWS, PROMPT, DESCRIPTION, PROMPTS, RESOURCES, CHAINS, SEARCH, LISTED, BUDGET, OUTPUT, MAX_BYTES]),
    spec("composite_delete_manifest", (Edit, Destroys),
        "Deletes a composite with its upstreams, tools and chains.", &[NAME], &[]),
    spec("composite_list_manifests", (Read, Reads), "Lists composites' manifests, with secrets masked.", &[], &[]),

    spec("workflow_register", (Edit, Adds), "Stores a new version of a workflow.",
        &[NAME, MANIFEST], &[DESCRIPTION]),
    spec("workflow_get", (Edit, Reads), "Gives a workflow with its manifest.", &[NAME], &[VERSION]),
    spec("workflow_list", (Read, Reads), "Lists workflows, each version with its manifest.", &[], &[]),
    spec("workflow_update", (Edit, Destroys), "Changes one version of a workflow in place.",
        &[NAME], &[VERSION, ("manifest_yaml", Document, "As in workflow_register"), DESCRIPTION, ("enabled", Flag, "")]),
    spec("workflow_delete", (Edit, Destroys), "Deletes a workflow, with its runs.",
        &[NAME], &[("version", Number, "By default all")]),
    spec("workflow_inspect", (Edit, Reads), "Gives a workflow's parameters, steps and outputs.", &[NAME], &[VERSION]),
    spec("workflow_run", (Edit, Destroys),
        "Runs a workflow. Each step's server is a registered service, unless a composite is given.",
        &[NAME],
        &[
            ("params", Object, ""), ("params_json", Document, "The parameters as JSON text"), VERSION,
            ("composite", Text, "One that embeds the workflow, whose upstreams the steps then call"),
        ]),
    spec("workflow_resume", (Edit, Destroys), "Resumes a paused run.",
        &[("run_id", Text, "")], &[("approved", Flag, "False fails the run; by default true")]),
];

impl Spec {
    pub(super) fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.required.iter().chain(self.optional)
    }

    pub(super) fn definition(&self) -> Option<Definition> {
        let property = |&(name, kind, description): &Argument| {
            let mut schema = kind.schema();
            if !description.is_empty() {
                schema["description"] = description.into();
            }
            (name.to_owned(), schema)
        };
        let mut schema = json!({
            "type": "object",
            "properties": self.arguments().map(property).collect::<Map<_, _>>(),
        });
        if !self.required.is_empty() {
            schema["required"] = self.required.iter().map(|(name, ..)| *name).collect();
        }
        let body = json!({
            "name": self.name,
            "description": self.description,
            "inputSchema": schema,
            "annotations": {"readOnlyHint": self.effect == Reads, "destructiveHint": self.effect == Destroys},
        });
        Definition::new(ListKind::Tools, body.try_into().ok()?)
    }
}

impl Kind {
    fn schema(self) -> Value {
        match self {
            Text | Document => json!({"type": "string"}),
            Number => json!({"type": "integer"}),
            Flag => json!({"type": "boolean"}),
            Texts => json!({"type": "array", "items": {"type": "string"}}),
            Objects => {
                json!({"type": "array", "items": {"type": "object", "additionalProperties": true}})
            }
            Object => json!({"type": "object", "additionalProperties": true}),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::manifest::reserved::MANAGEMENT_TOOLS;

    #[test]
    fn the_name_of_each_tool_is_reserved() {
        assert_eq!(Vec::from_iter(super::ALL.iter().map(|spec| spec.name)), MANAGEMENT_TOOLS);
    }
}
