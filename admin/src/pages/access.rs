//! Tokens, grants and blocks.

use std::time::SystemTime;

use axum::Json;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    layout::{ACCESS, Page},
    parts::pager,
};
use crate::{
    api::{
        access::{Grants, Token, TokenRequest, create_token, list_grants, list_tokens},
        common::{Body, PAGE_SIZE, Params},
    },
    failure::Result,
    html::{
        Action, Address, Field, Filters, Form, Tone, badge, card, empty, notice, number, relative,
        result_area, table,
    },
    state::{AdminState, App},
};

#[derive(Deserialize)]
pub(super) struct TokenFilter {
    q: Option<String>,
    page: Option<usize>,
}

pub(super) async fn page(app: App, Params(filter): Params<TokenFilter>) -> Result<Markup> {
    let (Json(tokens), Json(grants)) =
        (list_tokens(app.clone()).await?, list_grants(app.clone()).await?);
    let reach = reach_choices(&app).await?;
    let content = html! {
        (result_area())
        (token_card(&tokens.tokens, &filter, &reach))
        (grant_card(&grants, &reach))
        (block_card(&grants.blocked))
    };
    Page::of(ACCESS, "Who may use a gateway that serves HTTP, and for what.")
        .render(&app, content)
        .await
}

async fn reach_choices(state: &AdminState) -> Result<Markup> {
    let (registry, mut surfaces) = (&state.parts.registry, Vec::new());
    surfaces.extend(
        state.parts.composites.list().await?.iter().map(|it| format!("composites/{}", it.name())),
    );
    surfaces.extend(registry.agents().await?.iter().map(|it| format!("agents/{it}")));
    surfaces.extend(
        registry
            .for_store()
            .list_services()
            .await?
            .iter()
            .map(|it| format!("services/{}", it.name())),
    );
    let words = [
        ("all", "All tools"),
        ("metrics", "The metrics"),
        ("admin", "This dashboard and the admin API"),
    ];
    Ok(html! {
        fieldset.field {
            legend { "What it reaches" }
            div.choices {
                @for (value, label) in words.into_iter().chain(surfaces.iter().map(|it| (it.as_str(), it.as_str()))) {
                    label.choice { input type="checkbox" data-key="reach" data-kind="list" value=(value); (label) }
                }
            }
            p.error data-error role="alert" {}
        }
    })
}

fn rate_field(id: &str) -> Field<'_> {
    Field {
        id,
        kind: Some("number"),
        placeholder: "Any number",
        ..Field::new("rate", "Calls a minute")
    }
}

fn reach_cell(reach: &[String], rate: Option<u32>) -> Markup {
    html! {
        div.row {
            @for name in reach { (badge(if name == "admin" { Tone::Warning } else { Tone::Neutral }, name)) }
            @if let Some(rate) = rate { span.muted { (number(rate as usize)) " calls a minute" } }
        }
    }
}

fn token_card(tokens: &[Token], filter: &TokenFilter, reach: &Markup) -> Markup {
    let part = filter.q.as_deref().unwrap_or_default().trim().to_lowercase();
    let matching: Vec<_> =
        tokens.iter().filter(|it| it.name.to_lowercase().contains(&part)).collect();
    let shown = matching
        .chunks(PAGE_SIZE)
        .nth(filter.page.unwrap_or(1).saturating_sub(1))
        .unwrap_or_default();
    let question = "Once a token exists, every HTTP client of this registry needs one, also on this machine. Create it?";
    let form = Form::new("POST", ACCESS.address()).asking(tokens.is_empty().then(|| question.to_owned())).with_fields("token", html! {
        (Field { hint: "Calls are recorded under it.", ..Field::required("name", "Name") })
        (reach)
        div.columns { (Field { placeholder: "Never; or 12h, 30d", ..Field::new("expires", "Expires after") }) (rate_field("token-rate")) }
    }, html! { button.primary { "Create the token" } });
    let rows = html! {
        @for token in shown {
            tr {
                td.main { span.name { (token.name) } (reach_cell(&token.reach, token.rate)) }
                td.number.optional { (relative(token.created.0)) }
                td.number {
                    @match token.expires {
                        Some(time) if time.0 <= SystemTime::now() => (badge(Tone::Bad, "expired")),
                        Some(time) => (relative(time.0)),
                        None => "never",
                    }
                }
                td.actions {
                    (Form::new("DELETE", Address::api("/tokens").at(&token.name))
                        .asking(format!("Revoke the token `{}`? Whoever uses it is cut off at once. This cannot be undone.", token.name))
                        .button(Action::DangerInRow("Revoke", &token.name)))
                }
            }
        }
    };
    let search = html! { @if tokens.len() > PAGE_SIZE || filter.q.is_some() { (Filters::default().text("q", "Filter by name", filter.q.as_deref())) } };
    card(
        "Tokens",
        search,
        html! {
            @if tokens.is_empty() {
                (empty("No tokens", "A token lets one person or program in, and names them in the audit.", html! {}))
            } @else {
                (table("Tokens", &["Token", "Created.number.optional", "Expires.number", "Actions.actions"], rows))
            }
            (pager(&ACCESS.address().with("q", filter.q.as_ref()), filter.page, matching.len()))
            details.footer { summary { "New token" } (form) }
        },
    )
}

pub(super) async fn token_result(app: App, request: Body<TokenRequest>) -> Result<Markup> {
    let Json(created) = create_token(app, request).await?;
    Ok(notice(
        Tone::Good,
        html! {
            p { "This is the token " strong { (created.name) } ". Copy it now, since it is never shown again." }
            div.row { code #new-token { (created.token) } button.small type="button" data-command="copy" { "Copy" } }
        },
    ))
}

fn grant_card(all: &Grants, reach: &Markup) -> Markup {
    let form = Form::new("POST", Address::api("/grants")).saying("Granted.").with_fields("grant", html! {
        (Field { id: "grantee", hint: "`user:SUBJECT` or `group:NAME`. This adds to what they have.", ..Field::required("who", "Who") })
        (reach)
        (rate_field("grant-rate"))
    }, html! { button.primary { "Grant" } });
    let rows = html! {
        @for grant in &all.grants {
            tr {
                td.main { span.name { (grant.who) } (reach_cell(&grant.reach, grant.rate)) }
                td.actions {
                    (Form::new("DELETE", Address::api("/grants").at(&grant.who))
                        .asking(format!("Revoke all that `{}` is granted? Their calls and sessions end at once.", grant.who))
                        .button(Action::DangerInRow("Revoke", &grant.who)))
                }
            }
        }
    };
    card(
        "Grants",
        html! {},
        html! {
            @if all.grants.is_empty() {
                (empty("No grants", "With an identity provider, a user reaches only what they or their groups are granted.", html! {}))
            } @else {
                (table("Grants", &["User or group", "Actions.actions"], rows))
            }
            details.footer { summary { "New grant" } (form) }
        },
    )
}

fn block_card(blocked: &[String]) -> Markup {
    let form = Form::new("POST", Address::api("/blocks")).asking("Block this user? Their calls and sessions end at once.".to_owned()).saying("Blocked.").with_fields(
        "block",
        html! { (Field { id: "blocked", placeholder: "user:SUBJECT", ..Field::required("who", "User") }) },
        html! { button.danger { "Block" } },
    );
    card(
        "Blocked users",
        html! {},
        html! {
            @if blocked.is_empty() {
                p.body.muted { "Nobody is blocked." }
            } @else {
                (table("Blocked users", &["User", "Actions.actions"], html! {
                    @for who in blocked {
                        tr {
                            td.main { span.name { (who) } }
                            td.actions { (Form::new("DELETE", Address::api("/blocks").at(who)).button(Action::InRow("Unblock", who))) }
                        }
                    }
                }))
            }
            details.footer { summary { "Block a user" } (form) }
        },
    )
}
