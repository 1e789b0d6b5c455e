//! A call's `tracing` span. The fields with dots are OpenTelemetry's attributes for MCP.

use tracing::{Span, field};

use super::{CallRecord, record::shortened};
use crate::CallContext;

pub(super) fn of_call(record: &CallRecord, context: &CallContext) -> Span {
    let caller = context.caller();
    let details = caller.span_details.as_deref();
    tracing::debug_span!(
        target: "mcpweave::call",
        "tools/call",
        tool = record.tool,
        caller = record.caller.as_deref(),
        surface = record.surface.as_deref(),
        traceparent = context.meta().get_str("traceparent").as_deref().map(shortened),
        service = field::Empty,
        outcome = field::Empty,
        "mcp.method.name" = "tools/call",
        "gen_ai.operation.name" = "execute_tool",
        "gen_ai.tool.name" = record.tool,
        "jsonrpc.request.id" = details.map(|it| shortened(&it.request_id)),
        "mcp.protocol.version" = details.and_then(|it| it.protocol_version.as_deref().map(shortened)),
        "mcp.session.id" = details.and_then(|it| it.session_id.as_deref()),
        "network.transport" = details.map(|_| if caller.headers.is_some() { "tcp" } else { "pipe" }),
        "network.protocol.name" = details.and(caller.headers.as_ref()).map(|_| "http"),
        "client.address" = caller.address.map(field::display),
        "error.type" = field::Empty,
    )
}

/// Adds what is known once the call has ended, and logs the call.
pub(super) fn end(span: &Span, record: &CallRecord) {
    span.record("service", record.service.as_deref());
    span.record("outcome", field::display(record.outcome));
    if record.outcome.is_failure() {
        span.record("error.type", field::display(record.outcome));
    }
    tracing::debug!(
        target: "mcpweave::call",
        parent: span,
        duration_us = record.duration_us,
        "{}: {}",
        record.tool.escape_debug(),
        record.outcome
    );
}
