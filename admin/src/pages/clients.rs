//! The MCP clients on this machine: importing from them, and installing into them.

use axum::Json;
use maud::{Markup, html};
use serde_json::json;

use super::{
    layout::{CLIENTS, Page},
    parts::remark_list,
};
use crate::{
    api::{
        clients::{
            ClientEdit, ClientState, Import, Imported, Install, import, install, list_clients,
            uninstall,
        },
        common::{Body, Name},
    },
    failure::{Failure, Result},
    html::{
        Action, Address, Field, Form, Tone, badge, card, checkbox, count, empty, result_area,
        sentence, status, table,
    },
    state::App,
};

pub(super) async fn page(app: App) -> Result<Markup> {
    let page = Page::of(
        CLIENTS,
        "Bring your editors' servers into mcpweave, and have the editors use it.",
    );
    if app.parts.registry.is_shared() {
        let advice = "Each person points their own client at this gateway, with `mcpweave install CLIENT --url ADDRESS` or in its settings. \
                      They need a token or a grant.";
        let content = empty(
            "Clients are set up on their own machines",
            advice,
            html! { a.button href=(Address::page("/access")) { "Manage access" } },
        );
        return page.render(&app, html! { div.card { (content) } }).await;
    }
    let Json(mut all) = list_clients(app.clone()).await?;
    all.clients.retain(|it| it.is_editable || !it.files.is_empty());
    all.clients.sort_by_key(|it| it.files.is_empty());
    let Json(plan) =
        import(app.clone(), Body(Import { dry_run: true, ..Import::default() })).await?;
    let is_new = |outcome: &str| plan.servers.iter().any(|it| it.outcome == outcome);
    let importing = |keep_both, action| {
        Form::new("POST", Address::page("/import"))
            .sending(json!({"keep_both": keep_both}))
            .button(action)
    };
    let buttons = html! {
        @if is_new("conflict") { (importing(true, Action::Plain("Import, and keep both of a conflict"))) }
        @if is_new("added") { (importing(false, Action::Primary("Import"))) }
    };
    let content = html! {
        (result_area())
        @if is_new("added") || is_new("conflict") {
            (card("Servers to import", buttons, server_table(&plan, true)))
            (remark_list(&plan.remarks))
        } @else {
            (card("Servers to import", html! {}, empty("Nothing new to import", "Servers that you add to a client appear here.", html! {})))
            (remark_list(&plan.remarks))
        }
        (card("On this machine", html! {}, table("Clients", &["Client", "Servers.optional", "Gateway"], html! {
            @for client in &all.clients { (row(client)) }
        })))
    };
    page.render(&app, content).await
}

fn row(client: &ClientState) -> Markup {
    html! {
        tr {
            td.main {
                @if client.is_editable { a.name href=(CLIENTS.address().at(client.name)) { (client.name) } } @else { span.name { (client.name) } }
                @if client.files.is_empty() { span.muted { " has no config here" } } @else { p.summary { (client.files.join(", ")) } }
            }
            td.optional.nowrap {
                @if !client.own_servers.is_empty() { p { (count(client.own_servers.len(), "server")) " of its own" } }
                @if !client.replaced_servers.is_empty() { p { (client.replaced_servers.len()) " through mcpweave" } }
            }
            td {
                @match (client.has_gateway, client.is_editable) {
                    (true, _) => (badge(Tone::Good, "installed")),
                    (_, true) => a.button.small href=(CLIENTS.address().at(client.name)) aria-label={ "Install in " (client.name) } { "Install" },
                    _ => span.muted.nowrap { "import only" },
                }
            }
        }
    }
}

fn server_table(imported: &Imported, is_plan: bool) -> Markup {
    table(
        if is_plan { "Servers found" } else { "Servers imported" },
        &["Server", "From", "Outcome"],
        html! {
            @for server in &imported.servers {
                tr {
                    td.main { span.name { (server.name) } @if let Some(detail) = &server.detail { p.summary { (sentence(detail)) } } }
                    td { (server.client) @if let Some(project) = &server.project { p.summary { (project) } } }
                    td { @if is_plan && server.outcome == "added" { (badge(Tone::Busy, "new")) } @else { (status(server.outcome)) } }
                }
            }
        },
    )
}

pub(super) async fn import_result(app: App, request: Body<Import>) -> Result<Markup> {
    let Json(imported) = import(app, request).await?;
    Ok(card(
        "Imported",
        html! { a href=(Address::page("/services")) { "See the services" } },
        server_table(&imported, false),
    ))
}

pub(super) async fn client_page(app: App, Name(name): Name) -> Result<Markup> {
    let Json(all) = list_clients(app.clone()).await?;
    let client = all.clients.iter().find(|it| it.name == name && it.is_editable);
    let client = client
        .ok_or_else(|| Failure::not_found(format!("mcpweave cannot be installed in `{name}`")))?;
    let mut choices = vec![(String::new(), "All services".to_owned())];
    choices.extend(
        app.parts
            .composites
            .list()
            .await?
            .iter()
            .map(|it| (it.name().to_owned(), format!("Only the composite {}", it.name()))),
    );
    let page = CLIENTS.address().at(&name);
    let form = Form::new("POST", page.at("install")).with_fields("install", html! {
        @if choices.len() > 1 { (Field { choices: &choices, ..Field::new("composite", "What it is served") }) }
        (checkbox("replace", "Also run its own imported servers through the gateway", !client.own_servers.is_empty()))
        p.hint { "Each of those is tried first, and one that would not work is left as it is. The file is backed up." }
    }, html! {
        button.primary { "Install" }
        button data-body=r#"{"dry_run":true}"# data-keeps-input { "Preview" }
    });
    let list =
        |names: &[String]| if names.is_empty() { "None".to_owned() } else { names.join(", ") };
    let content = html! {
        dl.card.facts {
            dt { "Gateway" } dd { @if client.has_gateway { (badge(Tone::Good, "installed")) } @else { (badge(Tone::Neutral, "not installed")) } }
            dt { "Files" } dd { (list(&client.files)) }
            dt { "Its own servers" } dd { (list(&client.own_servers)) }
            dt { "Through mcpweave" } dd { (list(&client.replaced_servers)) }
        }
        (card("Install", html! {}, html! { div.body { (form) } }))
        (result_area())
    };
    let actions = html! {
        @if client.has_gateway {
            (Form::new("POST", page.at("uninstall"))
                .asking(format!("Take mcpweave out of {name}, and give it its own entries back?"))
                .button(Action::Danger("Uninstall")))
        }
    };
    Page::within(CLIENTS, &name, "").actions(actions).render(&app, content).await
}

fn report(Json(edit): Json<ClientEdit>) -> Markup {
    card("Result", html! {}, html! { div.body { pre tabindex="0" { (edit.report) } } })
}

pub(super) async fn install_result(app: App, name: Name, request: Body<Install>) -> Result<Markup> {
    install(app, name, request).await.map(report)
}

pub(super) async fn uninstall_result(app: App, name: Name) -> Result<Markup> {
    uninstall(app, name).await.map(report)
}
