//! The list of services.

use axum::Json;
use maud::{Markup, html};
use mcpweave_registry_core::Status;
use serde::Deserialize;
use serde_json::json;

use super::{
    layout::{Page, SERVICES},
    parts::{pager, scope_menu},
};
use crate::{
    api::{
        common::{PAGE_SIZE, Params},
        scope::{InScope, list_scopes},
        services::{ServiceStatus, list_services},
    },
    failure::Result,
    html::{Action, Address, Filters, Form, Tone, empty, notice, number, sentence, status, table},
    state::App,
};

#[derive(Deserialize)]
pub(super) struct ServiceFilter {
    q: Option<String>,
    page: Option<usize>,
}

pub(super) async fn page(
    app: App,
    Params(place): Params<InScope>,
    Params(filter): Params<ServiceFilter>,
) -> Result<Markup> {
    let (Json(all), Json(scopes)) =
        (list_services(app.clone(), Params(place.clone())).await?, list_scopes(app.clone()).await?);
    let part = filter.q.as_deref().unwrap_or_default().trim().to_lowercase();
    let matching: Vec<_> =
        all.services.iter().filter(|(name, _)| name.to_lowercase().contains(&part)).collect();
    let shown = matching
        .chunks(PAGE_SIZE)
        .nth(filter.page.unwrap_or(1).saturating_sub(1))
        .unwrap_or_default();
    let file = app.parts.registry.config_file();
    let add = html! { @if file.is_none() { a.button.primary href=(place.added_to(Address::page("/add"))) { "Add a service" } } };
    let content = html! {
        @if let Some(file) = file {
            (notice(Tone::Neutral, html! { "These services come from " code { (file) } ". Edit that file to change them." }))
        }
        @if !all.services.is_empty() || scopes.scopes.len() > 1 {
            (scope_menu(Filters::default().text("q", "Filter by name", filter.q.as_deref()), &place, &scopes))
        }
        (place.reminder())
        div.card {
            @if all.services.is_empty() {
                (empty("No services yet", "A service is an MCP server, a REST API or a folder of GraphQL operations.", add.clone()))
            } @else if matching.is_empty() {
                (empty("No service has such a name", "Try fewer letters, or another scope.", html! {}))
            } @else {
                (table("Services", &["On", "Service", "Status", "Tools.number.optional"], html! {
                    @for (name, state) in shown { (row(name, state, &place, file.is_none())) }
                }))
            }
            (pager(&place.added_to(SERVICES.address()).with("q", filter.q.as_ref()), filter.page, matching.len()))
        }
    };
    let actions = if all.services.is_empty() {
        html! {}
    } else {
        add
    };
    Page::of(SERVICES, "The servers and APIs whose tools the gateway serves.")
        .actions(actions)
        .live(true)
        .render(&app, content)
        .await
}

fn row(name: &str, state: &ServiceStatus, place: &InScope, is_writable: bool) -> Markup {
    let is_on = state.status != Status::Disabled;
    let switch = Form::new("PUT", place.added_to(Address::api("/services").at(name).at("enabled")))
        .sending(json!({"enabled": !is_on}));
    html! {
        tr {
            td { @if is_writable && state.config.is_none() { (switch.button(Action::Switch(is_on, name))) } }
            td.main {
                @match &state.config {
                    Some(file) => { span.name { (name) } " " span.muted { "in " (file) } }
                    None => a.name href=(place.added_to(SERVICES.address().at(name))) { (name) },
                }
                @if let Some(detail) = state.detail.as_ref().filter(|_| is_on) { p.summary { (sentence(detail)) } }
            }
            td { (status(state.status)) }
            td.number.optional { (state.tools.map_or("–".into(), number)) }
        }
    }
}
