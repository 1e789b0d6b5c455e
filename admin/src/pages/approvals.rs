//! The calls and the runs that wait for a person.

use axum::Json;
use maud::{Markup, html};
use serde_json::json;

use super::{
    audit::actor_origin,
    layout::{APPROVALS, Page},
    runs::run_table,
};
use crate::{
    api::{
        approvals::{Approval, list_approvals},
        common::Params,
        runs::{RunFilter, list_runs},
    },
    failure::Result,
    html::{Action, Address, Form, Tone, card, empty, json_block, notice, prose, relative},
    state::App,
};

pub(super) async fn page(app: App) -> Result<Markup> {
    let Json(calls) = list_approvals(app.clone()).await?;
    let Json(mut paused) =
        list_runs(app.clone(), Params(RunFilter { workflow: None, paused: Some(true) })).await?;
    paused.runs.retain(|run| run.approved_at.is_none());
    let content = html! {
        @if calls.approvals.is_empty() && paused.runs.is_empty() {
            div.card {
                (empty("Nothing is waiting", "To have a tool's calls wait for you, list it under `approve` in its service's settings or in a composite.", html! {}))
            }
        }
        @if !calls.approvals.is_empty() {
            (card("Calls", html! {}, html! { ul.items { @for call in &calls.approvals { (item(call)) } } }))
        }
        @if !paused.runs.is_empty() { (card("Paused runs", html! {}, run_table(&paused.runs))) }
    };
    Page::of(APPROVALS, "Calls and workflow runs that go on only once someone has decided.")
        .live(true)
        .render(&app, content)
        .await
}

pub(super) fn item(call: &Approval) -> Markup {
    let (tool, caller) = (&call.tool, call.caller.name.as_deref().unwrap_or("an unnamed client"));
    let service = call.service.as_ref().map(|it| format!(" of `{it}`")).unwrap_or_default();
    let decision = |allowed| {
        Form::new("POST", Address::api("/approvals").at(&call.id))
            .sending(json!({"allowed": allowed}))
    };
    html! {
        li id={ "approval-" (call.id) } {
            p { span.name { (tool) } @if let Some(service) = &call.service { " of " (service) } }
            p.muted {
                "For " (caller) " (" (actor_origin(&call.caller)) ")"
                @if let Some(surface) = &call.surface { ", on " (surface) }
                ". It expires " (relative(call.expires.0)) "."
            }
            (json_block(&call.visible_arguments))
            @if call.is_masked {
                (notice(Tone::Warning, prose("What looks like a credential is masked. `mcpweave approvals --show-secrets` shows all that you would allow.")))
            }
            div.row {
                (decision(true).asking(format!("Let `{tool}`{service} run once for {caller}, as call `{}`?", call.id)).saying("Allowed.").button(Action::Primary("Allow")))
                (decision(false).asking(format!("End this call of `{tool}` without running it?")).saying("Denied.").button(Action::Danger("Deny")))
                span.muted { "Call " code { (call.id) } }
            }
        }
    }
}
