use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, anyhow};
use clap::{ArgGroup, Args};
use mcpweave::{Change, Error, NewServices, ServiceInfo};
use serde_json::{Map, Value, json};

use crate::{
    app::App,
    args::Usage,
    input,
    services::{self, with_agent},
};

#[derive(Args)]
#[command(group = ArgGroup::new("what").args(["name", "file", "text"]).multiple(true).required(true))]
pub(crate) struct Add {
    /// The service's name. With --agent and no server, attach that global service to the agent
    #[arg(conflicts_with_all = ["file", "text"])]
    name: Option<String>,
    /// The URL of a remote server
    #[arg(conflicts_with = "command")]
    url: Option<String>,
    /// The program of a local server, and its arguments
    #[arg(last = true, value_name = "COMMAND", requires = "name")]
    command: Vec<String>,
    /// A folder of GraphQL operations, with its forge.yaml
    #[arg(long, value_name = "DIR", requires = "name")]
    #[arg(conflicts_with_all = ["url", "command", "header", "transport"])]
    graphql: Option<String>,
    /// Add every service of a config file, from any client; `-` is standard input
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Add every service of a config that is given as text; --file wins over it
    #[arg(long, value_name = "CONFIG", allow_hyphen_values = true)]
    text: Option<String>,
    /// A header for each remote server
    #[arg(long, short = 'H', value_name = "'NAME: VALUE'")]
    header: Vec<String>,
    /// An environment variable for a local server
    #[arg(long, short, value_name = "NAME=VALUE", requires = "command")]
    env: Vec<String>,
    /// The folder in which a local server runs [default: the current one]
    #[arg(long, value_name = "DIR", requires = "command")]
    cwd: Option<String>,
    /// stdio, streamable-http or sse [default: inferred]
    #[arg(long, requires = "name")]
    transport: Option<String>,
    /// Start it on the first call, and stop it when idle
    #[arg(long, requires = "name")]
    lazy: bool,
    /// Overwrite an existing service that has different settings
    #[arg(long)]
    replace: bool,
    /// Show how the config is read, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl Add {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let headers = pairs(&self.header, ':', "--header takes 'NAME: VALUE'")?;
        let headers = headers.into_iter().map(|(name, value)| (name, value.trim()));
        let new =
            self.services(app).await?.headers(headers).replace(self.replace).dry_run(self.dry_run);
        let added = app.scope().await?.add_service(new).await.map_err(|error| match error {
            Error::Differs(_) => anyhow!("{error}\nnothing was added; --replace overwrites"),
            error => error.into(),
        })?;
        app.output.diagnostics(&added.diagnostics);

        let listed = added.services.iter().map(|(info, _)| info);
        app.output.print(services::json(app, listed), || {
            let line = |(info, change): &(ServiceInfo, Change)| self.describe(app, info, *change);
            match added.services.len() {
                0 => "the config has no services".to_owned(),
                _ => added.services.iter().map(line).collect(),
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }

    async fn services(&self, app: &App) -> Result<NewServices> {
        Ok(match (&self.file, &self.text, &self.name) {
            (Some(file), ..) => NewServices::new(input::document(file).await?),
            (None, Some(text), _) => NewServices::new(text.as_str()),
            (None, None, name) => {
                let name = name.as_deref().unwrap_or_default();
                let entry = self.entry()?;
                if self.url.is_some() || self.graphql.is_some() || !self.command.is_empty() {
                    NewServices::named(name, Value::from(entry))
                } else if app.global.agent.is_some() && entry.is_empty() {
                    NewServices::attach(name)
                } else {
                    return Err(Usage::new(
                        "give a URL, `--` and a command, or --graphql DIR, after the name",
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
        let (transport, target) = (info.transport().unwrap_or("?"), services::target(app, info));
        format!("{verb} {}: {transport}, {target}\n", with_agent(info))
    }
}

/// Splits each value at `between`. This is not left to clap, whose error would quote the secret.
fn pairs<'a>(
    given: &'a [String],
    between: char,
    usage: &'static str,
) -> Result<Vec<(&'a str, &'a str)>> {
    let pair = |text: &'a String| {
        let (name, value) = text.split_once(between)?;
        Some((name.trim(), value)).filter(|(name, _)| !name.is_empty())
    };
    Ok(given.iter().map(pair).collect::<Option<_>>().ok_or(Usage::new(usage))?)
}
