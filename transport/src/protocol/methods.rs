//! The names of the MCP methods that take the relay path.

use mcpweave_jsonrpc::message;
use mcpweave_registry_core::{Json, ListKind, Method, Object};

pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const PROGRESS: &str = "notifications/progress";
pub(crate) const LOG: &str = "notifications/message";
pub(crate) const UPDATED: &str = "notifications/resources/updated";
pub(crate) const ELICITED: &str = "notifications/elicitation/complete";
pub(crate) const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
pub(crate) const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

pub(crate) const DISCOVER: &str = "server/discover";
pub(crate) const PING: &str = "ping";
pub(crate) const SET_LEVEL: &str = "logging/setLevel";
pub(crate) const SUBSCRIBE: &str = "resources/subscribe";
pub(crate) const UNSUBSCRIBE: &str = "resources/unsubscribe";
pub(crate) const LISTEN: &str = "subscriptions/listen";

pub(crate) const ELICIT: &str = "elicitation/create";
pub(crate) const SAMPLE: &str = "sampling/createMessage";
pub(crate) const LIST_ROOTS: &str = "roots/list";

pub(crate) struct List {
    pub(crate) kind: ListKind,
    pub(crate) method: &'static str,
    /// The result's field that holds the items.
    pub(crate) field: &'static str,
    pub(crate) changed: &'static str,
    /// The flag with which a modern client subscribes to changes of this list.
    pub(crate) filter: &'static str,
}

pub(crate) static LISTS: [List; 4] = [
    List {
        kind: ListKind::Tools,
        method: "tools/list",
        field: "tools",
        changed: "notifications/tools/list_changed",
        filter: "toolsListChanged",
    },
    List {
        kind: ListKind::Prompts,
        method: "prompts/list",
        field: "prompts",
        changed: "notifications/prompts/list_changed",
        filter: "promptsListChanged",
    },
    List {
        kind: ListKind::Resources,
        method: "resources/list",
        field: "resources",
        changed: "notifications/resources/list_changed",
        filter: "resourcesListChanged",
    },
    List {
        kind: ListKind::ResourceTemplates,
        method: "resources/templates/list",
        field: "resourceTemplates",
        changed: "notifications/resources/list_changed",
        filter: "resourcesListChanged",
    },
];

pub(crate) const CALLS: [(Method, &str); 3] = [
    (Method::CallTool, "tools/call"),
    (Method::GetPrompt, "prompts/get"),
    (Method::ReadResource, "resources/read"),
];

pub(crate) const COMPLETE: &str = "completion/complete";
/// The kinds of completion, each with the `type` of its `ref` and the field that names its target.
pub(crate) const COMPLETIONS: [(Method, &str, &str); 2] = [
    (Method::CompletePrompt, "ref/prompt", "name"),
    (Method::CompleteResource, "ref/resource", "uri"),
];

/// Returns whether `method` is outside the namespaces that MCP itself and its tasks use.
pub(crate) fn is_of_extension(method: &str) -> bool {
    const OWN: [&str; 18] = [
        "cancelled",
        "completion",
        "elicitation",
        "initialize",
        "initialized",
        "logging",
        "message",
        "ping",
        "progress",
        "prompts",
        "resources",
        "roots",
        "sampling",
        "server",
        "subscriptions",
        "tasks",
        "tools",
        "notifications",
    ];
    let name = method.strip_prefix("notifications/").unwrap_or(method);
    let namespace = name.split('/').next().unwrap_or_default();
    // A lenient server could take another spelling for one of MCP's own methods.
    namespace.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_graphic())
        && !OWN.iter().any(|own| own.eq_ignore_ascii_case(namespace))
}

/// Builds the notification that cancels the request `id`.
pub(crate) fn cancellation(id: Json) -> Vec<u8> {
    message::notification(CANCELLED, &Object::new().with("requestId", id))
}
