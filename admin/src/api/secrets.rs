//! Sets named secrets. Their values can never be read back.

use mcpweave_secrets::Source;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::common::{Body, Done, Name, Reply, done, reply};
use crate::state::App;

#[derive(Serialize, ToSchema)]
pub(crate) struct Secrets {
    pub(crate) secrets: Vec<Secret>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Secret {
    pub(crate) name: String,
    /// Send this back to replace the secret.
    pub(crate) version: u64,
    /// Whether a command prints the value, which is then not stored.
    pub(crate) from_command: bool,
    /// The services and composites that refer to it.
    pub(crate) users: Vec<String>,
}

/// List the secrets, without their values
#[utoipa::path(get, path = "/secrets", responses((status = OK, body = Secrets)))]
pub(crate) async fn list_secrets(app: App) -> Reply<Secrets> {
    let all = app.parts.secrets.list().await?.into_iter();
    let secrets = all.map(|it| Secret {
        name: it.name,
        version: it.version,
        from_command: it.command.is_some(),
        users: it.users,
    });
    reply(Secrets { secrets: secrets.collect() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewSecret {
    name: String,
    value: String,
    /// Whether `value` is a shell command that prints the secret.
    #[serde(default)]
    is_command: bool,
    /// The version to replace. Without it, the secret must be new.
    version: Option<u64>,
}

/// Create a secret, or replace one that nobody else has changed
#[utoipa::path(post, path = "/secrets", request_body = NewSecret, responses((status = OK, body = Done)))]
pub(crate) async fn set_secret(app: App, Body(new): Body<NewSecret>) -> Reply<Done> {
    let text = new.value.trim().to_owned().into();
    let source = if new.is_command { Source::Command(text) } else { Source::Value(text) };
    app.parts.secrets.set_if_unchanged(new.name.trim(), source, new.version).await?;
    done()
}

/// Delete a secret that nothing refers to
#[utoipa::path(delete, path = "/secrets/{name}", responses((status = OK, body = Done)))]
pub(crate) async fn delete_secret(app: App, Name(name): Name) -> Reply<Done> {
    app.parts.secrets.remove(&name, false).await?;
    done()
}
