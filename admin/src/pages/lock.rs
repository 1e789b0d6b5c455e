//! Reviews how the servers' tools differ from the lock.

use axum::Json;
use maud::{Markup, html};
use serde_json::json;

use super::layout::{LOCK, Page};
use crate::{
    api::{
        common::{Body, PAGE_SIZE, Params},
        lock::{LockRequest, review_lock},
        scope::InScope,
        services::list_services,
    },
    failure::Result,
    html::{Action, Address, Field, Form, card, count, empty, prose, result_area, sentence, table},
    state::App,
};

pub(super) async fn page(app: App, Params(choice): Params<LockRequest>) -> Result<Markup> {
    let Json(all) = list_services(app.clone(), Params(InScope::default())).await?;
    let stored = || all.services.iter().filter(|(_, it)| it.config.is_none());
    let mut choices = vec![(String::new(), "All services and composites".to_owned())];
    choices.extend(stored().map(|(name, _)| (name.clone(), name.clone())));
    let withheld: Vec<_> =
        stored().flat_map(|(name, it)| it.withheld.iter().map(move |it| (name, it))).collect();
    let service = Field {
        hint: "The servers are started afresh. Nothing is written until you accept.",
        value: choice.service.as_deref().unwrap_or_default(),
        choices: &choices,
        ..Field::new("service", "Service")
    };
    let form = Form::new("POST", LOCK.address()).sending(json!({})).with_fields(
        "review",
        html! { (service) },
        html! { button.primary data-keeps-input { "Compare with the lock" } },
    );
    let content = html! {
        @if !withheld.is_empty() {
            (card(&format!("{} withheld now", count(withheld.len(), "item")), html! {}, table("Withheld", &["Service", "What, and why"], html! {
                @for (name, item) in withheld.iter().take(PAGE_SIZE) {
                    tr {
                        td.text { (name) }
                        td.main { span.name { (item.tool.as_deref().unwrap_or("its instructions")) } p.summary { (sentence(&item.reason)) } }
                    }
                }
            })))
        }
        (card("Review", html! {}, html! { div.body { (form) } }))
        (result_area())
    };
    let lead = "The lock records the tools that you have reviewed. A gateway that runs with `--locked` withholds any that have changed since.";
    Page::of(LOCK, lead).render(&app, content).await
}

pub(super) async fn review_result(app: App, Body(request): Body<LockRequest>) -> Result<Markup> {
    let service = request.service.clone();
    let Json(review) = review_lock(app, Body(request)).await?;
    if review.changes.is_empty() {
        return Ok(
            html! { div.card { (empty("Nothing has changed", "The servers list exactly what the lock has.", html! {})) } },
        );
    }
    let changes = count(review.changes.len(), "change");
    let accept = Form::new("PUT", Address::api("/lock"))
        .sending(json!({"service": service, "digest": review.digest}))
        .asking(format!(
            "Accept {changes}? Locked gateways then serve these tools as they are shown here."
        ))
        .saying("Locked.")
        .button(Action::Primary("Accept"));
    let class = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        _ => "",
    };
    Ok(card(
        &changes,
        accept,
        html! {
            ul.items {
                @for change in &review.changes {
                    li {
                        p { (prose(&change.summary)) }
                        @if !change.diff.is_empty() {
                            pre.diff tabindex="0" { @for line in change.diff.lines() { span class=(class(line)) { (line) "\n" } } }
                        }
                    }
                }
            }
        },
    ))
}
