//! Reads the servers' log output.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    common::{Params, Reply, Time, reply},
    scope::InScope,
};
use crate::state::App;

const DEFAULT_LINES: usize = 200;
const MAX_LINES: usize = 5_000;

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct LogFilter {
    pub(crate) service: Option<String>,
    /// Gives the first lines after this sequence number, in place of the last lines.
    pub(crate) after: Option<u64>,
    /// How many lines to give. The default is 200, and the most is 5,000.
    pub(crate) limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Logs {
    pub(crate) lines: Vec<LogLine>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct LogLine {
    pub(crate) sequence: u64,
    pub(crate) time: Time,
    pub(crate) service: String,
    pub(crate) text: String,
}

/// List log lines, the oldest first
#[utoipa::path(get, path = "/logs", params(InScope, LogFilter), responses((status = OK, body = Logs)))]
pub(crate) async fn list_logs(
    app: App,
    Params(place): Params<InScope>,
    Params(filter): Params<LogFilter>,
) -> Reply<Logs> {
    let limit = filter.limit.unwrap_or(DEFAULT_LINES).min(MAX_LINES);
    let lines = place
        .open(&app)?
        .logs(filter.service.as_deref(), filter.after.map(|it| it.min(i64::MAX as u64)), limit)
        .await?;
    let lines = lines.into_iter().map(|it| LogLine {
        sequence: it.sequence,
        time: Time(it.time),
        service: it.service.to_string(),
        text: it.text,
    });
    reply(Logs { lines: lines.collect() })
}
