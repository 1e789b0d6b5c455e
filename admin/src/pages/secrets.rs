//! The named secrets.

use axum::Json;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::layout::{Page, SECRETS};
use crate::{
    api::{
        common::Params,
        secrets::{Secret, list_secrets},
    },
    failure::Result,
    html::{Action, Address, Field, Form, Tone, badge, card, checkbox, empty, table},
    state::App,
};

#[derive(Deserialize)]
pub(super) struct Choice {
    /// The secret that the form is for.
    name: Option<String>,
}

pub(super) async fn page(app: App, Params(choice): Params<Choice>) -> Result<Markup> {
    let Json(all) = list_secrets(app.clone()).await?;
    let name = choice.name.as_deref().unwrap_or_default();
    let replaced = all.secrets.iter().find(|it| it.name == name);
    let mut form = Form::new("POST", Address::api("/secrets"))
        .saying("Saved. The services that use it are renewed.")
        .then(SECRETS.address());
    if let Some(secret) = replaced {
        form = form
            .sending(json!({"name": name, "version": secret.version}))
            .asking(format!("Replace `{name}`? Its present value cannot be brought back."));
    }
    let form = form.with_fields("secret", html! {
        @if replaced.is_none() { (Field { value: name, placeholder: "github", ..Field::required("name", "Name") }) }
        (Field { hint: "It is never shown again.", is_secret: true, rows: 1, ..Field::required("value", "Value") })
        (checkbox("is_command", "The value is a command that prints the secret, such as a vault's", false))
    }, html! {
        button.primary { "Save" }
        @if replaced.is_some() { a.button href=(SECRETS.address()) { "Cancel" } }
    });
    let content = html! {
        (card(&replaced.map_or("New secret".into(), |_| format!("Replace {name}")), html! {}, html! { div.body { (form) } }))
        div.card {
            @if all.secrets.is_empty() {
                (empty("No secrets yet", "A secret keeps a key out of a service's settings, and you can change it in one place.", html! {}))
            } @else {
                (table("Secrets", &["Secret", "Used by.optional", "Actions.actions"], html! { @for secret in &all.secrets { (row(secret)) } }))
            }
        }
    };
    Page::of(SECRETS, "A service's settings refer to one as `${secret:NAME}`.")
        .render(&app, content)
        .await
}

fn row(Secret { name, from_command, users, .. }: &Secret) -> Markup {
    let deletion = Form::new("DELETE", Address::api("/secrets").at(name))
        .asking(format!("Delete the secret `{name}`? This cannot be undone."));
    html! {
        tr {
            td.main { span.name { (name) } @if *from_command { " " (badge(Tone::Neutral, "from a command")) } }
            td.optional { @if users.is_empty() { span.muted { "nothing" } } @else { (users.join(", ")) } }
            td.actions {
                a.button.small href=(SECRETS.address().with("name", Some(name))) aria-label={ "Replace " (name) } { "Replace" }
                (deletion.button(Action::DangerInRow("Delete", name)))
            }
        }
    }
}
