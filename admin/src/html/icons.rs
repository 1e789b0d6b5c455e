//! Line icons on a grid of 20 by 20.

use maud::{Markup, html};

pub(crate) fn icon(path: &'static str) -> Markup {
    html! { svg.icon viewBox="0 0 20 20" aria-hidden="true" { path d=(path) {} } }
}
