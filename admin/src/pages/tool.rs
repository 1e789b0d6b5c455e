//! The page on which a tool is tried.

use axum::Json;
use maud::{Markup, html};
use mcpweave_registry_core::routing::served_name;
use serde_json::json;

use super::{
    approvals,
    layout::{CALLS, Page, TOOLS},
    schema_form,
};
use crate::{
    api::{
        approvals::list_approvals,
        common::{Name, Params},
        scope::InScope,
        tools::{ToolDetails, get_tool},
    },
    failure::Result,
    html::{Field, Form, Tone, badge, card, count, json_block, notice, result_area},
    state::App,
};

pub(super) async fn page(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Result<Markup> {
    let Json(ToolDetails { tool, definition }) =
        get_tool(app.clone(), Name(name.clone()), Params(place.clone())).await?;
    let schema = definition.get("inputSchema").and_then(|it| it.to().ok()).unwrap_or_default();
    let is_destructive =
        definition.get_object("annotations").and_then(|it| it.get("destructiveHint")?.to().ok())
            == Some(true);
    let question = (is_destructive && !tool.read_only)
        .then(|| format!("`{name}` says that it may delete or overwrite something. Call it?"));
    let form = || {
        Form::new("POST", place.added_to(TOOLS.address().at(&name).at("call")))
            .sending(json!({}))
            .asking(question.clone())
    };
    let mut waiting = list_approvals(app.clone()).await?.0.approvals;
    waiting.retain(|call| served_name(call.service.as_deref(), &call.tool) == name);
    let fields = schema_form::fields(&schema);
    let raw = Field {
        hint: "It follows the form until you edit it.",
        kind: Some("json"),
        value: "{}",
        rows: 5,
        ..Field::required("arguments", "Arguments as JSON")
    };
    let content = html! {
        div.row {
            (badge(Tone::Neutral, count(tool.tokens, "token")))
            @if tool.read_only { (badge(Tone::Good, "read-only")) } @else { (badge(Tone::Warning, "may change things")) }
        }
        @if let Some(description) = definition.get_str("description") { p.description { (description) } }
        div.columns {
            (card("Try it", html! {}, html! {
                div.body.fields {
                    (form().with_fields("try", html! {
                        @if fields.0.is_empty() { p.muted { "It declares no arguments." } } @else { (fields) }
                    }, html! { button.primary data-keeps-input { "Call" } }))
                    details {
                        summary { "Raw JSON" }
                        (form().with_fields("try-raw", html! { (raw) }, html! { button data-keeps-input { "Call with this JSON" } }))
                    }
                    details { summary { "Its definition" } (json_block(&definition.to_string())) }
                }
            }))
            div.stack {
                div.calling {
                    (notice(Tone::Busy, html! {
                        p { "The call is under way." }
                        div.row { button.small type="button" data-command="cancel" { "Cancel it" } }
                    }))
                }
                @if !waiting.is_empty() {
                    (card("Waiting for approval", html! {}, html! { ul.items { @for call in &waiting { (approvals::item(call)) } } }))
                }
                (result_area())
                p.placeholder { "The result appears here. This is a real call, so it is recorded, and it may have to wait for approval." }
            }
        }
    };
    let actions =
        html! { a.button href=(CALLS.address().with("tool", Some(&name))) { "Its calls" } };
    Page::within(TOOLS, &name, "").actions(actions).live(true).render(&app, content).await
}
