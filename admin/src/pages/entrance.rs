//! The pages for a browser that has shown no credential. They hold no data.

use maud::{Markup, html};

use super::layout::{brand, document};
use crate::html::{Field, Tone, notice};

/// The page behind a link that has just been used up. The script keeps `token`, and goes on.
pub(crate) fn launched(token: &str) -> Markup {
    document("Opening", html! { div #page data-session=(token) {} })
}

/// The script shows this only if it has no credential that works.
pub(crate) fn sign_in(is_link_used: bool) -> Markup {
    let token = Field {
        hint: "`mcpweave token create NAME --admin` makes one. A JWT with an admin grant works too.",
        is_secret: true,
        ..Field::required("token", "Admin token")
    };
    document(
        "Sign in",
        html! {
            div #page .entrance hidden {
                main #main .card {
                    p.brand { (brand()) }
                    h1 tabindex="-1" { "Sign in" }
                    @if is_link_used {
                        (notice(Tone::Warning, html! { "This link works only once, and it has been used or has run out." }))
                    }
                    form #sign-in .fields novalidate {
                        (token)
                        button.primary { "Sign in" }
                    }
                    p.hint { "With " code { "mcpweave ui" } " you need no token. Press Enter in its terminal for a new link." }
                }
            }
        },
    )
}
