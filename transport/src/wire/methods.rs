//! The names of the MCP methods that take the relay path.

use mcpweave_registry_core::{ListKind, Method};

pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const PROGRESS: &str = "notifications/progress";

pub(crate) struct List {
    pub(crate) kind: ListKind,
    pub(crate) method: &'static str,
    /// The result's field that holds the items.
    pub(crate) field: &'static str,
    pub(crate) changed: &'static str,
}

pub(crate) static LISTS: [List; 4] = [
    List {
        kind: ListKind::Tools,
        method: "tools/list",
        field: "tools",
        changed: "notifications/tools/list_changed",
    },
    List {
        kind: ListKind::Prompts,
        method: "prompts/list",
        field: "prompts",
        changed: "notifications/prompts/list_changed",
    },
    List {
        kind: ListKind::Resources,
        method: "resources/list",
        field: "resources",
        changed: "notifications/resources/list_changed",
    },
    List {
        kind: ListKind::ResourceTemplates,
        method: "resources/templates/list",
        field: "resourceTemplates",
        changed: "notifications/resources/list_changed",
    },
];

pub(crate) const CALLS: [(Method, &str); 3] = [
    (Method::CallTool, "tools/call"),
    (Method::GetPrompt, "prompts/get"),
    (Method::ReadResource, "resources/read"),
];
