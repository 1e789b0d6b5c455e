//! The events of the audit. Stores and journals depend on this format.

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{CallOutcome, CallRecord, record::shortened};
use crate::{Caller, Identity, IdentityKind, storage::EventBatch};

tokio::task_local! {
    static ACTOR: Actor;
}

/// One entry of the audit. It holds no arguments, results or settings, and so no secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    time_us: u64,
    /// What kind of thing happened.
    pub kind: EventKind,
    /// Who did it.
    pub actor: Actor,
    /// What it was done to, such as a tool, a route or `service weather`.
    pub target: String,
    /// What happened: a call's outcome, the reason for a refusal, or a word such as `created`.
    pub outcome: String,
    /// Further facts, which depend on the kind.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub details: Map<String, Value>,
}

/// The kinds of event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A tool was called, a prompt was fetched or a resource was read.
    Call,
    /// A request or a call was not let through.
    Refusal,
    /// Something that is stored was changed.
    Change,
    /// A call began or ceased to wait for approval.
    Approval,
    /// Events are missing.
    Gap,
}

/// Who did something, and from where.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Actor {
    /// Where the name comes from.
    pub kind: ActorKind,
    /// The actor's name, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
    /// The address that the actor connected from, or `None` on the gateway's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<IpAddr>,
}

/// Where an actor's name comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActorKind {
    /// The subject of a JWT.
    User,
    /// One of the gateway's tokens.
    Token,
    /// The account that ran a command.
    Operator,
    /// The client's own word, which nothing has verified.
    #[default]
    Client,
}

impl From<Option<IdentityKind>> for ActorKind {
    fn from(kind: Option<IdentityKind>) -> Self {
        match kind {
            Some(IdentityKind::User) => Self::User,
            Some(_) => Self::Token,
            None => Self::Client,
        }
    }
}

impl Actor {
    /// Creates an actor from its parts.
    pub fn new(kind: ActorKind, name: Option<Arc<str>>, from: Option<IpAddr>) -> Self {
        Self { kind, name, from }
    }

    /// Describes the maker of a call.
    pub fn of(caller: &Caller) -> Self {
        Self::new(
            caller.identity.as_ref().map(|it| it.kind).into(),
            caller.name.clone(),
            caller.address,
        )
    }

    /// Describes the maker of a request, who may be unknown.
    pub fn of_request(identity: Option<&Identity>, from: Option<IpAddr>) -> Self {
        Self::new(identity.map(|it| it.kind).into(), identity.map(|it| it.name.clone()), from)
    }

    /// Runs `work`, so that the audit names this actor for the changes that it stores.
    pub async fn acting<T>(self, work: impl Future<Output = T>) -> T {
        ACTOR.scope(self, work).await
    }

    /// Returns the actor for whom the current task is [acting](Self::acting), if any.
    pub fn current() -> Option<Self> {
        ACTOR.try_with(Self::clone).ok()
    }
}

/// A batch in a journal. Calls stay as their records have them, so that each is encoded once.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Events {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<CallRecord>,
    events: Vec<Event>,
    /// Who ran the command that wrote the batch, and so is its unnamed, local caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<Actor>,
}

fn unix_micros(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64)
}

impl Event {
    /// Creates an event that happens now. A long `target` is cut, since a caller can send any.
    pub fn new(kind: EventKind, actor: Actor, target: &str, outcome: impl Into<String>) -> Self {
        let time_us = unix_micros(SystemTime::now());
        Self {
            time_us,
            kind,
            actor,
            target: shortened(target),
            outcome: outcome.into(),
            details: Map::new(),
        }
    }

    /// Adds a detail, unless it is null.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        let value = serde_json::to_value(value).ok().filter(|it| !it.is_null());
        self.details.extend(value.map(|value| (name.to_owned(), value)));
        self
    }

    /// Returns when it happened. For a call, that is when it began.
    pub fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_micros(self.time_us)
    }

    /// Returns the events in a journal's batch. One that cannot be read gives a gap.
    pub fn all_in(batch: &EventBatch) -> Vec<Self> {
        let mut events = match serde_json::from_str(&batch.text) {
            Ok(Events { calls, mut events, operator }) => {
                events.extend(calls.into_iter().map(Self::of_call));
                for event in &mut events {
                    let is_unverified =
                        event.actor.kind == ActorKind::Client && event.kind != EventKind::Gap;
                    if let Some(operator) =
                        operator.as_ref().filter(|_| is_unverified && event.actor.from.is_none())
                    {
                        event.actor = operator.clone();
                    }
                }
                events
            }
            Err(_) => vec![Self::undated_gap("unreadable")],
        };
        for undated in events.iter_mut().filter(|event| event.time_us == 0) {
            undated.time_us = unix_micros(*batch.period.end());
        }
        events
    }

    /// Returns the event that says that others are missing, for this `reason`.
    pub fn gap(reason: &str) -> Self {
        Self::new(EventKind::Gap, Actor::default(), "audit", reason)
    }

    /// Like `gap`, for an event that takes the time of its batch.
    pub(super) fn undated_gap(reason: &str) -> Self {
        Self { time_us: 0, ..Self::gap(reason) }
    }

    /// Returns the text of a batch of calls. `records` is their list as JSON.
    pub(super) fn text_of_calls(records: &str, operator: Option<&Actor>) -> String {
        format!(r#"{{"calls":{records},"operator":{}}}"#, serde_json::json!(operator))
    }

    pub(super) fn batch_of(events: Vec<Self>, operator: Option<Actor>) -> Option<EventBatch> {
        let times = events.iter().map(Self::time);
        let period = times.clone().min()?..=times.max()?;
        Some(EventBatch::new(
            period,
            serde_json::to_string(&Events { events, operator, calls: Vec::new() }).ok()?,
        ))
    }

    pub(super) fn of_call(call: CallRecord) -> Self {
        let is_refusal = matches!(
            call.outcome,
            CallOutcome::Refused | CallOutcome::Busy | CallOutcome::NotFound
        );
        let event = Self {
            time_us: call.time_ms.saturating_mul(1_000),
            kind: if is_refusal { EventKind::Refusal } else { EventKind::Call },
            actor: Actor::new(call.caller_kind.into(), call.caller, call.from),
            target: call.tool,
            outcome: call.denial.map_or_else(|| call.outcome.to_string(), Into::into),
            details: Map::new(),
        };
        event
            .with("surface", call.surface)
            .with("project", call.project)
            .with("service", call.service)
            .with("service_tool", call.service_tool)
            .with("duration_ms", call.duration_us as f64 / 1_000.0)
    }
}
