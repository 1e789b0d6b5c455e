//! The audit.

use axum::Json;
use maud::{Markup, html};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    layout::{AUDIT, Page},
    parts::{PERIODS, history_pager},
};
use crate::{
    api::{
        audit::{Actor, Event, EventFilter, Events, list_events},
        common::Params,
    },
    failure::Result,
    html::{Filters, clock, empty, status, table},
    state::App,
};

const KINDS: [(&str, &str); 6] = [
    ("", "All kinds"),
    ("change", "Changes"),
    ("approval", "Approvals"),
    ("refusal", "Refusals"),
    ("call", "Calls"),
    ("gap", "Gaps"),
];

/// Returns a value as the API writes it, without quotes.
fn plain(value: impl Serialize) -> String {
    match json!(value) {
        Value::String(text) => text,
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(", "),
        other => other.to_string(),
    }
}

pub(super) async fn page(app: App, Params(filter): Params<EventFilter>) -> Result<Markup> {
    let Json(Events { events, next }) = list_events(app.clone(), Params(filter.clone())).await?;
    let kind = filter.kind.map(plain);
    let is_filtered = kind.is_some()
        || filter.caller.is_some()
        || filter.since.is_some()
        || filter.until.is_some();
    let list = AUDIT
        .address()
        .with("kind", kind.as_ref())
        .with("caller", filter.caller.as_ref())
        .with("since", filter.since.as_ref());
    let content = html! {
        @if is_filtered || !events.is_empty() {
            (Filters::default()
                .text("caller", "Who", filter.caller.as_deref())
                .menu("kind", "Kind", kind.as_deref(), &KINDS)
                .menu("since", "Period", filter.since.as_deref(), &PERIODS))
        }
        div.card {
            @if !events.is_empty() {
                (table("Events", &["Time", "Who", "What", "Outcome"], html! { @for event in &events { (row(event)) } }))
            } @else if next.is_some() {
                (empty("None of these events match", "There are older events, which have not been searched yet.", html! {}))
            } @else if is_filtered {
                (empty("No event matches", "The filter takes a whole name.", html! {}))
            } @else {
                (empty("Nothing has happened yet", "Every call, refusal, approval and change will be listed here.", html! {}))
            }
            (history_pager(filter.until.is_some().then(|| list.clone()), next.map(|next| list.with("until", Some(plain(next))))))
        }
    };
    Page::of(AUDIT, "Who did what, and when. `mcpweave audit --jsonl` exports it.")
        .live(filter.until.is_none())
        .render(&app, content)
        .await
}

pub(super) fn actor_origin(actor: &Actor) -> String {
    plain(actor.kind) + &actor.from.as_ref().map(|it| format!(" at {it}")).unwrap_or_default()
}

fn row(event: &Event) -> Markup {
    let details = event
        .details
        .iter()
        .map(|(name, value)| format!("{}: {}", name.replace('_', " "), plain(value)));
    html! {
        tr {
            td.when.nowrap.muted { (clock(event.time.0)) }
            td.text { (event.actor.name.as_deref().unwrap_or("unnamed")) p.summary { (actor_origin(&event.actor)) } }
            td.main {
                span.name { (event.target) }
                p.summary { (Vec::from_iter([plain(event.kind)].into_iter().chain(details)).join(" · ")) }
            }
            td { (status(&event.outcome)) }
        }
    }
}
