//! The verbs of a scope.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use mcpweave::{
    CallContext, Definition, Error, Json, Method, NewServices, Object, Request, Scope, ServiceInfo,
    Status, Wait, Weave,
    config::clients::{Client, Machine, OnConflict},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{document::Document, reply::Reply};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ServiceVerb {
    AddService {
        config: Document,
        json_file: Option<PathBuf>,
        headers: BTreeMap<String, String>,
        replace: bool,
    },
    WaitService {
        name: String,
        status: Vec<String>,
        timeout: Option<f64>,
    },
    UpdateService {
        name: String,
        config: Document,
    },
    PatchService {
        name: String,
        config: Document,
    },
    EditService {
        name: String,
        version: u64,
        config: Document,
    },
    EnableService {
        name: String,
    },
    DisableService {
        name: String,
    },
    EnableTools {
        name: String,
        glob: String,
    },
    DisableTools {
        name: String,
        glob: String,
    },
    RestartService {
        name: String,
    },
    DeleteService {
        name: String,
    },
    ForceDeleteService {
        name: String,
    },
    ShowConfig {},
    ShowConfigWithSecrets {},
    ResetConfig {},
    GetService {
        name: String,
    },
    GetServiceInfo {
        name: String,
    },
    GetServiceStatus {
        name: String,
    },
    ListServices {},
    ListStatuses {},
    FileServices {},
    Project {},
    Logs {
        service: Option<String>,
        after: Option<u64>,
        limit: usize,
    },
    ListTools {},
    CallTool {
        tool: String,
        arguments: Json,
    },
    Request {
        method: Method,
        target: String,
        params: Object,
    },
    Import {
        clients: Option<Vec<String>>,
        keep_both: bool,
        dry_run: bool,
    },
    Agents {},
    Projects {},
    UnnamedCredentials {},
}

fn settings(info: &ServiceInfo) -> Value {
    json!({
        "name": info.name(),
        "agent": info.id().agent,
        "project": info.id().project,
        "transport": info.transport(),
        "version": info.version(),
        "config": info.entry().map_or_else(|problem| json!({"error": problem}), |it| it.to_masked_value()),
    })
}

pub(super) fn tool_list(tools: &[Definition]) -> Json {
    Json::array(tools.iter().map(Definition::body))
}

impl ServiceVerb {
    pub(super) async fn run(
        self,
        weave: &Weave,
        scope: &Scope,
        folder: &Path,
        context: CallContext,
    ) -> Result<Reply> {
        let done = |outcome: Result<(), Error>| Reply::of(outcome.map(|()| true)?);
        let changed = |outcome: Result<Vec<_>, Error>| Ok(Reply::of(true)?.warning_of(&outcome?));
        match self {
            Self::AddService { config, json_file, headers, replace } => {
                let new =
                    json_file.map_or_else(|| NewServices::new(config), |it| folder.join(it).into());
                changed(
                    scope
                        .add_service(new.headers(headers).replace(replace))
                        .await
                        .map(|it| it.diagnostics),
                )
            }
            Self::WaitService { name, status, timeout } => {
                let statuses =
                    status.iter().map(|it| it.parse()).collect::<Result<Vec<Status>, _>>()?;
                let timeout = timeout
                    .and_then(|it| Duration::try_from_secs_f64(it.max(0.0)).ok())
                    .unwrap_or(Duration::MAX);
                Reply::of(
                    scope.wait_service(Wait::new(name).statuses(statuses).timeout(timeout)).await?,
                )
            }
            Self::UpdateService { name, config } => {
                changed(scope.update_service(&name, config).await)
            }
            Self::PatchService { name, config } => {
                changed(scope.patch_service(&name, config).await)
            }
            Self::EditService { name, version, config } => {
                changed(scope.edit_service(&name, version, config).await)
            }
            Self::EnableService { name } => done(scope.enable_service(&name).await),
            Self::DisableService { name } => done(scope.disable_service(&name).await),
            Self::EnableTools { name, glob } => done(scope.enable_tools(&name, &glob).await),
            Self::DisableTools { name, glob } => done(scope.disable_tools(&name, &glob).await),
            Self::RestartService { name } => done(scope.restart_service(&name).await),
            Self::DeleteService { name } => done(scope.delete_service(&name).await),
            Self::ForceDeleteService { name } => {
                Reply::of(scope.force_delete_service(&name).await?)
            }
            Self::ShowConfig {} => Reply::of(scope.show_config().await?),
            Self::ShowConfigWithSecrets {} => Reply::of(scope.show_config_with_secrets().await?),
            Self::ResetConfig {} => Reply::of(scope.reset_config().await?),
            Self::GetService { name } => Reply::of(settings(&scope.get_service(&name).await?)),
            Self::GetServiceInfo { name } => {
                let details = scope.get_service_info(&name).await?;
                let mut fields = json!(details.status);
                fields["used_by"] = json!(details.used_by);
                let mut fields = Object::try_from(fields)?.with("tools", tool_list(&details.tools));
                Object::try_from(settings(&details.info))?
                    .iter()
                    .for_each(|(key, value)| fields.set(key, value.clone()));
                Reply::of(fields)
            }
            Self::GetServiceStatus { name } => Reply::of(scope.get_service_status(&name).await?),
            Self::ListServices {} => {
                Reply::of(Vec::from_iter(scope.list_services().await?.iter().map(settings)))
            }
            Self::ListStatuses {} => Reply::of(BTreeMap::from_iter(scope.list_statuses().await?)),
            Self::FileServices {} => {
                let all = scope.file_services().await?.into_iter();
                Reply::of(Vec::from_iter(
                    all.map(|it| json!({"name": it.id.name, "file": it.file, "status": it.status})),
                ))
            }
            Self::Project {} => Reply::of(scope.project().await?),
            Self::Logs { service, after, limit } => {
                let lines = scope.logs(service.as_deref(), after, limit).await?.into_iter().map(|line| {
                    let time = humantime::format_rfc3339_millis(line.time).to_string();
                    json!({"sequence": line.sequence, "time": time, "service": line.service.name, "text": line.text})
                });
                Reply::of(Vec::from_iter(lines))
            }
            Self::ListTools {} => Reply::of(tool_list(&scope.list_tools().await?)),
            Self::CallTool { tool, arguments } => {
                Reply::of(scope.request(Request::call_tool(tool, arguments), &context).await?)
            }
            Self::Request { method, target, params } => {
                Reply::of(scope.request(Request::new(method, target, params), &context).await?)
            }
            Self::Import { clients, keep_both, dry_run } => {
                import(scope, folder, clients, keep_both, dry_run).await
            }
            Self::Agents {} => Reply::of(weave.agents().await?),
            Self::Projects {} => Reply::of(weave.projects().await?),
            Self::UnnamedCredentials {} => Reply::of(weave.unnamed_credentials().await?),
        }
    }
}

async fn import(
    scope: &Scope,
    folder: &Path,
    clients: Option<Vec<String>>,
    keep_both: bool,
    dry_run: bool,
) -> Result<Reply> {
    let named =
        clients.map(|names| names.iter().map(|it| it.parse()).collect::<Result<Vec<Client>, _>>());
    let clients = named.transpose().map_err(Error::from)?.unwrap_or(Client::ALL.to_vec());
    let mut machine = Machine::current().map_err(Error::from)?;
    machine.project = dunce::canonicalize(folder)?;
    let survey = machine.servers(&clients);
    let on_conflict = if keep_both { OnConflict::KeepBoth } else { OnConflict::Report };
    let plan = scope.plan_import(&survey, on_conflict).await?;
    let outcomes = if dry_run { plan.outcomes } else { scope.import(&survey, on_conflict).await? };
    let rows: Vec<_> =
        survey.rows(&outcomes).iter().map(crate::commands::import::row_json).collect();
    Ok(Reply::of(rows)?.warning_of(&[survey.diagnostics, plan.notes].concat()))
}
