//! The part of monitoring that is on a call's path.

use std::{sync::Arc, time::SystemTime};

use mcpweave_provider::Trail;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::{
    CallOutcome, CallRecord, Event, Monitor,
    record::{shortened, unix_millis},
    span,
};
use crate::{CallContext, CallError, Json, Method, Object, Provider, Request, config};

const MAX_KEPT_ARGUMENT_BYTES: usize = 4 * 1024;

/// The record of an ended call. Its arguments are masked later, so that the call does not wait.
pub(super) struct EndedCall {
    record: CallRecord,
    /// Whether the tool exists, and so can be a metric's label.
    is_known: bool,
}

impl EndedCall {
    pub(super) fn into_record(mut self) -> (CallRecord, bool) {
        let masked = |arguments: Json| arguments.to().ok().map(|it| config::masked(it).into());
        self.record.arguments = self.record.arguments.and_then(masked);
        (self.record, self.is_known)
    }
}

/// Queues the call's record when it is dropped, so that cancelled calls are recorded too.
struct RecordOnDrop<'a> {
    monitor: &'a Monitor,
    record: Option<CallRecord>,
    began: Instant,
    trail: Arc<Trail>,
    span: Span,
    /// The MCP method, if this is not a tool call. Such a request is only audited.
    other_method: Option<&'static str>,
}

impl Monitor {
    /// Sends `request` to `provider`, and records it if it is a tool call. A request for a prompt or
    /// a resource is only audited.
    ///
    /// A call that arrives another way, such as a workflow step, is recorded by its service.
    pub async fn request(
        &self,
        provider: &dyn Provider,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        self.watch(provider, request, context, self.0.keeps_arguments).await
    }

    pub(crate) async fn watch(
        &self,
        provider: &dyn Provider,
        mut request: Request,
        context: &CallContext,
        keeps_arguments: bool,
    ) -> Result<Object, CallError> {
        let other_method = match request.method {
            Method::CallTool => None,
            Method::GetPrompt => Some("prompts/get"),
            Method::ReadResource => Some("resources/read"),
            Method::Extension => Some("extension"),
            _ => return provider.request(request, context).await,
        };
        let (caller, arguments) = (context.caller(), request.params.get("arguments"));
        let kept =
            arguments.filter(|it| keeps_arguments && it.text().len() <= MAX_KEPT_ARGUMENT_BYTES);
        let record = CallRecord {
            time_ms: unix_millis(SystemTime::now()),
            caller: caller.name.clone(),
            caller_kind: caller.identity.as_ref().map(|it| it.kind),
            from: caller.address,
            surface: caller.surface.clone(),
            project: None,
            tool: match request.method {
                // A URI may have a key in it, and its query is as private as a call's arguments.
                Method::ReadResource => {
                    let path =
                        shortened(request.target.split(['?', '#']).next().unwrap_or_default());
                    shortened(config::masked(path.into()).as_str().unwrap_or_default())
                }
                _ => shortened(&request.target),
            },
            service: None,
            service_tool: None,
            duration_us: 0,
            request_bytes: arguments.map_or(0, |it| it.text().len()),
            result_bytes: 0,
            outcome: CallOutcome::Cancelled,
            denial: None,
            // Copy the text, since a slice would keep the whole request in memory.
            arguments: kept.and_then(|it| Json::parse(it.text()).ok()),
        };
        let span =
            if other_method.is_none() { span::of_call(&record, context) } else { Span::none() };
        let trail = request.trail.insert(Arc::default()).clone();
        let mut watch = RecordOnDrop {
            monitor: self,
            record: Some(record),
            began: Instant::now(),
            trail,
            span,
            other_method,
        };
        let outcome = provider.request(request, context).instrument(watch.span.clone()).await;
        if let Some(record) = &mut watch.record {
            record.set_outcome(&outcome);
        }
        outcome
    }
}

impl Drop for RecordOnDrop<'_> {
    fn drop(&mut self) {
        let Some(mut record) = self.record.take() else { return };
        record.duration_us = self.began.elapsed().as_micros() as u64;
        if let Some(method) = self.other_method {
            record.service = self.trail.reached.get().map(|it| it.service.clone());
            return self.monitor.audit(Event::of_call(record).with("method", method));
        }
        let mut is_known = !matches!(
            record.outcome,
            CallOutcome::NotFound | CallOutcome::Cancelled | CallOutcome::Refused
        );
        if let Some(forwarded_to) = self.trail.forwarded_to.get() {
            (record.tool, is_known) =
                (shortened(forwarded_to), is_known && record.outcome == CallOutcome::Ok);
        }
        if let Some(reached) = self.trail.reached.get() {
            (record.service, record.service_tool) =
                (Some(reached.service.clone()), Some(shortened(&reached.tool)));
            (record.project, is_known) =
                (reached.project.as_deref().map(Arc::from), reached.is_listed);
        }
        span::end(&self.span, &record);
        self.monitor.enqueue(EndedCall { record, is_known });
    }
}
