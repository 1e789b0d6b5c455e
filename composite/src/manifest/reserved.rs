//! The names of the tools that this crate serves itself, which a manifest may not take.

pub(crate) const SEARCH_TOOLS: &str = "search_tools";
pub(crate) const CALL_TOOL: &str = "call_tool";

pub(crate) const MANAGEMENT_TOOLS: &[&str] = &[
    "composite_list",
    "composite_create",
    "composite_list_upstreams",
    "composite_add_upstream",
    "composite_remove_upstream",
    "composite_list_available_tools",
    "composite_add_tool",
    "composite_remove_tool",
    "composite_list_tools",
    "composite_add_chained_tool",
    "composite_remove_chained_tool",
    "composite_list_chained_tools",
    "composite_create_manifest",
    "composite_update_manifest",
    "composite_delete_manifest",
    "composite_list_manifests",
    "workflow_register",
    "workflow_get",
    "workflow_list",
    "workflow_update",
    "workflow_delete",
    "workflow_inspect",
    "workflow_run",
    "workflow_resume",
];
