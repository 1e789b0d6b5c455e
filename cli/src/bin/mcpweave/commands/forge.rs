use std::{env, ffi::OsString, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand, builder::BoolishValueParser};
use mcpweave::forge::{self, Existing, ForgeError, ForgeOptions};
use serde_json::json;

use crate::{
    app::{App, run_until_stopped},
    front::Front,
    output::count,
    signals::Stop,
};

#[derive(Args)]
pub(crate) struct Forge {
    /// The folder with forge.yaml and the tool files [env: FORGE_CONFIG]
    #[arg(long = "forgeConfig", alias = "forge-config", global = true, value_name = "DIR")]
    folder: Option<OsString>,
    /// Log whole requests and replies, with credentials as their SHA-256 [env: FORGE_DEBUG]
    #[arg(long = "forgeDebug", alias = "forge-debug", global = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    debug: Option<bool>,
    #[command(flatten)]
    front: Front,
    /// How many calls may be in flight [default: 1024]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_calls: Option<usize>,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Subcommand)]
enum Task {
    /// Check every file, and every operation against the schema
    #[command(after_help = "Example:\n  mcpweave forge check --forgeConfig ./github")]
    Check,
    /// Write a tool file for each of these root fields of the schema
    #[command(
        after_help = "Example:\n  mcpweave forge scaffold user addStar --forgeConfig ./github"
    )]
    Scaffold {
        /// A field of the query or the mutation type
        #[arg(value_name = "FIELD", required = true)]
        fields: Vec<String>,
        /// Overwrite tool files that exist
        #[arg(long)]
        force: bool,
    },
}

impl Forge {
    /// Returns the flags for serving clients, unless a subcommand such as `check` was given.
    pub(crate) fn front(&self) -> Option<&Front> {
        self.task.is_none().then_some(&self.front)
    }

    pub(crate) fn is_debugging(&self) -> bool {
        let is_on = |value: String| value == "1" || value.eq_ignore_ascii_case("true");
        self.debug.unwrap_or_else(|| env::var("FORGE_DEBUG").is_ok_and(is_on))
    }

    pub(crate) async fn run(self, app: &App, stop: Stop) -> Result<ExitCode> {
        let given = [self.folder.clone(), env::var_os("FORGE_CONFIG")].into_iter().flatten();
        let folder = given.filter(|folder| !folder.is_empty()).map(PathBuf::from).next();
        let folder =
            folder.context("name a folder with --forgeConfig DIR, or with FORGE_CONFIG")?;
        let mut options = ForgeOptions::default();
        options.debug = self.is_debugging();
        options.show_secrets = app.global.show_secrets;
        options.max_calls = self.max_calls.unwrap_or(options.max_calls);
        match self.task {
            Some(Task::Check) => run_until_stopped(stop, check(app, folder, options)).await,
            Some(Task::Scaffold { fields, force }) => {
                let existing = if force { Existing::Overwrite } else { Existing::Refuse };
                run_until_stopped(stop, scaffold(app, folder, fields, existing, options)).await
            }
            None => {
                options.forward_headers = vec!["Authorization".into()];
                let served = format!("forge {}", std::path::absolute(&folder)?.display());
                let opened =
                    async { Ok(Arc::new(forge::Forge::open(folder, options).await?) as _) };
                let front = match self.front.http {
                    Some(_) => {
                        let mut options = app.open_empty().await?.front_options();
                        // Only gateways that serve the same folder are replicas of each other.
                        options.replication.iter_mut().for_each(|it| it.variant += &served);
                        options
                    }
                    None => Default::default(),
                };
                self.front.serve(front, opened, None, None, stop.requested()).await?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

async fn check(app: &App, folder: PathBuf, options: ForgeOptions) -> Result<ExitCode> {
    let report = forge::check(folder, &options).await?;
    app.output.diagnostics(&report.diagnostics);
    app.output.print(json!(report), || {
        let (tools, problems) = (report.tools.len(), report.diagnostics.len());
        let caveat = match report.has_schema {
            true => "",
            false => "; fields were not checked, because forge.yaml names no `schema`",
        };
        format!("{}, {}{caveat}", count(tools, "tool"), count(problems, "problem"))
    })?;
    Ok(if report.diagnostics.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn scaffold(
    app: &App,
    folder: PathBuf,
    fields: Vec<String>,
    existing: Existing,
    options: ForgeOptions,
) -> Result<ExitCode> {
    let files =
        forge::scaffold(folder, &fields, existing, &options).await.map_err(
            |error| match error {
                ForgeError::Exists(_) => {
                    anyhow!("{error}; nothing was written, and --force overwrites")
                }
                error => error.into(),
            },
        )?;
    let files: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    let lines = || files.iter().map(|file| format!("wrote {file}\n")).collect::<String>();
    app.output.print(json!({"files": files}), lines)?;
    Ok(ExitCode::SUCCESS)
}

/// mcp-graphql-forge is a Go program, so its users' configs may spell its flags with one dash.
pub(crate) fn with_two_dashes(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments: Vec<_> = arguments.collect();
    let ours = arguments.iter_mut().take_while(|argument| *argument != "--");
    for argument in ours.skip_while(|argument| *argument != "forge") {
        let flag = argument.to_str().and_then(|text| text.split('=').next());
        if matches!(flag, Some("-forgeConfig" | "-forgeDebug" | "-http")) {
            *argument = format!("-{}", argument.display()).into();
        }
    }
    arguments
}
