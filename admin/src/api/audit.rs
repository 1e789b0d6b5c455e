//! Reads the audit.

use mcpweave_audit::Query;
use mcpweave_registry_core::monitor::{self, ActorKind, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::common::{
    OLDER_RECORDS, PAGE_SIZE, Params, RECENT_RECORDS, Reply, Time, past_time, reply,
};
use crate::state::App;

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct EventFilter {
    /// `call`, `refusal`, `change`, `approval` or `gap`.
    #[param(value_type = Option<String>)]
    pub(crate) kind: Option<EventKind>,
    pub(crate) caller: Option<String>,
    /// A span such as `15m`, or a time.
    pub(crate) since: Option<String>,
    /// Like `since`, or the `next` of the previous page.
    pub(crate) until: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Events {
    pub(crate) events: Vec<Event>,
    /// The `until` for the next page, if there may be older events. Even an empty page may have one.
    pub(crate) next: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Event {
    pub(crate) time: Time,
    #[schema(value_type = String)]
    pub(crate) kind: EventKind,
    pub(crate) actor: Actor,
    pub(crate) target: String,
    pub(crate) outcome: String,
    #[schema(value_type = Object)]
    pub(crate) details: Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Actor {
    /// `user`, `token`, `operator`, or `client` for a name that nothing has verified.
    #[schema(value_type = String)]
    pub(crate) kind: ActorKind,
    pub(crate) name: Option<String>,
    /// The address that they connected from.
    pub(crate) from: Option<String>,
}

impl From<monitor::Actor> for Actor {
    fn from(actor: monitor::Actor) -> Self {
        Self {
            kind: actor.kind,
            name: actor.name.as_deref().map(str::to_owned),
            from: actor.from.map(|it| it.to_string()),
        }
    }
}

/// List the audit's events, the newest first
#[utoipa::path(get, path = "/audit", params(EventFilter), responses((status = OK, body = Events)))]
pub(crate) async fn list_events(app: App, Params(filter): Params<EventFilter>) -> Reply<Events> {
    let mut query = Query::default();
    (query.since, query.until) = (
        past_time("since", filter.since.as_deref())?,
        past_time("until", filter.until.as_deref())?,
    );
    (query.kind, query.caller) = (filter.kind, filter.caller);
    let max_searched = if query.until.is_some() { OLDER_RECORDS } else { RECENT_RECORDS };
    let page = app.parts.audit.latest(&query, PAGE_SIZE, max_searched).await?;
    let events = page.events.into_iter().map(|event| Event {
        time: Time(event.time()),
        kind: event.kind,
        actor: event.actor.into(),
        target: event.target,
        outcome: event.outcome,
        details: event.details,
    });
    reply(Events { events: events.collect(), next: page.next_until.map(Time) })
}
