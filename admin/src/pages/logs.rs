//! The servers' logs, as they are written.

use axum::Json;
use maud::{Markup, html};

use super::{
    layout::{LOGS, Page},
    parts::{log_lines, scope_menu, service_menu},
};
use crate::{
    api::{
        common::Params,
        logs::{LogFilter, list_logs},
        scope::{InScope, list_scopes},
        services::list_services,
    },
    failure::Result,
    html::{Filters, empty},
    state::App,
};

pub(super) async fn page(
    app: App,
    Params(place): Params<InScope>,
    Params(filter): Params<LogFilter>,
) -> Result<Markup> {
    let Json(logs) = list_logs(app.clone(), Params(place.clone()), Params(filter.clone())).await?;
    let (Json(all), Json(scopes)) =
        (list_services(app.clone(), Params(place.clone())).await?, list_scopes(app.clone()).await?);
    let limit = filter.limit.map(|it| it.to_string());
    let filters = service_menu(Filters::default(), filter.service.as_deref(), all.services.keys())
        .menu(
            "limit",
            "Length",
            limit.as_deref(),
            &[("", "Last 200 lines"), ("1000", "Last 1,000 lines"), ("5000", "Last 5,000 lines")],
        );
    let content = html! {
        @if !all.services.is_empty() || scopes.scopes.len() > 1 { (scope_menu(filters, &place, &scopes)) }
        div.card.tall {
            @if logs.lines.is_empty() {
                (empty("Nothing has been logged", "What a server prints appears here within moments.", html! {}))
            } @else {
                (log_lines(&logs.lines, filter.service.is_none()))
            }
        }
    };
    Page::of(LOGS, "What the servers have printed, with their credentials masked.")
        .live(true)
        .render(&app, content)
        .await
}
