//! The form that adds a service.

use std::time::Duration;

use axum::Json;
use futures_util::future::join_all;
use maud::{Markup, html};
use mcpweave_registry_core::{Status, Wait};
use serde::Deserialize;

use super::{
    layout::{Page, SERVICES},
    parts::{problem, remark_list, scope_label},
};
use crate::{
    api::{
        add::{AddedService, Addition, add_services},
        common::{Body, Name, Params},
        scope::{GLOBAL, InScope, list_scopes},
        secrets::list_secrets,
        services::get_service,
    },
    failure::Result,
    html::{Address, Field, Form, Tone, card, checkbox, notice, result_area, status, table},
    state::App,
};

const SOURCES: [(&str, &str); 5] = [
    ("config", "Snippet"),
    ("command", "Command"),
    ("url", "Remote server"),
    ("openapi", "REST API"),
    ("graphql", "GraphQL"),
];

const MAX_AWAITED: usize = 10;
const START_WAIT: Duration = Duration::from_secs(2);
const SETTLED: [Status; 6] = [
    Status::Healthy,
    Status::Disabled,
    Status::Warning,
    Status::Reconnecting,
    Status::NeedsLogin,
    Status::Unreachable,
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
                (Field { placeholder: "npx -y @modelcontextprotocol/server-memory", rows: 1, ..Field::required("command", "Command line") })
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
                    hint: "Paste what the server's README shows: a config, a command such as `claude mcp add …`, or an address.",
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
    let Json(added) = add_services(app.clone(), addition).await?;
    let started = added.services.iter().filter(|_| !added.dry_run).take(MAX_AWAITED);
    let failures = join_all(started.map(|service| failure_to_start(&app, service))).await;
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
        @for failure in failures.into_iter().flatten() { (notice(Tone::Bad, failure)) }
        (remark_list(&added.remarks))
    })
}

/// Waits a moment for a service that has just been added, since a wrong command fails at once.
async fn failure_to_start(app: &App, added: &AddedService) -> Option<Markup> {
    let (name, place) = (&added.name, InScope::named(&added.owner));
    let wait = Wait::new(name).statuses(SETTLED).timeout(START_WAIT);
    place.open(app).ok()?.wait_service(wait).await.ok()?;
    let Json(service) =
        get_service(app.clone(), Name(name.clone()), Params(place.clone())).await.ok()?;
    let Json(secrets) = list_secrets(app.clone()).await.ok()?;
    service
        .status
        .needs_attention()
        .then(|| html! { p.name { (name) } (problem(&service, &secrets, &place)) })
}
