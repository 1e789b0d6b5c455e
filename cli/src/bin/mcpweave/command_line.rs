//! The list of commands, and the dispatch to each.

use std::{pin::Pin, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    app::{App, run_until_stopped},
    args::{Global, Name},
    commands::{
        add, approvals, audit, backup, bridge, call, calls, check, completions, composite, config,
        edit, forge, grant, import, info, install, list, lock, login, logs, pool, schema, secret,
        serve, status, token, tools, ui, wait, workflow,
    },
    front::Front,
    signals::Stop,
};

/// Puts many MCP servers behind one endpoint.
#[derive(Parser)]
#[command(name = "mcpweave", version, max_term_width = 100)]
#[command(after_help = "Examples:
  mcpweave import                      # take the servers from your clients
  mcpweave check                       # see that they start
  mcpweave install cursor --replace    # run them through the gateway, under the same names")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

// Building the arguments of every command would take more memory than a gateway at rest needs.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Add the servers of the MCP clients on this machine
    #[command(after_help = "Examples:
  mcpweave import
  mcpweave import cursor zed --dry-run
  mcpweave import --daas daas.db")]
    Import(import::Import),
    /// Add the gateway to a client's config
    #[command(after_help = "Examples:
  mcpweave install cursor --replace
  mcpweave install claude-code --composite analyst --project
  mcpweave install codex --url https://mcp.example.com/mcp -H 'Authorization: Bearer ${TOKEN}'
  mcpweave install cursor --undo")]
    Install(install::Install),
    /// Give a client its own entries back, with today's settings, and remove the gateway
    #[command(after_help = "Example:\n  mcpweave uninstall cursor")]
    Uninstall(install::uninstall::Uninstall),
    /// Serve the tools to MCP clients, on stdio or HTTP
    #[command(after_help = "Examples:
  mcpweave serve --config mcp.json --http 8080
  COMPOSITE=analyst mcpweave serve")]
    Serve(Box<serve::Serve>),
    /// Open the dashboard in your browser
    #[command(after_help = "Examples:\n  mcpweave ui\n  mcpweave ui --http 8090 --no-open")]
    Ui(Box<ui::Ui>),
    /// Add one service, or every service in a config
    #[command(after_help = "Examples:
  mcpweave add weather https://weather.example.com/mcp --header 'Authorization: Bearer ${TOKEN}'
  mcpweave add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  mcpweave add github --graphql ./github
  mcpweave add pets --openapi https://pets.example.com/openapi.json
  mcpweave add --file .cursor/mcp.json
  mcpweave add weather --agent analyst")]
    Add(add::Add),
    /// List the services
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave list --agent analyst")]
    List,
    /// Show each service's status, and the reason for it
    #[command(after_help = "Example:\n  mcpweave status weather")]
    Status(status::ShowStatus),
    /// Show a service's settings, status and tools
    #[command(after_help = "Example:\n  mcpweave info weather")]
    Info(Name),
    /// Show the servers' log output
    #[command(after_help = "Example:\n  mcpweave logs weather -f")]
    Logs(logs::Logs),
    /// Show recorded calls, with their callers and outcomes
    #[command(
        after_help = "Examples:\n  mcpweave calls --failed --since 1h\n  mcpweave calls --summary"
    )]
    Calls(calls::Calls),
    /// Wait until a service has a given status; if no gateway is running it, try it in this process
    #[command(
        after_help = "Example:\n  mcpweave wait weather --status healthy,warning --timeout 60"
    )]
    Wait(wait::WaitFor),
    /// Show or stop the process that runs shared servers for all your sessions
    #[command(subcommand, after_help = "Example:\n  mcpweave pool status")]
    Pool(pool::Pool),
    #[command(flatten)]
    Edit(edit::Edit),
    /// Show or clear the whole config
    #[command(subcommand, after_help = "Example:\n  mcpweave config show")]
    Config(config::Config),
    /// Write everything that is stored to one portable file
    #[command(after_help = "Example:\n  mcpweave backup laptop.backup")]
    Backup(backup::Backup),
    /// Fill the registry from a backup, also on a machine with another home folder
    #[command(after_help = "Example:\n  mcpweave restore laptop.backup")]
    Restore(backup::Restore),
    /// List the tools, as a client would get them
    #[command(after_help = "Example:\n  mcpweave tools --config mcp.json --tokens")]
    Tools(tools::Tools),
    /// Call a tool
    #[command(after_help = r#"Examples:
  mcpweave call weather_forecast city=Oslo days=3
  mcpweave call weather_forecast '{"city": "Oslo", "days": 3}'"#)]
    Call(call::Call),
    /// Check the services, composites and workflows for problems
    #[command(after_help = "Examples:
  mcpweave check
  mcpweave check --config mcpweave.yaml --locked")]
    Check(check::Check),
    /// Record the upstreams' tools, so that --locked can withhold any that change
    #[command(
        after_help = "Examples:\n  mcpweave lock --config mcpweave.yaml\n  mcpweave lock weather"
    )]
    Lock(lock::Lock),
    /// Curate tools, workflows and a prompt for an agent
    #[command(
        subcommand,
        after_help = "Examples:
  mcpweave composite init analyst weather github > analyst.json
  mcpweave composite create analyst.json"
    )]
    Composite(composite::Composite),
    /// Register and run workflows, which are series of tool calls
    #[command(
        subcommand,
        after_help = "Examples:
  mcpweave workflow register triage.yaml
  mcpweave workflow run triage label=bug"
    )]
    Workflow(workflow::Workflow),
    /// Sign in to a remote service with OAuth
    #[command(after_help = "Example:\n  mcpweave login linear")]
    Login(login::Login),
    /// Delete a service's stored login
    #[command(after_help = "Example:\n  mcpweave logout linear")]
    Logout(login::Logout),
    /// Create and revoke the tokens that HTTP clients need
    #[command(subcommand, after_help = "Example:\n  mcpweave token create laptop")]
    Token(token::Token),
    #[command(flatten)]
    Undeferred(Undeferred),
    /// Refuse a user of the identity provider at once, whatever they are granted
    #[command(after_help = "Example:\n  mcpweave block user:alice")]
    Block(grant::User),
    /// End a user's block
    #[command(after_help = "Example:\n  mcpweave unblock user:alice")]
    Unblock(grant::User),
    /// List the calls that wait for an operator, and allow or deny one
    #[command(
        after_help = "Examples:\n  mcpweave approvals\n  mcpweave approvals allow 3f9a1c07be"
    )]
    Approvals(approvals::Approvals),
    /// Show who has called, been refused, approved or changed what
    #[command(after_help = "Examples:
  mcpweave audit --caller alice --since yesterday
  mcpweave audit --kind change --jsonl > changes.jsonl")]
    Audit(audit::Audit),
    /// Store secrets by name, and encrypt the stored credentials
    #[command(subcommand, after_help = "Example:\n  mcpweave secret set github")]
    Secret(secret::Secret),
    /// Serve a folder of GraphQL operations as tools, in place of mcp-graphql-forge
    #[command(after_help = "Example:\n  mcpweave forge --forgeConfig ./github --http 8080")]
    Forge(forge::Forge),
    /// Print the JSON Schema of a kind of file, for an editor
    #[command(after_help = "Example:\n  mcpweave schema project > mcpweave.schema.json")]
    Schema(schema::Schema),
    /// Serve the Python package. That starts this when a store is opened
    #[command(hide = true, after_help = "Example:\n  mcpweave bridge")]
    Bridge(bridge::Bridge),
    /// Print a shell's completions
    #[command(
        after_help = "Example:\n  mcpweave completions fish > ~/.config/fish/completions/mcpweave.fish"
    )]
    Completions(completions::Completions),
}

type Running<'a> = Pin<Box<dyn Future<Output = Result<ExitCode>> + 'a>>;

/// Makes the future in a stack frame of its own, since a frame is as large as all that it might hold.
#[inline(never)]
fn boxed<'a, F: Future<Output = Result<ExitCode>> + 'a>(start: impl FnOnce() -> F) -> Running<'a> {
    Box::pin(start())
}

fn until_stopped<'a>(stop: Stop, work: impl AsyncFnOnce() -> Result<ExitCode> + 'a) -> Running<'a> {
    boxed(move || run_until_stopped(stop, work()))
}

// A flag of these commands replaces a global one, which clap cannot do in a deferred command.
#[derive(Subcommand)]
pub(crate) enum Undeferred {
    /// Say what the users and groups of an identity provider may reach
    #[command(after_help = "Examples:
  mcpweave grant group:support --composite desk --rate 600
  mcpweave grant user:alice --all
  mcpweave grant list")]
    Grant(grant::Grant),
}

impl Command {
    pub(crate) async fn run(self, app: App) -> Result<ExitCode> {
        // Servers run in process groups of their own, so the terminal's Ctrl-C reaches only us.
        let stop = Stop::listen()?;
        let outcome = self.start(&app, stop).await;
        app.close().await;
        outcome
    }

    /// Each command is boxed on its own, so that a gateway has no memory set aside for the others.
    fn start(self, app: &App, stop: Stop) -> Running<'_> {
        match self {
            Self::Serve(serve) => boxed(move || serve.run(app, stop)),
            Self::Forge(forge) => boxed(move || forge.run(app, stop)),
            Self::Bridge(bridge) => boxed(move || bridge.run(app, stop)),
            Self::Ui(ui) => boxed(move || ui.run(app, stop)),
            Self::Pool(pool) => boxed(move || pool.run(app, stop)),
            Self::Logs(logs) if logs.follow => boxed(move || async move {
                stop.interrupt(logs.run(app)).await.unwrap_or(Ok(ExitCode::SUCCESS))
            }),
            Self::Calls(calls) if calls.follow => boxed(move || async move {
                stop.interrupt(calls.run(app)).await.unwrap_or(Ok(ExitCode::SUCCESS))
            }),
            Self::Calls(calls) => until_stopped(stop, async move || calls.run(app).await),
            Self::Login(login) => until_stopped(stop, async move || login.run(app).await),
            Self::Logout(logout) => until_stopped(stop, async move || logout.run(app).await),
            Self::Token(token) => until_stopped(stop, async move || token.run(app).await),
            Self::Undeferred(Undeferred::Grant(grant)) => {
                until_stopped(stop, async move || grant.run(app).await)
            }
            Self::Block(user) => {
                until_stopped(stop, async move || user.set_blocked(app, true).await)
            }
            Self::Unblock(user) => {
                until_stopped(stop, async move || user.set_blocked(app, false).await)
            }
            Self::Approvals(approvals) => {
                until_stopped(stop, async move || approvals.run(app).await)
            }
            Self::Audit(audit) => until_stopped(stop, async move || audit.run(app).await),
            Self::Secret(secret) => until_stopped(stop, async move || secret.run(app).await),
            Self::Logs(logs) => until_stopped(stop, async move || logs.run(app).await),
            Self::Add(add) => until_stopped(stop, async move || add.run(app).await),
            Self::List => until_stopped(stop, async move || list::run(app).await),
            Self::Status(status) => until_stopped(stop, async move || status.run(app).await),
            Self::Info(service) => {
                until_stopped(stop, async move || info::run(app, &service.name).await)
            }
            Self::Wait(wait) => until_stopped(stop, async move || wait.run(app).await),
            Self::Edit(edit) => until_stopped(stop, async move || edit.run(app).await),
            Self::Config(config) => until_stopped(stop, async move || config.run(app).await),
            Self::Tools(tools) => until_stopped(stop, async move || tools.run(app).await),
            Self::Call(call) => until_stopped(stop, async move || call.run(app).await),
            Self::Check(check) => until_stopped(stop, async move || check.run(app).await),
            Self::Lock(lock) => until_stopped(stop, async move || lock.run(app).await),
            Self::Composite(composite) => {
                until_stopped(stop, async move || composite.run(app).await)
            }
            Self::Workflow(workflow) => until_stopped(stop, async move || workflow.run(app).await),
            Self::Import(import) => until_stopped(stop, async move || import.run(app).await),
            Self::Install(install) => until_stopped(stop, async move || install.run(app).await),
            Self::Uninstall(uninstall) => {
                until_stopped(stop, async move || uninstall.run(app).await)
            }
            Self::Backup(backup) => until_stopped(stop, async move || backup.run(app).await),
            Self::Restore(restore) => until_stopped(stop, async move || restore.run(app).await),
            Self::Schema(schema) => boxed(move || async move { schema.run(app) }),
            Self::Completions(completions) => {
                boxed(move || async move { completions.run(app, Cli::command()) })
            }
        }
    }

    /// Returns whether the command reads and writes nothing but the stored services.
    pub(crate) fn only_uses_store(&self) -> bool {
        matches!(self, Self::List | Self::Info(_) | Self::Edit(_) | Self::Config(_))
    }

    /// Returns the flags for serving clients, if this command serves any.
    pub(crate) fn front(&self) -> Option<&Front> {
        match self {
            Command::Serve(serve) => Some(&serve.front),
            Command::Forge(forge) => forge.front(),
            _ => None,
        }
    }

    /// Returns the log level without `--verbose`: 0 for off, 1 for warnings, 2 for info.
    pub(crate) fn verbosity(&self) -> u8 {
        match self {
            // These commands report problems in their own output.
            Command::Check(_) | Command::Lock(_) | Command::Pool(_) | Command::Bridge(_) => 0,
            Command::Forge(forge) if forge.is_debugging() => 2,
            _ => 1 + u8::from(self.front().is_some()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_help_has_examples_that_parse_as_its_own_command() {
        let mut root = Cli::command();
        root.build();
        let mut unseen = vec![(Vec::new(), root)];
        while let Some((path, command)) = unseen.pop() {
            let help = command.get_after_help().unwrap_or_default().to_string();
            assert!(help.starts_with("Example") && help.contains("mcpweave "), "{path:?}");
            for line in help.lines().skip(1) {
                let words = shlex::split(line).unwrap().into_iter();
                let words = words.skip_while(|it| it != "mcpweave").take_while(|it| it != ">");
                let words: Vec<_> = words.collect();
                assert!(words[1..].starts_with(&path), "{line}");
                assert_eq!(
                    Cli::try_parse_from(words).err().map(|it| it.to_string()),
                    None,
                    "{line}"
                );
            }
            let child =
                |it: &clap::Command| ([&path[..], &[it.get_name().into()]].concat(), it.clone());
            unseen
                .extend(command.get_subcommands().filter(|it| it.get_name() != "help").map(child));
        }
    }
}
