//! The calls, as they happen.

use maud::{Markup, html};

use super::{
    layout::{CALLS, Page},
    parts::{PERIODS, history_pager, plots},
};
use crate::{
    api::{
        activity::Activity,
        calls::{Call, CallFilter, Calls},
        common::{PAGE_SIZE, Params, RECENT_RECORDS},
    },
    failure::Result,
    html::{Filters, clock, duration, empty, json_block, size, status, table},
    state::App,
};

pub(super) async fn page(app: App, Params(filter): Params<CallFilter>) -> Result<Markup> {
    let is_newest = filter.before.is_none();
    let window = filter.read(&app, if is_newest { RECENT_RECORDS } else { PAGE_SIZE }).await?;
    let Calls { calls, next } = Calls::from(&window);
    let failed = filter.failed.filter(|&it| it).map(|_| "true");
    let texts = [
        ("tool", "Tool", &filter.tool),
        ("service", "Service", &filter.service),
        ("caller", "Caller", &filter.caller),
    ];
    let from_links =
        [("surface", "Surface", &filter.surface), ("project", "Project", &filter.project)];
    let (mut filters, mut list) = (
        Filters::default(),
        CALLS.address().with("failed", failed).with("since", filter.since.as_ref()),
    );
    for (name, label, value) in
        texts.into_iter().chain(from_links.into_iter().filter(|(.., value)| value.is_some()))
    {
        (filters, list) =
            (filters.text(name, label, value.as_deref()), list.with(name, value.as_ref()));
    }
    let content = html! {
        @if window.searched > 0 {
            (filters
                .menu("failed", "Outcome", failed, &[("", "Any outcome"), ("true", "Failed")])
                .menu("since", "Period", filter.since.as_deref(), &PERIODS))
        }
        @if is_newest && !calls.is_empty() { (plots(&Activity::from(&window))) }
        div.card {
            @if !calls.is_empty() {
                (table("Calls", &["Time", "Tool", "Caller", "Outcome", "Took.number", "Result.number.optional"], html! {
                    @for call in &calls { (row(call)) }
                }))
            } @else if window.searched == 0 {
                (empty("No calls yet", "Calls through any gateway on this registry appear here as they end.", html! {}))
            } @else if next.is_some() {
                (empty("None of these calls match", "There are older calls, which have not been searched yet.", html! {}))
            } @else {
                (empty("No call matches", "A filter takes a whole name.", html! {}))
            }
            (history_pager((!is_newest).then(|| list.clone()), next.map(|next| list.with("before", Some(next)))))
        }
    };
    Page::of(CALLS, "Every call of a tool. Results are never recorded.")
        .live(is_newest)
        .render(&app, content)
        .await
}

fn row(call: &Call) -> Markup {
    html! {
        tr id={ "call-" (call.id) } {
            td.when.nowrap.muted { (clock(call.time.0)) }
            td.main {
                span.name { (call.tool) }
                @if let Some(service) = call.service.as_ref().filter(|it| !call.tool.starts_with(*it)) { span.muted { " of " (service) } }
                @if let Some(surface) = &call.surface { span.muted { " on " (surface) } }
                @if let Some(arguments) = &call.arguments { details { summary { "Arguments" } (json_block(arguments.text())) } }
            }
            td.text { (call.caller.as_deref().unwrap_or("–")) @if let Some(project) = &call.project { p.summary { (project) } } }
            td { (status(&call.outcome)) }
            td.number { (duration(call.duration_ms)) }
            td.number.optional { (size(call.result_bytes as u64)) }
        }
    }
}
