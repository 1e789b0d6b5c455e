//! The pages of one service.

use axum::Json;
use maud::{Markup, html};
use mcpweave_registry_core::Status;
use serde_json::json;

use super::{
    layout::{CALLS, LOGS, Page, SERVICES, TOOLS},
    parts::{edit_buttons, log_lines, problem, scope_label, tool_cell},
};
use crate::{
    api::{
        common::{Name, Params},
        logins::{Login, get_login},
        logs::{LogFilter, list_logs},
        scope::InScope,
        secrets::list_secrets,
        services::{Service, get_service},
        tools::{ToolFilter, Tools, list_tools},
    },
    failure::Result,
    html::{
        Action, Address, Field, Form, Tone, badge, card, count, empty, json_block, notice, number,
        sentence, status, table,
    },
    state::App,
};

const LOG_LINES: usize = 30;

pub(super) async fn page(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Result<Markup> {
    let in_place = || Params(place.clone());
    let Json(service) = get_service(app.clone(), Name(name.clone()), in_place()).await?;
    let Json(tools) = list_tools(
        app.clone(),
        in_place(),
        Params(ToolFilter { service: Some(name.clone()), ..ToolFilter::default() }),
    )
    .await?;
    let last_lines = LogFilter { service: Some(name.clone()), after: None, limit: Some(LOG_LINES) };
    let Json(logs) = list_logs(app.clone(), in_place(), Params(last_lines)).await?;
    let (api, is_writable) =
        (place.added_to(Address::api("/services").at(&name)), app.check_writable().is_ok());
    let has_login = service.settings.get("url").or(service.settings.get("oauth")).is_some();
    let content = html! {
        @if service.status.needs_attention() {
            (notice(Tone::Bad, problem(&service, &list_secrets(app.clone()).await?.0, &place)))
        }
        (place.reminder())
        (facts(&service))
        @if has_login || service.status.status == Status::NeedsLogin {
            (login(&get_login(app.clone(), Name(name.clone()), in_place()).await?.0, &name, api.at("login")))
        }
        (tool_list(&service, &tools, &place, is_writable.then(|| api.at("tools"))))
        (card("Log", html! { a href=(place.added_to(LOGS.address().with("service", Some(&name)))) { "Whole log" } }, html! {
            @if logs.lines.is_empty() { p.body.muted { "It has printed nothing." } } @else { (log_lines(&logs.lines, false)) }
        }))
        (card("Settings", html! {
            @if is_writable { (deletion(&service, &place)) }
        }, html! { div.body { (json_block(&service.settings.to_string())) } }))
    };
    let actions = html! {
        a.button href=(CALLS.address().with("service", Some(&name))) { "Its calls" }
        @if service.enabled {
            (Form::new("POST", api.at("restart"))
                .asking(format!("Restart `{name}` in every gateway? It loses whatever it keeps in memory."))
                .saying(format!("Restarting `{name}`."))
                .button(Action::Plain("Restart")))
        }
        @if is_writable {
            a.button href=(place.added_to(SERVICES.address().at(&name).at("edit"))) { "Edit" }
            (Form::new("PUT", api.at("enabled"))
                .sending(json!({"enabled": !service.enabled}))
                .button(if service.enabled { Action::Plain("Switch off") } else { Action::Primary("Switch on") }))
        }
    };
    Page::within(SERVICES, &name, "").actions(actions).live(true).render(&app, content).await
}

fn facts(service: &Service) -> Markup {
    let state = &service.status;
    html! {
        dl.card.facts {
            dt { "Status" }
            dd {
                (status(state.status))
                @if let Some(detail) = state.detail.as_ref().filter(|_| !state.needs_attention() && service.enabled) { " " span.muted { (sentence(detail)) } }
            }
            dt { "Source" }
            dd { code { (service.target) } }
            dt { "Transport" }
            dd {
                (service.transport.as_deref().unwrap_or("unknown"))
                @if let Some(protocol) = &state.protocol { span.muted { " · MCP " (protocol) } }
            }
            dt { "Belongs to" }
            dd { (scope_label(&service.owner)) }
            @if !service.used_by.is_empty() { dt { "Used by" } dd { (service.used_by.join(", ")) } }
            @if !state.stderr.is_empty() { dt { "Last output" } dd { pre tabindex="0" { (state.stderr.join("\n")) } } }
        }
    }
}

/// Says whom a change to a service of this owner affects.
fn reach(owner: &str) -> String {
    match owner.split_once(':') {
        Some((kind, name)) => format!("for the {kind} {name}"),
        None => "for all projects and clients".into(),
    }
}

fn deletion(service: &Service, place: &InScope) -> Markup {
    let Service { name, owner, .. } = service;
    let is_attached = place.is_agent() && place.scope.as_ref() != Some(owner);
    if !is_attached && !service.used_by.is_empty() {
        return html! { span.muted { "It cannot be deleted while it is in use." } };
    }
    let (scope, question, label) = match is_attached {
        true => (place.clone(), format!("Take `{name}` away from this agent?"), "Detach"),
        false => (
            InScope::named(owner),
            format!(
                "Delete `{name}` {}, with its settings and logins? This cannot be undone.",
                reach(owner)
            ),
            "Delete",
        ),
    };
    Form::new("DELETE", scope.added_to(Address::api("/services").at(name)))
        .asking(question)
        .saying(format!("Removed `{name}`."))
        .then(place.added_to(SERVICES.address()))
        .button(Action::DangerInRow(label, name))
}

fn login(login: &Login, name: &str, api: Address) -> Markup {
    let buttons = html! {
        (Form::new("POST", api.clone()).button(Action::InRow(if login.signed_in { "Sign in again" } else { "Sign in" }, &format!("to {name}"))))
        @if login.signed_in {
            (Form::new("DELETE", api.clone())
                .asking(format!("Sign out of `{name}`, and revoke its tokens?"))
                .button(Action::DangerInRow("Sign out", &format!("of {name}"))))
        }
    };
    let address = Field {
        hint: "If the gateway is on another machine, the browser ends at a page that does not load. Paste its address here.",
        ..Field::required("address", "The address that you ended at")
    };
    card(
        "Login",
        buttons,
        html! {
            div #login .body.fields {
                @if let Some(error) = &login.error { (notice(Tone::Bad, sentence(error))) }
                @if let Some(url) = &login.url {
                    p { a.button.primary href=(url) target="_blank" rel="noopener noreferrer" { "Open the sign-in page" } }
                    (Form::new("PUT", api).saying("Signed in.").with_fields("complete-login", html! { (address) }, html! { button { "Complete the sign-in" } }))
                } @else if login.signed_in {
                    p { (badge(Tone::Good, "signed in")) }
                } @else {
                    p.muted { "Not signed in. Only a server that uses OAuth needs that." }
                }
                @if !login.users.is_empty() { p { "Signed in as themselves: " (login.users.join(", ")) } }
            }
        },
    )
}

fn tool_list(service: &Service, tools: &Tools, place: &InScope, switch: Option<Address>) -> Markup {
    let switch = |tool: &str, enabled| {
        let label = if enabled { "Switch on" } else { "Switch off" };
        let form = |url| {
            Form::new("PUT", url)
                .sending(json!({"tool": tool, "enabled": enabled}))
                .button(Action::InRow(label, tool))
        };
        switch.clone().map(form).unwrap_or_default()
    };
    let rows = html! {
        @for tool in &tools.tools {
            tr {
                (tool_cell(tool, place))
                td.number.optional { (number(tool.tokens)) }
                td.actions { @if let Some(own_name) = &tool.own_name { (switch(own_name, false)) } }
            }
        }
        @for pattern in &service.tools_off {
            tr {
                td.main { span.name.muted { (pattern) } " " (badge(Tone::Neutral, "switched off")) }
                td.optional {}
                td.actions { (switch(pattern, true)) }
            }
        }
    };
    let all = place.added_to(TOOLS.address().with("service", Some(&service.name)));
    match tools.tools.len() + service.tools_off.len() {
        0 => card(
            "Tools",
            html! {},
            empty("No tools are known", "They appear here once the service has started.", html! {}),
        ),
        _ => card(
            "Tools",
            html! { a href=(all) { "Search its " (count(tools.matching, "tool")) } },
            table("Tools", &["Tool", "Tokens.number.optional", "Actions.actions"], rows),
        ),
    }
}

pub(super) async fn edit_page(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Result<Markup> {
    app.check_writable()?;
    let Json(service) = get_service(app.clone(), Name(name.clone()), Params(place.clone())).await?;
    let (back, text) =
        (place.added_to(SERVICES.address().at(&name)), format!("{:#}", service.settings));
    let settings = Field {
        hint: "JSON, YAML or TOML. A value shown as `********` stays as it is unless you replace it. Write `${secret:NAME}` to use a secret.",
        value: &text,
        rows: 14,
        ..Field::required("settings", "Settings")
    };
    let form = Form::new(
        "PUT",
        InScope::named(&service.owner).added_to(Address::api("/services").at(&name)),
    )
    .sending(json!({"version": service.version}))
    .saying(format!("Saved `{name}`."))
    .then(back.clone())
    .with_fields("edit", html! { (settings) }, edit_buttons(&back));
    let lead = &format!(
        "Saving changes it {}, and restarts it in every gateway that runs it.",
        reach(&service.owner)
    );
    Page::within(SERVICES, &format!("Edit {name}"), lead)
        .render(&app, html! { div.card.body { (form) } })
        .await
}
