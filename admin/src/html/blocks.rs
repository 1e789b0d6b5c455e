//! Cards, tables, badges and other containers.

use maud::{Markup, Render, html};

/// What a colour says.
#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Good,
    Neutral,
    Busy,
    Warning,
    Bad,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Neutral => "neutral",
            Self::Busy => "busy",
            Self::Warning => "warning",
            Self::Bad => "bad",
        }
    }
}

pub(crate) fn badge(tone: Tone, label: impl Render) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (label) } }
}

/// Shows the status of a service, a call, a run or an event, by its name in the API.
pub(crate) fn status(name: impl ToString) -> Markup {
    let name = name.to_string();
    let tone = match name.as_str() {
        "healthy" | "ok" | "completed" | "added" | "allowed" | "created" | "resumed" => Tone::Good,
        "initializing" | "running" | "requested" | "input_required" => Tone::Busy,
        "warning" | "needs_login" | "paused" | "conflict" | "refused" | "busy" => Tone::Warning,
        "reconnecting" | "unreachable" | "failed" | "interrupted" | "error" | "tool_error"
        | "timeout" | "not_found" | "denied" => Tone::Bad,
        _ => Tone::Neutral,
    };
    badge(tone, name.replace('_', " "))
}

pub(crate) fn notice(tone: Tone, content: Markup) -> Markup {
    html! { div class={ "notice " (tone.class()) } { (content) } }
}

/// A titled section. `aside` stands opposite the title.
pub(crate) fn card(title: &str, aside: Markup, content: Markup) -> Markup {
    html! {
        section.card {
            header { h2 { (title) } div.row { (aside) } }
            (content)
        }
    }
}

/// Says that there is nothing yet, and what would change that.
pub(crate) fn empty(headline: &str, advice: &str, actions: Markup) -> Markup {
    html! {
        div.empty {
            p.headline { (headline) }
            p { (super::text::prose(advice)) }
            div.row { (actions) }
        }
    }
}

/// A table. A heading may end in classes: `.number` aligns it right, `.optional` hides it in a narrow
/// window, and `.actions` hides only the heading's text.
pub(crate) fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scrolls role="region" aria-label=(label) tabindex="0" {
            table {
                thead {
                    tr {
                        @for heading in headings {
                            @let (text, classes) = heading.split_once('.').unwrap_or((heading, ""));
                            th scope="col" class=(classes.replace('.', " ")) { span { (text) } }
                        }
                    }
                }
                tbody { (rows) }
            }
        }
    }
}

/// One large figure.
pub(crate) fn stat(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.stat { dt { (label) } dd { strong { (value) } span { (note) } } } }
}

/// The place for what a form has brought back. Live updates leave it alone.
pub(crate) fn result_area() -> Markup {
    html! { div #result data-keep tabindex="-1" {} }
}
