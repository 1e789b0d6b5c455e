use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, anyhow, bail};
use clap::{ArgGroup, Args};
use mcpweave::{
    AddedApis, ApiSummary, Change, Error, NewServices, ServiceId, ServiceInfo, config::Diagnostic,
};
use serde_json::{Map, Value, json};

use crate::{
    app::App,
    args::{Usage, headers, pairs},
    input,
    services::{self, with_owner},
};

#[derive(Args)]
#[command(group = ArgGroup::new("what").args(["name", "file", "text"]).multiple(true).required(true))]
pub(crate) struct Add {
    /// The service's name. With --agent and no server, attach that global service to the agent
    name: Option<String>,
    /// The URL of a remote server
    #[arg(conflicts_with_all = ["command", "file", "text"])]
    url: Option<String>,
    /// The program of a local server, and its arguments
    #[arg(last = true, value_name = "COMMAND", requires = "name", conflicts_with_all = ["file", "text"])]
    command: Vec<String>,
    /// A folder of GraphQL operations, with its forge.yaml
    #[arg(long, value_name = "DIR", requires = "name")]
    #[arg(conflicts_with_all = ["url", "command", "header", "transport", "file", "text"])]
    graphql: Option<String>,
    /// The OpenAPI spec of a REST API
    #[arg(long, value_name = "FILE_OR_URL", requires = "name")]
    #[arg(conflicts_with_all = ["url", "command", "graphql", "transport", "file", "text"])]
    openapi: Option<String>,
    /// That API's address [default: the one in its spec]
    #[arg(long, value_name = "URL", requires = "openapi")]
    base_url: Option<String>,
    /// Serve that API's operations that write, and not only GET and HEAD
    #[arg(long, requires = "openapi")]
    writes: bool,
    /// Add every service of a config file, from any client, or its only one as NAME; `-` is standard input
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Like --file, for a config that is given as text; --file wins over it
    #[arg(long, value_name = "CONFIG", allow_hyphen_values = true)]
    text: Option<String>,
    /// A header for each remote server or REST API
    #[arg(long, short = 'H', value_name = "'NAME: VALUE'")]
    header: Vec<String>,
    /// An environment variable for a local server
    #[arg(long, short, value_name = "NAME=VALUE", requires = "command")]
    env: Vec<String>,
    /// The folder in which a local server runs [default: the session's, or the current one if a relative path needs it]
    #[arg(long, value_name = "DIR", requires = "command")]
    cwd: Option<String>,
    /// stdio, streamable-http or sse [default: inferred]
    #[arg(long, requires = "name", conflicts_with_all = ["file", "text"])]
    transport: Option<String>,
    /// Start it on the first call, and stop it when idle
    #[arg(long, requires = "name", conflicts_with_all = ["file", "text"])]
    lazy: bool,
    /// Add it to the current project, or make this folder one
    #[arg(long, conflicts_with = "agent")]
    project: bool,
    /// Overwrite an existing service that has different settings
    #[arg(long)]
    replace: bool,
    /// Show how the config is read, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl Add {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let headers = headers(&self.header)?;
        let new = self.services(app).await?.headers(headers).replace(self.replace);
        let weave = app.weave().await?;
        let scope = if self.project || app.global.agent.is_some() {
            app.scope_of(weave)
        } else {
            weave.for_store()
        };
        let add = async |new| {
            scope.add_service(new).await.map_err(|error| match error {
                Error::Differs(_) => anyhow!("{error}\nnothing was added; --replace overwrites"),
                error => error.into(),
            })
        };
        // `--openapi` refuses a bad spec before it stores anything. A config cannot be tried out
        // in that way, since it may come from a pipe.
        let mut tried = None;
        if self.openapi.is_some() {
            let planned = add(new.clone().dry_run(true)).await?;
            let apis = tried.insert(weave.inspect_apis(&planned, self.dry_run).await);
            if let Some(refusal) = &apis.refusal {
                bail!("{refusal}\nnothing was added");
            }
        }
        let added = add(new.dry_run(self.dry_run)).await?;
        let apis = match tried {
            Some(apis) => apis,
            None => weave.inspect_apis(&added, self.dry_run).await,
        };
        app.output.diagnostics(&added.diagnostics);
        app.output.diagnostics(&apis.diagnostics);
        let here = weave.for_session();
        if here.project().await?.is_some() {
            for (global, _) in
                added.services.iter().filter(|(it, _)| *it.id() == ServiceId::global(it.name()))
            {
                if here.get_service(global.name()).await.is_ok_and(|it| it.id().project.is_some()) {
                    let note = Diagnostic::note(
                        "this project has its own service of that name, which wins here",
                    );
                    app.output.diagnostics(&[note.for_service(global.name())]);
                }
            }
        }

        let listed = added.services.iter().map(|(info, _)| info);
        app.output.print(with_apis(services::json(app, listed), &apis), || {
            let line = |(info, change): &(ServiceInfo, Change)| {
                self.describe(app, info, *change) + &describe_api(&apis, info)
            };
            match added.services.len() {
                0 => "the config has no services".to_owned(),
                _ => added.services.iter().map(line).collect(),
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }

    async fn services(&self, app: &App) -> Result<NewServices> {
        let config = match (&self.file, &self.text) {
            (Some(file), _) => Some(input::document(file).await?),
            (None, Some(text)) => Some(input::text(text).await?),
            (None, None) => None,
        };
        Ok(match (config, &self.name) {
            (Some(config), None) => NewServices::new(config),
            (Some(config), Some(name)) => NewServices::named(name, config),
            (None, name) => {
                let name = name.as_deref().unwrap_or_default();
                let entry = self.entry()?;
                if self.url.is_some()
                    || self.graphql.is_some()
                    || self.openapi.is_some()
                    || !self.command.is_empty()
                {
                    NewServices::named(name, Value::from(entry))
                } else if app.global.agent.is_some() && entry.is_empty() {
                    NewServices::attach(name)
                } else {
                    return Err(Usage::new(
                        "give a URL, `--` and a command, --graphql DIR or --openapi SPEC after the name",
                    )
                    .into());
                }
            }
        })
    }

    fn entry(&self) -> Result<Map<String, Value>> {
        if !self.command.is_empty() && !self.header.is_empty() {
            return Err(Usage::new("--header is for a URL; a local server takes --env").into());
        }
        let env = pairs(&self.env, '=', "--env takes NAME=VALUE")?;
        let env: Map<_, _> =
            env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let given = [
            ("url", self.url.as_ref().map(|url| json!(url))),
            ("graphql", self.graphql.as_ref().map(|folder| json!(folder))),
            ("openapi", self.openapi.as_ref().map(|spec| json!(spec))),
            ("base_url", self.base_url.as_ref().map(|url| json!(url))),
            ("writes", self.writes.then_some(json!(true))),
            // A single word may be a whole command line in quotes, which the reader splits.
            (
                "command",
                match &self.command[..] {
                    [] => None,
                    [line] => Some(json!(line)),
                    words => Some(json!(words)),
                },
            ),
            ("env", Some(env).filter(|env| !env.is_empty()).map(Value::from)),
            ("cwd", self.cwd.as_ref().map(|cwd| json!(cwd))),
            ("transport", self.transport.as_ref().map(|transport| json!(transport))),
            ("lazy", self.lazy.then_some(json!(true))),
        ];
        Ok(given.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
    }

    fn describe(&self, app: &App, info: &ServiceInfo, change: Change) -> String {
        let verb = match (change, self.dry_run) {
            (Change::Unchanged, _) => "unchanged",
            (Change::Replaced, false) => "replaced",
            (Change::Replaced, true) => "would replace",
            (Change::Attached, false) => "attached",
            (Change::Attached, true) => "would attach",
            (_, false) => "added",
            (_, true) => "would add",
        };
        let (transport, target) =
            (info.transport().unwrap_or("?"), info.target(app.global.show_secrets));
        format!("{verb} {}: {transport}, {target}\n", with_owner(info))
    }
}

/// Adds `apis` to the command's JSON, if there are any.
fn with_apis(mut document: Value, apis: &AddedApis) -> Value {
    for ApiSummary { service, base_url, cost, withheld_writes, .. } in &apis.summaries {
        document["apis"][&service.name] = json!({
            "base_url": base_url,
            "tools": cost.tools.len(),
            "tokens": cost.tokens,
            "withheld_writes": withheld_writes,
        });
    }
    document
}

fn describe_api(apis: &AddedApis, info: &ServiceInfo) -> String {
    match apis.summaries.iter().find(|it| it.service == *info.id()) {
        None => String::new(),
        Some(api) if api.withheld_writes == 0 => format!("  {api}\n"),
        Some(api) => format!("  {api}; --writes would add {}\n", api.withheld_writes),
    }
}
