//! Reads the call records.

use std::sync::Arc;

use mcpweave_registry_core::{
    Json,
    monitor::{CallQuery, CallRecord, CallWindow},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::common::{
    OLDER_RECORDS, PAGE_SIZE, Params, RECENT_RECORDS, Reply, Time, milliseconds, past_time, reply,
};
use crate::{
    failure::{Failure, Result},
    state::{AdminState, App},
};

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct CallFilter {
    pub(crate) tool: Option<String>,
    pub(crate) service: Option<String>,
    pub(crate) caller: Option<String>,
    /// Such as `composites/analyst`.
    pub(crate) surface: Option<String>,
    /// A project's folder.
    pub(crate) project: Option<String>,
    pub(crate) failed: Option<bool>,
    /// A span such as `15m`, or a time.
    pub(crate) since: Option<String>,
    /// The `next` of the previous page.
    pub(crate) before: Option<String>,
}

impl CallFilter {
    /// Returns at most `limit` matching calls, the newest first.
    pub(crate) async fn read(&self, state: &AdminState, limit: usize) -> Result<CallWindow> {
        let Self { tool, service, caller, surface, project, failed, since, before } = self.clone();
        let mut query = CallQuery::default();
        (query.tool, query.service, query.caller) = (tool, service, caller);
        (query.surface, query.project, query.failed) =
            (surface, project, failed.unwrap_or_default());
        query.since = past_time("since", since.as_deref())?;
        let before = before.map(|it| it.parse()).transpose();
        let before = before
            .map_err(|_| Failure::invalid("before", "`before` must be the `next` of a page"))?;
        let max_searched = if before.is_some() { OLDER_RECORDS } else { RECENT_RECORDS };
        Ok(state.parts.registry.monitor().latest_calls(&query, before, limit, max_searched).await?)
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Calls {
    pub(crate) calls: Vec<Call>,
    /// The `before` for the next page, if there are older records. Even an empty page may have one.
    pub(crate) next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) time: Time,
    pub(crate) tool: String,
    pub(crate) service: Option<String>,
    pub(crate) caller: Option<String>,
    pub(crate) surface: Option<String>,
    pub(crate) project: Option<String>,
    /// Such as `ok`, `tool_error` or `timeout`.
    pub(crate) outcome: String,
    pub(crate) duration_ms: f64,
    pub(crate) request_bytes: usize,
    pub(crate) result_bytes: usize,
    /// The masked arguments, if the gateway records them.
    #[schema(value_type = Option<Value>)]
    pub(crate) arguments: Option<Json>,
}

impl From<&CallWindow> for Calls {
    fn from(window: &CallWindow) -> Self {
        let text = |name: &Option<Arc<str>>| name.as_deref().map(str::to_owned);
        let call = |id: String, record: &CallRecord| Call {
            id,
            time: Time(record.time()),
            tool: record.tool.clone(),
            service: text(&record.service),
            caller: text(&record.caller),
            surface: text(&record.surface),
            project: text(&record.project),
            outcome: record.outcome.to_string(),
            duration_ms: milliseconds(record.duration()),
            request_bytes: record.request_bytes,
            result_bytes: record.result_bytes,
            arguments: record.arguments.clone(),
        };
        let (page, rest) = window.calls.split_at(window.calls.len().min(PAGE_SIZE));
        let next = if rest.is_empty() {
            window.stopped_at
        } else {
            page.last().map(|(position, _)| *position)
        };
        Self {
            calls: page
                .iter()
                .map(|(position, record)| call(position.to_string(), record))
                .collect(),
            next: next.map(|it| it.to_string()),
        }
    }
}

/// List the calls of all gateways, the newest first
#[utoipa::path(get, path = "/calls", params(CallFilter), responses((status = OK, body = Calls)))]
pub(crate) async fn list_calls(app: App, Params(filter): Params<CallFilter>) -> Reply<Calls> {
    reply(Calls::from(&filter.read(&app, PAGE_SIZE).await?))
}
