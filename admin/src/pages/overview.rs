//! The first page: what is well and what is not, and who uses what.

use axum::Json;
use maud::{Markup, html};
use mcpweave_registry_core::Status;

use super::{
    layout::{CALLS, CLIENTS, OVERVIEW, Page, SERVICES},
    parts::{plots, problem},
};
use crate::{
    api::{
        activity::{Usage, get_activity},
        calls::CallFilter,
        common::{Name, Params},
        pool::{Pool, get_pool},
        scope::InScope,
        secrets::list_secrets,
        services::{ServiceStatus, get_service, list_services},
    },
    failure::Result,
    html::{Address, card, empty, number, relative, sentence, size, stat, status, table},
    state::App,
};

const MAX_PROBLEMS: usize = 10;

pub(super) async fn page(app: App) -> Result<Markup> {
    let Json(all) = list_services(app.clone(), Params(InScope::default())).await?;
    let Json(activity) = get_activity(app.clone(), Params(CallFilter::default())).await?;
    let (unwell, well): (Vec<_>, Vec<_>) =
        all.services.iter().partition(|(_, it)| it.needs_attention());
    let off = well.iter().filter(|(_, it)| it.status == Status::Disabled).count();
    let enabled = all.services.values().filter(|it| it.status != Status::Disabled);
    let is_team = app.parts.registry.is_shared();
    let content = html! {
        @if all.services.is_empty() {
            div.card {
                (empty("Welcome to mcpweave", "There are no services yet. Add one from its README, or bring over those that your editors have.", html! {
                    @if !is_team { a.button.primary href=(CLIENTS.address()) { "Import from your clients" } }
                    a.button.primary[is_team] href=(Address::page("/add")) { "Add a service" }
                }))
            }
        } @else {
            dl.stats {
                (stat("Services", number(all.services.len()), format!("{off} switched off")))
                (stat("Need attention", number(unwell.len()), if unwell.is_empty() { "all is well" } else { "see below" }))
                (stat("Tools", number(enabled.filter_map(|it| it.tools).sum()), "as last listed"))
                (stat("Callers", number(activity.usage.len()), "in the recent calls"))
            }
        }
        @if !unwell.is_empty() { (problems(&app, &unwell).await?) }
        @if activity.total.calls > 0 {
            (plots(&activity))
            (usage(&activity.usage))
        } @else if !all.services.is_empty() {
            (card("Who uses what", html! {}, empty("No calls yet", "Once a client calls a tool, you see here who uses which service, and in which project.", html! {
                @if !is_team { a.button href=(CLIENTS.address()) { "Connect a client" } }
            })))
        }
        @if app.parts.pool.is_some() && !all.services.is_empty() {
            @match get_pool(app.clone()).await {
                Ok(Json(found)) => (pool(&found)),
                Err(failure) => (card("Shared processes", html! {}, html! { p.body { (sentence(&failure.error)) } })),
            }
        }
    };
    Page::of(OVERVIEW, "").live(true).render(&app, content).await
}

async fn problems(app: &App, unwell: &[(&String, &ServiceStatus)]) -> Result<Markup> {
    let (Json(secrets), place) = (list_secrets(app.clone()).await?, InScope::default());
    let rows = html! {
        ul.items {
            @for &(name, state) in unwell.iter().take(MAX_PROBLEMS) {
                li {
                    @match (&state.config, get_service(app.clone(), Name(name.clone()), Params(place.clone())).await) {
                        (None, Ok(Json(service))) => {
                            div.row { a.name href=(SERVICES.address().at(name)) { (name) } (status(state.status)) }
                            (problem(&service, &secrets, &place))
                        }
                        (file, _) => {
                            div.row { span.name { (name) } (status(state.status)) @if let Some(file) = file { span.muted { "in " (file) } } }
                            p { (sentence(state.detail.as_deref().unwrap_or_default())) }
                        }
                    }
                }
            }
        }
    };
    Ok(card("Needs attention", html! { a href=(SERVICES.address()) { "All services" } }, rows))
}

fn usage(usage: &[Usage]) -> Markup {
    let rows = html! {
        @for row in usage {
            tr {
                td.text {
                    a href=(CALLS.address().with("caller", row.caller.as_ref()).with("project", row.project.as_ref())) {
                        (row.caller.as_deref().unwrap_or("unnamed"))
                    }
                    @if let Some(project) = &row.project { p.summary { (project) } }
                }
                td.main { (row.services.join(", ")) }
                td.number { (number(row.calls)) }
                td.number.optional { (relative(row.last_call.0)) }
            }
        }
    };
    let headings = ["Client and project", "Services", "Calls.number", "Last call.number.optional"];
    card(
        "Who uses what",
        html! { a href=(CALLS.address()) { "All calls" } },
        table("Callers", &headings, rows),
    )
}

fn pool(pool: &Pool) -> Markup {
    if pool.processes.is_empty() {
        let advice = "A server that your sessions can share runs here, once for all of them, from its first call.";
        return card("Shared processes", html! {}, empty("The pool is at rest", advice, html! {}));
    }
    let total: Option<u64> = pool
        .processes
        .iter()
        .map(|it| it.memory_bytes)
        .chain([pool.memory_bytes])
        .flatten()
        .reduce(|a, b| a + b);
    let rows = html! {
        @for process in &pool.processes {
            tr {
                td.main { span.name { (process.service) } p.summary { (process.folder) } }
                td.number.optional { @if let Some(pid) = process.pid { (pid) } @else { "starting" } }
                td.number { (process.sessions) }
                td.number { (process.memory_bytes.map_or("–".into(), size)) }
            }
        }
    };
    let aside = html! { @if let Some(total) = total { span.muted { (size(total)) " with the pool itself" } } };
    card(
        "Shared processes",
        aside,
        table(
            "The pool's processes",
            &["Service", "Process.number.optional", "Sessions.number", "Memory.number"],
            rows,
        ),
    )
}
