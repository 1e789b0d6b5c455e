//! The pieces that several pages show.

use maud::{Markup, html};
use mcpweave_registry_core::{Status, config::secrets_named_in};

use super::layout::{LOCK, LOGS, SECRETS, SERVICES, TOOLS};
use crate::{
    api::{
        activity::{Activity, Statistics},
        common::{PAGE_SIZE, Remark},
        logs::LogLine,
        scope::{GLOBAL, InScope, Scopes},
        secrets::Secrets,
        services::{Service, ServiceStatus},
        tools::Tool,
    },
    html::{
        Address, Filters, Plot, Series, Tone, badge, clock, count, duration, notice, number,
        sentence,
    },
};

impl InScope {
    /// Says so if a switch would apply to one project only.
    pub(super) fn reminder(&self) -> Markup {
        html! {
            @if let Some(folder) = self.scope.as_ref().and_then(|it| it.strip_prefix("project:")) {
                (notice(Tone::Neutral, html! { "What you switch here applies only in " code { (folder) } "." }))
            }
        }
    }
    pub(super) fn added_to(&self, address: Address) -> Address {
        address.with("scope", self.scope.as_ref())
    }
}

pub(super) fn scope_label(scope: &str) -> String {
    match scope.split_once(':') {
        Some(("project", folder)) => format!("Project {folder}"),
        Some(("agent", id)) => format!("Agent {id}"),
        Some((_, name)) => format!("Composite {name}"),
        None => "Global services".into(),
    }
}

/// Adds the menu of scopes, if there is a choice.
pub(super) fn scope_menu(filters: Filters, place: &InScope, scopes: &Scopes) -> Filters {
    let mut choices: Vec<_> =
        scopes.scopes.iter().map(|it| (it.as_str(), scope_label(it))).collect();
    if scopes.default != GLOBAL {
        choices.insert(0, ("", format!("{}, changed for all", scope_label(&scopes.default))));
    }
    match (&place.scope, choices.len()) {
        (None, 1) => filters,
        (scope, _) => filters.menu("scope", "Scope", scope.as_deref(), &choices),
    }
}

pub(super) fn service_menu<'a>(
    filters: Filters,
    chosen: Option<&str>,
    names: impl Iterator<Item = &'a String>,
) -> Filters {
    let choices =
        [("", "All services")].into_iter().chain(names.map(|it| (it.as_str(), it.as_str())));
    filters.menu("service", "Service", chosen, &Vec::from_iter(choices))
}

pub(super) const PERIODS: [(&str, &str); 5] = [
    ("", "Any time"),
    ("15m", "Last 15 minutes"),
    ("1h", "Last hour"),
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
];

/// Links to the neighbouring pages of a list of `total` rows. `list` is its address without a page.
pub(super) fn pager(list: &Address, page: Option<usize>, total: usize) -> Markup {
    let (page, last) = (page.unwrap_or(1).max(1), total.div_ceil(PAGE_SIZE).max(1));
    html! {
        @if last > 1 || page > 1 {
            nav.pager aria-label="Pages" {
                span.muted { "Page " (number(page)) " of " (number(last)) }
                @if page > 1 { a.button.small href=(list.with("page", Some(last.min(page - 1)))) { "Previous" } }
                @if page < last { a.button.small href=(list.with("page", Some(page + 1))) { "Next" } }
            }
        }
    }
}

/// Links to the newest and the older records of a history.
pub(super) fn history_pager(newest: Option<Address>, older: Option<Address>) -> Markup {
    html! {
        @if newest.is_some() || older.is_some() {
            nav.pager aria-label="Pages" {
                @if let Some(newest) = newest { a.button.small href=(newest) { "Newest" } }
                @if let Some(older) = older { a.button.small href=(older) { "Older" } }
            }
        }
    }
}

/// The buttons under the text of a service or a composite, whose page is at `back`.
pub(super) fn edit_buttons(back: &Address) -> Markup {
    html! {
        button.primary { "Save" }
        a.button href=(back) { "Cancel" }
        a.after-error href=(back.at("edit")) target="_blank" rel="opener" { "Open the stored version in a new tab" }
    }
}

pub(super) fn remark_list(remarks: &[Remark]) -> Markup {
    let tone = |remark: &Remark| match remark.severity.as_str() {
        "error" => Tone::Bad,
        "warning" => Tone::Warning,
        _ => Tone::Neutral,
    };
    html! { @for remark in remarks { (notice(tone(remark), sentence(&remark.message))) } }
}

impl ServiceStatus {
    pub(super) fn needs_attention(&self) -> bool {
        self.status != Status::Disabled
            && (self.error.is_some() || self.status.severity() >= Status::Warning.severity())
    }
}

/// Says why a service is not well, and links to where that can be put right.
pub(super) fn problem(service: &Service, secrets: &Secrets, place: &InScope) -> Markup {
    let Service { name, status, .. } = service;
    let is_missing = |secret: &String| secrets.secrets.iter().all(|it| it.name != *secret);
    let missing_secret = secrets_named_in(&service.settings).into_iter().find(is_missing);
    let page = SERVICES.address().at(name);
    html! {
        p { (sentence(status.detail.as_deref().unwrap_or("it has missed a health probe"))) }
        div.row {
            @if let Some(secret) = missing_secret {
                a.button.small.primary href=(SECRETS.address().with("name", Some(secret))) { "Set the secret" }
            } @else if status.status == Status::NeedsLogin {
                a.button.small.primary href={ (place.added_to(page.clone())) "#login" } { "Sign in" }
            } @else if !status.withheld.is_empty() {
                a.button.small.primary href=(LOCK.address().with("service", Some(name))) { "Review the change" }
            }
            a.button.small href=(place.added_to(page.at("edit"))) { "Edit its settings" }
            a.button.small href=(place.added_to(LOGS.address().with("service", Some(name)))) { "Read its log" }
        }
    }
}

pub(super) fn tool_cell(tool: &Tool, place: &InScope) -> Markup {
    html! {
        td.main {
            a.name href=(place.added_to(TOOLS.address().at(&tool.name))) { (tool.name) }
            @if tool.read_only { " " (badge(Tone::Neutral, "read-only")) }
            p.summary { (tool.summary) }
        }
    }
}

pub(super) fn log_lines(lines: &[LogLine], shows_service: bool) -> Markup {
    html! {
        div.log role="region" aria-label="Log lines" tabindex="0" {
            div {
                @for line in lines {
                    p id={ "line-" (line.sequence) } {
                        (clock(line.time.0)) " "
                        @if shows_service { b { (line.service) } " " }
                        span { (line.text) }
                    }
                }
            }
        }
    }
}

pub(super) fn plots(activity: &Activity) -> Markup {
    let Activity { total, intervals, start, interval_seconds, .. } = activity;
    let series = |class, label, value: fn(&Statistics) -> f64| Series {
        class,
        label,
        values: intervals.iter().map(value).collect(),
    };
    let length = humantime::format_duration(std::time::Duration::from_secs(*interval_seconds));
    let whole = |value: f64| number(value as usize);
    let plots = [
        Plot {
            title: "Calls",
            headline: number(total.calls),
            note: format!("each bar is {length}"),
            start: start.0,
            series: vec![series("strong", "Calls", |it| it.calls as f64)],
            format: whole,
        },
        Plot {
            title: "Errors",
            headline: format!("{:.1}%", total.errors as f64 * 100.0 / total.calls.max(1) as f64),
            note: count(total.errors, "call"),
            start: start.0,
            series: vec![series("bad", "Errors", |it| it.errors as f64)],
            format: whole,
        },
        Plot {
            title: "Time",
            headline: duration(total.p50_ms.unwrap_or_default()),
            note: format!("median; p95 is {}", duration(total.p95_ms.unwrap_or_default())),
            start: start.0,
            series: vec![
                series("faint", "p95", |it| it.p95_ms.unwrap_or_default()),
                series("strong", "Median", |it| it.p50_ms.unwrap_or_default()),
            ],
            format: duration,
        },
    ];
    html! {
        div.plots { @for plot in plots { (plot) } }
        @if activity.is_partial { p.hint { "The plots are drawn from the last 5,000 calls." } }
    }
}
