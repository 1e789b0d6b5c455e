//! Imports from the MCP clients on this machine, and installs into them.

use mcpweave_registry_core::config::{
    Client,
    clients::{Machine, OnConflict},
};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::common::{Body, Name, Remark, Reply, remarks, reply};
use crate::{
    failure::{Failure, Result},
    state::{AdminState, App, ClientCommand},
};

#[derive(Serialize, ToSchema)]
pub(crate) struct Clients {
    pub(crate) clients: Vec<ClientState>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ClientState {
    pub(crate) name: &'static str,
    /// Its config files that exist.
    pub(crate) files: Vec<String>,
    /// The servers that it starts by itself.
    pub(crate) own_servers: Vec<String>,
    /// The servers that it runs through the gateway, each under its own name.
    pub(crate) replaced_servers: Vec<String>,
    pub(crate) has_gateway: bool,
    /// Whether `install` can edit its files.
    pub(crate) is_editable: bool,
}

/// Reads the clients' files on another thread.
async fn on_machine<T: Send + 'static>(
    state: &AdminState,
    read: impl FnOnce(Machine) -> T + Send + 'static,
) -> Result<T> {
    // The administrators of a team's gateway are on other machines.
    if state.parts.registry.is_shared() {
        return Err(Failure::conflict("only `mcpweave ui` works with the clients on its machine"));
    }
    let machine = Machine::current()?;
    spawn_blocking(move || read(machine)).await.map_err(Failure::internal)
}

/// List the clients, with the servers that each has
#[utoipa::path(get, path = "/clients", responses((status = OK, body = Clients)))]
pub(crate) async fn list_clients(app: App) -> Reply<Clients> {
    let projects = app.parts.registry.projects().await?;
    let describe = move |machine: &Machine, client: Client| {
        let survey = machine.servers(&[client]);
        let has_gateway = |file: &_| machine.has_gateway(client, file);
        ClientState {
            name: client.as_str(),
            files: survey.files.iter().map(|it| it.display().to_string()).collect(),
            own_servers: survey.servers.iter().map(|it| it.service.name.clone()).collect(),
            replaced_servers: survey
                .stand_ins()
                .iter()
                .map(|(it, _)| it.service.name.clone())
                .collect(),
            has_gateway: client.is_editable()
                && machine.installed_files(client, &projects).iter().any(|it| has_gateway(it)),
            is_editable: client.is_editable(),
        }
    };
    let clients = on_machine(&app, move |machine| {
        Client::ALL.iter().map(|&it| describe(&machine, it)).collect()
    });
    reply(Clients { clients: clients.await? })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Import {
    /// The only client to import from.
    pub(crate) client: Option<String>,
    /// Whether a server whose name is taken is added as `NAME-CLIENT`. Otherwise it is left out.
    pub(crate) keep_both: bool,
    pub(crate) dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Imported {
    pub(crate) servers: Vec<ImportedServer>,
    pub(crate) remarks: Vec<Remark>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ImportedServer {
    pub(crate) name: String,
    /// `added`, `merged`, `conflict` or `unchanged`.
    pub(crate) outcome: &'static str,
    pub(crate) client: &'static str,
    pub(crate) project: Option<String>,
    pub(crate) detail: Option<String>,
}

fn client_named(name: &str) -> Result<Client> {
    name.parse().map_err(Failure::not_found)
}

/// Add the servers of the clients
#[utoipa::path(post, path = "/import", request_body = Import, responses((status = OK, body = Imported)))]
pub(crate) async fn import(app: App, Body(request): Body<Import>) -> Reply<Imported> {
    app.check_writable()?;
    let clients = request
        .client
        .as_deref()
        .map(client_named)
        .transpose()?
        .map_or(Client::ALL.to_vec(), |it| vec![it]);
    let survey = on_machine(&app, move |machine| machine.servers(&clients)).await?;
    let on_conflict = if request.keep_both { OnConflict::KeepBoth } else { OnConflict::Report };
    let scope = app.parts.registry.for_session();
    let plan = scope.plan_import(&survey, on_conflict).await?;
    let outcomes =
        if request.dry_run { plan.outcomes } else { scope.import(&survey, on_conflict).await? };
    let servers = survey.rows(&outcomes).into_iter().map(|row| ImportedServer {
        name: row.name.to_owned(),
        outcome: row.outcome,
        client: row.found.client.as_str(),
        project: row.found.project.as_ref().map(|it| it.display().to_string()),
        detail: row.detail,
    });
    reply(Imported {
        servers: servers.collect(),
        remarks: remarks(survey.diagnostics.into_iter().chain(plan.notes)),
    })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Install {
    /// Whether the client's own entries are pointed at the gateway too.
    replace: bool,
    /// The only composite to serve to the client.
    composite: Option<String>,
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ClientEdit {
    /// What the command has printed.
    pub(crate) report: String,
}

async fn edit(
    state: &AdminState,
    name: &str,
    command: ClientCommand,
    dry_run: bool,
) -> Reply<ClientEdit> {
    on_machine(state, drop).await?;
    let client = client_named(name)?;
    let outcome = if command == ClientCommand::Uninstall { "uninstalled" } else { "installed" };
    let report = state.parts.host.edit_client(client, command, dry_run).await;
    if !dry_run {
        // A command that fails may still have changed some of its files.
        let outcome = if report.is_ok() { outcome } else { "failed" };
        state.parts.audit.record_change(&format!("client {client}"), outcome).await?;
    }
    reply(ClientEdit { report: report.map_err(Failure::conflict)? })
}

/// Add the gateway to a client's config
#[utoipa::path(post, path = "/clients/{name}/install", request_body = Install, responses((status = OK, body = ClientEdit)))]
pub(crate) async fn install(
    app: App,
    Name(name): Name,
    Body(request): Body<Install>,
) -> Reply<ClientEdit> {
    let Install { replace, composite, dry_run } = request;
    edit(&app, &name, ClientCommand::Install { replace, composite }, dry_run).await
}

/// Give a client its own entries back, and remove the gateway
#[utoipa::path(post, path = "/clients/{name}/uninstall", responses((status = OK, body = ClientEdit)))]
pub(crate) async fn uninstall(app: App, Name(name): Name) -> Reply<ClientEdit> {
    edit(&app, &name, ClientCommand::Uninstall, false).await
}
