//! Signs in to services, and out of them.

use mcpweave_registry_core::{
    ServiceId, ServiceInfo,
    config::{Diagnostic, Entry},
};
use mcpweave_transport::{LoginError, Logout};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    common::{Body, Done, Name, Params, Reply, done, done_with, reply},
    scope::InScope,
};
use crate::{
    failure::{Failure, Result},
    state::{AdminState, App, sign_ins::Progress},
};

#[derive(Serialize, ToSchema)]
pub(crate) struct Login {
    /// Whether the service has a stored login.
    pub(crate) signed_in: bool,
    /// The address to open in a browser, while a sign-in is waiting for that.
    pub(crate) url: Option<String>,
    /// Why the last sign-in failed.
    pub(crate) error: Option<String>,
    /// The callers who have signed in as themselves.
    pub(crate) users: Vec<String>,
}

async fn login_of(state: &AdminState, service: &ServiceId) -> Reply<Login> {
    let (url, error) = match state.sign_ins.progress(service).await? {
        Progress::Waiting { url, .. } => (Some(url), None),
        Progress::Failed(reason) => (None, Some(reason)),
        Progress::Done => (None, None),
    };
    let logins = &state.parts.logins;
    reply(Login {
        signed_in: logins.has_login(service).await?,
        url,
        error,
        users: logins.users_of(service).await?,
    })
}

async fn entry_of(state: &AdminState, service: &ServiceInfo) -> Result<Entry> {
    let entry = service.entry().map_err(Diagnostic::error)?;
    Ok(state.parts.host.entry_for_login(service.id(), entry).await?)
}

/// Get the state of a service's login
#[utoipa::path(get, path = "/services/{name}/login", params(InScope), responses((status = OK, body = Login)))]
pub(crate) async fn get_login(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Reply<Login> {
    login_of(&app, place.open(&app)?.get_service(&name).await?.id()).await
}

/// Begin to sign in to a service with OAuth
#[utoipa::path(post, path = "/services/{name}/login", params(InScope), responses((status = OK, body = Login)))]
pub(crate) async fn begin_login(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Reply<Login> {
    let service = place.open(&app)?.get_service(&name).await?;
    let (id, entry) = (service.id(), entry_of(&app, &service).await?);
    app.sign_ins.cancel(id).await?;
    let (login, owner) =
        (app.parts.logins.begin_for(id, &entry, &[]).await?, app.parts.registry.for_owner(id));
    match login.url() {
        None => {
            login.finish(std::future::pending()).await?;
            owner.restart_service(&name).await?;
        }
        // The server chooses this address, and a `javascript:` link would run in the dashboard.
        Some(url) if !["https://", "http://"].iter().any(|scheme| url.starts_with(scheme)) => {
            return Err(
                LoginError::Failed("its authorization page is not a web address".into()).into()
            );
        }
        Some(_) => app.sign_ins.begin(id, owner, login).await?,
    }
    login_of(&app, id).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Redirected {
    /// The whole address that the browser was sent to after signing in.
    address: String,
}

/// Complete a sign-in whose browser is on another machine than the gateway
#[utoipa::path(put, path = "/services/{name}/login", params(InScope), request_body = Redirected, responses((status = OK, body = Done)))]
pub(crate) async fn complete_login(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
    Body(redirected): Body<Redirected>,
) -> Reply<Done> {
    let service = place.open(&app)?.get_service(&name).await?;
    app.sign_ins.complete(service.id(), redirected.address).await?;
    done()
}

/// Delete a service's login, and revoke its tokens
#[utoipa::path(delete, path = "/services/{name}/login", params(InScope), responses((status = OK, body = Done)))]
pub(crate) async fn log_out(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Reply<Done> {
    let service = place.open(&app)?.get_service(&name).await?;
    let (id, logins) = (service.id(), &app.parts.logins);
    app.sign_ins.cancel(id).await?;
    let revoked =
        async { Ok::<_, Failure>(logins.revoke(id, &entry_of(&app, &service).await?).await?) };
    let not_revoked = match revoked.await {
        Ok(Logout::NotRevoked(reason)) | Err(Failure { error: reason, .. }) => Some(reason),
        Ok(_) => None,
    };
    // It may also have logins for the URLs that it had earlier.
    logins.logout(id).await?;
    app.parts.registry.for_owner(id).restart_service(&name).await?;
    done_with(Vec::from_iter(
        not_revoked
            .map(|reason| Diagnostic::warning(format!("its tokens were not revoked: {reason}"))),
    ))
}
