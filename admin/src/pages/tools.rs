//! Finds tools, and shows what each costs.

use axum::Json;
use maud::{Markup, html};
use serde_json::json;

use super::{
    layout::{Page, SERVICES, TOOLS},
    parts::{pager, scope_menu, service_menu, tool_cell},
};
use crate::{
    api::{
        common::Params,
        scope::{COMPOSITE, InScope, list_scopes},
        tools::{ToolFilter, Tools, list_tools},
    },
    failure::Result,
    html::{Action, Address, Filters, Form, count, empty, number, table},
    state::App,
};

impl ToolFilter {
    pub(super) fn controls(&self, tools: &Tools) -> Filters {
        let filters = Filters::default().text("q", "Search by name or task", self.q.as_deref());
        service_menu(filters, self.service.as_deref(), tools.services.iter()).menu(
            "sort",
            "Order",
            self.sort.as_deref(),
            &[("", "As served"), ("cost", "Most tokens first")],
        )
    }

    pub(super) fn pager(&self, page: Address, tools: &Tools) -> Markup {
        let list = page
            .with("q", self.q.as_ref())
            .with("service", self.service.as_ref())
            .with("sort", self.sort.as_ref());
        pager(&list, self.page, tools.matching)
    }
}

pub(super) fn no_tools(tools: &Tools) -> Markup {
    match tools.total {
        0 => empty(
            "No tools yet",
            "They come from services that have started at least once.",
            html! { a.button href=(SERVICES.address()) { "Go to the services" } },
        ),
        _ => empty("No tool matches", "Try other words, or all services.", html! {}),
    }
}

pub(super) async fn page(
    app: App,
    Params(place): Params<InScope>,
    Params(filter): Params<ToolFilter>,
) -> Result<Markup> {
    let Json(tools) =
        list_tools(app.clone(), Params(place.clone()), Params(filter.clone())).await?;
    let Json(mut scopes) = list_scopes(app.clone()).await?;
    scopes.scopes.extend(
        app.parts.composites.list().await?.iter().map(|it| format!("{COMPOSITE}{}", it.name())),
    );
    let rows = html! {
        @for tool in &tools.tools {
            tr {
                (tool_cell(tool, &place))
                td.number { (number(tool.tokens)) }
                td.actions.optional {
                    @if let (Some(service), Some(own_name), Ok(())) = (&tool.service, &tool.own_name, app.check_writable()) {
                        (Form::new("PUT", place.added_to(Address::api("/services").at(service).at("tools")))
                            .sending(json!({"tool": own_name, "enabled": false}))
                            .saying(format!("Switched off `{own_name}`. The page of `{service}` switches it on again."))
                            .button(Action::InRow("Switch off", &tool.name)))
                    }
                }
            }
        }
    };
    let content = html! {
        @if tools.total > 0 || scopes.scopes.len() > 1 { (scope_menu(filter.controls(&tools), &place, &scopes)) }
        (place.reminder())
        div.card {
            @if tools.tools.is_empty() { (no_tools(&tools)) } @else { (table("Tools", &["Tool", "Tokens.number", "Actions.actions.optional"], rows)) }
            (filter.pager(place.added_to(TOOLS.address()), &tools))
        }
    };
    let lead = match tools.total {
        0 => "Find a tool, see what it costs, and try it.".to_owned(),
        total => format!(
            "A client that is served all {} spends {} of its context on them.",
            count(total, "tool"),
            count(tools.tokens, "token")
        ),
    };
    Page::of(TOOLS, &lead).live(true).render(&app, content).await
}
