//! The form that adds a service.

use axum::Json;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    layout::{Page, SERVICES},
    parts::{remark_list, scope_label},
};
use crate::{
    api::{
        add::{Addition, add_services},
        common::{Body, Params},
        scope::{GLOBAL, InScope, list_scopes},
    },
    failure::Result,
    html::{Address, Field, Form, card, checkbox, result_area, status, table},
    state::App,
};

const SOURCES: [(&str, &str); 5] = [
    ("config", "Snippet"),
    ("command", "Command"),
    ("url", "Remote server"),
    ("openapi", "REST API"),
    ("graphql", "GraphQL"),
];

const SNIPPET: &str = r#"{
  "mcpServers": {
    "memory": { "command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory"] }
  }
}"#;

#[derive(Deserialize)]
pub(super) struct Choice {
    from: Option<String>,
}

fn fields(source: &str) -> Markup {
    let name =
        Field { hint: "Its tools are served as `NAME_tool`.", ..Field::required("name", "Name") };
    let headers = Field {
        hint: "One on each line.",
        placeholder: "Authorization: Bearer ${secret:NAME}",
        rows: 2,
        ..Field::new("headers", "Headers")
    };
    html! {
        @match source {
            "command" => {
                (name)
                (Field { placeholder: "npx -y @modelcontextprotocol/server-memory", ..Field::required("command", "Command line") })
                (Field { hint: "One on each line.", placeholder: "API_KEY=${secret:NAME}", rows: 2, ..Field::new("env", "Environment variables") })
            }
            "url" => {
                (name)
                (Field { placeholder: "https://example.com/mcp", ..Field::required("url", "Address") })
                (headers)
            }
            "openapi" => {
                (name)
                (Field { placeholder: "https://example.com/openapi.json", ..Field::required("openapi", "Address or path of its OpenAPI spec") })
                (Field { hint: "By default it is the one in the spec.", ..Field::new("base_url", "Address of the API") })
                (headers)
                (checkbox("writes", "Also serve the operations that write", false))
            }
            "graphql" => {
                (name)
                (Field { hint: "It has a `forge.yaml`, which gives the API's address.", ..Field::required("graphql", "Folder of operations") })
            }
            _ => {
                (Field {
                    hint: "Paste it as it is in the server's README, or in any client's config.",
                    placeholder: SNIPPET,
                    rows: 8,
                    ..Field::required("config", "Snippet")
                })
                (Field { hint: "Needed only if the snippet has none.", ..Field::new("name", "Name") })
            }
        }
    }
}

pub(super) async fn page(
    app: App,
    Params(place): Params<InScope>,
    Params(choice): Params<Choice>,
) -> Result<Markup> {
    app.check_writable()?;
    let Json(scopes) = list_scopes(app.clone()).await?;
    let source = SOURCES
        .iter()
        .map(|(key, _)| *key)
        .find(|key| Some(*key) == choice.from.as_deref())
        .unwrap_or("config");
    let choices: Vec<_> = scopes.scopes.iter().map(|it| (it.clone(), scope_label(it))).collect();
    let scope = Field {
        choices: &choices,
        value: place.scope.as_deref().unwrap_or(GLOBAL),
        ..Field::required("scope", "Add it to")
    };
    let form = Form::new("POST", Address::page("/add")).with_fields(
        "add",
        html! {
            (fields(source))
            @if choices.len() > 1 { (scope) }
            (checkbox("replace", "Replace a service of the same name", false))
        },
        html! {
            button.primary { "Add" }
            button data-body=r#"{"dry_run":true}"# data-keeps-input { "Preview" }
        },
    );
    let content = html! {
        div.card {
            nav.tabs aria-label="Kind of service" {
                @for (key, label) in SOURCES {
                    a href=(place.added_to(Address::page("/add").with("from", Some(key)))) aria-current=[(key == source).then_some("page")] { (label) }
                }
            }
            div.body { (form) }
        }
        (result_area())
    };
    let lead = "A local server is a program that runs on the gateway's machine, so add only those that you trust.";
    Page::within(SERVICES, "Add a service", lead).render(&app, content).await
}

pub(super) async fn result(app: App, addition: Body<Addition>) -> Result<Markup> {
    let Json(added) = add_services(app, addition).await?;
    let rows = html! {
        @for service in &added.services {
            tr {
                td.main {
                    @if added.dry_run {
                        span.name { (service.name) }
                    } @else {
                        a.name href=(InScope::named(&service.owner).added_to(SERVICES.address().at(&service.name))) { (service.name) }
                    }
                    p { code { (service.target) } }
                }
                td { @if added.dry_run { (status(format!("would be {}", service.outcome))) } @else { (status(service.outcome)) } }
            }
        }
    };
    Ok(html! {
        (card(if added.dry_run { "Preview" } else { "Done" }, html! {}, html! {
            @if added.services.is_empty() { p.body { "The config has no services." } } @else { (table("Services", &["Service", "Outcome"], rows)) }
        }))
        (remark_list(&added.remarks))
    })
}
