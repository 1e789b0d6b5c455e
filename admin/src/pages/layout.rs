//! The frame around every page: the document, the navigation and the heading.

use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use crate::{
    failure::{Failure, Result},
    html::{Address, icon, prose, sentence},
    state::AdminState,
};

/// An entry of the navigation.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Section {
    name: &'static str,
    path: &'static str,
    icon: &'static str,
}

const fn section(name: &'static str, path: &'static str, icon: &'static str) -> Section {
    Section { name, path, icon }
}

pub(super) const OVERVIEW: Section =
    section("Overview", "", "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z");
pub(super) const SERVICES: Section =
    section("Services", "/services", "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.1M6 14h.1");
pub(super) const CLIENTS: Section = section("Clients", "/clients", "M3 4h14v9H3zM7 17h6M10 13v4");
pub(super) const SECRETS: Section =
    section("Secrets", "/secrets", "M9.5 10.5a3.5 3.5 0 1 0 .01.01M9.5 10.5 17 3M14 6l2.5 2.5");
pub(super) const TOOLS: Section =
    section("Tools", "/tools", "M3 8h14v8H3zM7 8V5h6v3M3 12h14M10 11v2");
pub(super) const COMPOSITES: Section = section(
    "Composites",
    "/composites",
    "M10 3l7 3.5-7 3.5-7-3.5zM3 10l7 3.5 7-3.5M3 13.5l7 3.5 7-3.5",
);
pub(super) const CALLS: Section = section("Calls", "/calls", "M2 10h4l2.5-6 3 12 2.5-6h4");
pub(super) const RUNS: Section = section("Runs", "/runs", "M6 4l10 6-10 6z");
pub(super) const LOGS: Section = section("Logs", "/logs", "M4 6l4 4-4 4M10 15h6");
pub(super) const AUDIT: Section = section("Audit", "/audit", "M5 3h10v14H5zM8 7h4M8 10h4M8 13h2");
pub(super) const APPROVALS: Section =
    section("Approvals", "/approvals", "M10 3a7 7 0 1 0 .01 0M7 10l2 2.5 4-5");
pub(super) const LOCK: Section = section("Lock", "/lock", "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3");
pub(super) const ACCESS: Section =
    section("Access", "/access", "M10 3a3 3 0 1 0 .01 0M4 17a6 5 0 0 1 12 0");

const NAVIGATION: [(&str, &[Section]); 5] = [
    ("", &[OVERVIEW]),
    ("Set up", &[SERVICES, CLIENTS, SECRETS]),
    ("Curate", &[TOOLS, COMPOSITES]),
    ("Follow", &[CALLS, RUNS, LOGS, AUDIT]),
    ("Decide", &[APPROVALS, LOCK, ACCESS]),
];

/// The count beside "Approvals" goes no higher.
const MAX_COUNTED_RUNS: usize = 99;

impl Section {
    pub(super) fn address(self) -> Address {
        Address::page(self.path)
    }
}

pub(super) struct Page<'a> {
    section: Option<Section>,
    title: &'a str,
    lead: &'a str,
    actions: Markup,
    is_live: bool,
}

impl<'a> Page<'a> {
    /// Creates the main page of a section. `lead` says what it is for.
    pub(super) fn of(section: Section, lead: &'a str) -> Self {
        Self::within(section, section.name, lead)
    }

    pub(super) fn within(section: Section, title: &'a str, lead: &'a str) -> Self {
        Self { section: Some(section), title, lead, actions: html! {}, is_live: false }
    }

    pub(super) fn actions(self, actions: Markup) -> Self {
        Self { actions, ..self }
    }

    /// Makes the page update itself.
    pub(super) fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    pub(super) async fn render(self, state: &AdminState, content: Markup) -> Result<Markup> {
        let paused = state.parts.composites.workflows().paused_runs(None, MAX_COUNTED_RUNS).await?;
        let calls = state.parts.registry.approvals().list().await?;
        Ok(self.with_count(
            calls.len() + paused.iter().filter(|it| it.approved_at.is_none()).count(),
            content,
        ))
    }

    fn with_count(self, waiting: usize, content: Markup) -> Markup {
        let parent = self.section.filter(|it| it.name != self.title);
        document(
            self.title,
            html! {
                div #page .frame data-live[self.is_live] {
                    (navigation(self.section, waiting))
                    main #main {
                        header.heading {
                            div {
                                @if let Some(parent) = parent { a.parent href=(parent.address()) { (parent.name) } }
                                h1 tabindex="-1" { (self.title) }
                                @if !self.lead.is_empty() { p.lead { (prose(self.lead)) } }
                            }
                            div.row {
                                @if self.is_live {
                                    button #live .quiet type="button" data-keep data-command="live" aria-pressed="true" { "Live" }
                                }
                                (self.actions)
                            }
                        }
                        (content)
                    }
                }
            },
        )
    }
}

pub(super) fn brand() -> Markup {
    html! { img src="/ui/assets/icon.svg" alt="" width="26" height="26"; "mcpweave" }
}

fn navigation(current: Option<Section>, waiting: usize) -> Markup {
    html! {
        header.sidebar {
            a.brand href="/ui" { (brand()) }
            button #menu .quiet type="button" data-keep data-command="menu" aria-expanded="false" aria-controls="sections" { "Menu" }
            nav #sections aria-label="Sections" {
                @for (group, sections) in NAVIGATION {
                    @if !group.is_empty() { p { (group) } }
                    @for section in sections {
                        a href=(section.address()) aria-current=[(current == Some(*section)).then_some("page")] {
                            (icon(section.icon))
                            (section.name)
                            @if *section == APPROVALS && waiting > 0 { " " span.count { (waiting) } }
                        }
                    }
                }
                div.row {
                    button.quiet.small type="button" data-command="theme" { "Switch theme" }
                    button.quiet.small type="button" data-command="sign-out" { "Sign out" }
                }
            }
        }
    }
}

/// `page` has the id `page`. The script replaces only that when it navigates.
pub(super) fn document(title: &str, page: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · mcpweave" }
                link rel="icon" href="/ui/assets/icon.svg";
                link rel="stylesheet" href="/ui/assets/style.css";
                script defer src="/ui/assets/idiomorph.min.js" {}
                script type="module" src="/ui/assets/main.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                noscript { p.notice { "The dashboard needs JavaScript." } }
                (page)
                div #connection role="alert" {}
                div #messages role="status" {}
                dialog #question aria-labelledby="question-text" {
                    form method="dialog" {
                        p #question-text {}
                        div.row {
                            button value="" autofocus { "Cancel" }
                            button #question-yes .primary value="yes" { "Yes" }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn failure_page(failure: &Failure) -> Markup {
    let title = if failure.status == StatusCode::NOT_FOUND {
        "Not found"
    } else {
        "This page cannot be shown"
    };
    let is_live = failure.status.is_server_error();
    Page { section: None, title, lead: "", actions: html! {}, is_live }.with_count(0, html! {
        div.card { div.empty { p { (sentence(&failure.error)) } a.button href="/ui" { "Go to the overview" } } }
    })
}
