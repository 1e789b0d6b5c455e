//! Reads and changes services.

use std::collections::BTreeMap;

use mcpweave_registry_core::{
    self as core,
    config::{
        Source,
        clients::{Machine, ServiceRef},
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::{
    common::{Body, Done, Name, Params, Reply, Time, done, done_with, reply},
    scope::{InScope, owner_of},
};
use crate::{
    failure::{Failure, at},
    state::App,
};

#[derive(Serialize, ToSchema)]
pub(crate) struct Services {
    pub(crate) services: BTreeMap<String, ServiceStatus>,
}

/// A service's status, as `mcpweave status --json` has it.
#[derive(Serialize, ToSchema)]
pub(crate) struct ServiceStatus {
    /// `healthy`, `idle`, `disabled`, `disconnected`, `initializing`, `warning`, `reconnecting`,
    /// `needs_login` or `unreachable`.
    #[schema(value_type = String)]
    pub(crate) status: core::Status,
    /// The last failure, until the service is healthy again.
    pub(crate) error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restarted_after: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_worked: Option<Time>,
    exit_code: Option<i32>,
    /// The last lines that the service printed before that failure.
    pub(crate) stderr: Vec<String>,
    failures: u32,
    pub(crate) tools: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) withheld: Vec<Withheld>,
    pub(crate) protocol: Option<String>,
    generation: u64,
    /// The config file of the gateway that runs it, if it is not in the registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) config: Option<String>,
    #[serde(skip)]
    pub(crate) detail: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Withheld {
    /// Null for the service's instructions.
    pub(crate) tool: Option<String>,
    pub(crate) reason: String,
}

impl From<core::ServiceStatus> for ServiceStatus {
    fn from(status: core::ServiceStatus) -> Self {
        Self {
            detail: status.detail(),
            status: status.status,
            error: status.error,
            restarted_after: status.restarted_after,
            last_worked: status.last_worked.map(Time),
            exit_code: status.exit_code,
            stderr: status.stderr,
            failures: status.failures,
            tools: status.tools,
            withheld: status
                .withheld
                .into_iter()
                .map(|it| Withheld { tool: it.tool, reason: it.reason })
                .collect(),
            protocol: status.protocol,
            generation: status.generation,
            config: None,
        }
    }
}

/// List the services with their statuses
#[utoipa::path(get, path = "/services", params(InScope), responses((status = OK, body = Services)))]
pub(crate) async fn list_services(app: App, Params(place): Params<InScope>) -> Reply<Services> {
    let (scope, mut services) = (place.open(&app)?, BTreeMap::new());
    for service in scope.file_services().await? {
        services.insert(
            service.id.name,
            ServiceStatus { config: Some(service.file), ..service.status.into() },
        );
    }
    services.extend(
        scope.list_statuses().await?.into_iter().map(|(name, status)| (name, status.into())),
    );
    reply(Services { services })
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Service {
    pub(crate) name: String,
    /// The scope in which the service can be edited.
    pub(crate) owner: String,
    /// Send this back with an edit.
    pub(crate) version: u64,
    pub(crate) transport: Option<String>,
    /// Its URL, folder or command line.
    pub(crate) target: String,
    pub(crate) enabled: bool,
    /// Its entry, with secrets masked.
    #[schema(value_type = Object)]
    pub(crate) settings: Value,
    /// The names and globs of the tools that are switched off.
    pub(crate) tools_off: Vec<String>,
    pub(crate) status: ServiceStatus,
    /// The agents and composites that use it.
    pub(crate) used_by: Vec<String>,
}

/// Get a service's settings and status
#[utoipa::path(get, path = "/services/{name}", params(InScope), responses((status = OK, body = Service)))]
pub(crate) async fn get_service(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Reply<Service> {
    let core::ServiceDetails { info, status, used_by, .. } =
        place.open(&app)?.get_service_info(&name).await?;
    // A project's switches must not be saved into a global entry by an edit.
    let stored = app.parts.registry.for_owner(info.id()).get_service(&name).await?;
    let entry = info.entry().ok();
    reply(Service {
        owner: owner_of(info.id()),
        version: stored.version(),
        transport: info.transport().map(str::to_owned),
        target: info.target(false),
        enabled: entry.is_none_or(|it| it.enabled),
        settings: stored.entry().map_or(json!({}), |it| it.to_masked_value()),
        tools_off: entry
            .map(|it| [&it.tools.exclude[..], &it.tools.denied].concat())
            .unwrap_or_default(),
        status: status.into(),
        name,
        used_by,
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServiceEdit {
    /// The version that was edited.
    version: u64,
    /// The whole entry, as an object or as text. A value that is still masked stays as it is.
    settings: Value,
}

/// Replace a service's settings, unless someone else has changed them
#[utoipa::path(put, path = "/services/{name}", params(InScope), request_body = ServiceEdit, responses((status = OK, body = Done)))]
pub(crate) async fn edit_service(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
    Body(edit): Body<ServiceEdit>,
) -> Reply<Done> {
    let scope = place.to_change(&app, &name).await?;
    done_with(
        scope
            .edit_service(&name, edit.version, Source::Value(edit.settings))
            .await
            .map_err(at("settings"))?,
    )
}

/// Delete a service with its logins, or detach it from an agent
#[utoipa::path(delete, path = "/services/{name}", params(InScope), responses((status = OK, body = Done)))]
pub(crate) async fn delete_service(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Reply<Done> {
    let scope = place.to_change(&app, &name).await?;
    let removed = ServiceRef::new(scope.project().await?.map(Into::into), &name);
    scope.delete_service(&name).await?;
    if app.parts.registry.is_shared() || place.is_agent() {
        return done();
    }
    let warnings = spawn_blocking(move || {
        Machine::current().map(|it| it.dead_entries(&removed)).unwrap_or_default()
    });
    done_with(warnings.await.map_err(Failure::internal)?)
}

/// Restart a service in every gateway that runs it
#[utoipa::path(post, path = "/services/{name}/restart", params(InScope), responses((status = OK, body = Done)))]
pub(crate) async fn restart_service(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Reply<Done> {
    place.open(&app)?.restart_service(&name).await?;
    // A config file's services are in no store, which would have audited this.
    if app.parts.registry.config_file().is_some() {
        app.parts.audit.record_change(&format!("service {name}"), "restarted").await?;
    }
    done()
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Switch {
    enabled: bool,
}

/// Switch a service on or off
#[utoipa::path(put, path = "/services/{name}/enabled", params(InScope), request_body = Switch, responses((status = OK, body = Done)))]
pub(crate) async fn switch_service(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
    Body(switch): Body<Switch>,
) -> Reply<Done> {
    let scope = place.to_switch(&app, &name).await?;
    match switch.enabled {
        true => scope.enable_service(&name).await?,
        false => scope.disable_service(&name).await?,
    }
    done()
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolSwitch {
    /// The service's own name for the tool, or a glob.
    tool: String,
    enabled: bool,
}

/// Switch some of a service's tools on or off
#[utoipa::path(put, path = "/services/{name}/tools", params(InScope), request_body = ToolSwitch, responses((status = OK, body = Done)))]
pub(crate) async fn switch_tool(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
    Body(switch): Body<ToolSwitch>,
) -> Reply<Done> {
    let scope = place.to_switch(&app, &name).await?;
    match switch.enabled {
        _ if switch.tool.trim().is_empty() => return Err(Failure::invalid("tool", "name a tool")),
        true => scope.enable_tools(&name, &switch.tool).await?,
        false => scope.disable_tools(&name, &switch.tool).await?,
    }
    done()
}
