//! The commands and the flags that they share.

use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

use crate::{
    commands::{
        add, call, calls, check, composite, config, edit, forge, import, lock, login, logs, serve,
        status, token, tools, wait, workflow,
    },
    front::Front,
};

/// Puts many MCP servers behind one endpoint.
#[derive(Parser)]
#[command(name = "mcpweave", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Serve the tools to MCP clients, on stdio or HTTP
    #[command(after_help = "Examples:
  mcpweave serve --config mcp.json --http 8080
  COMPOSITE=analyst mcpweave serve")]
    Serve(serve::Serve),
    /// Add services: one, or all of a config
    #[command(after_help = "Examples:
  mcpweave add weather https://weather.example.com/mcp --header 'Authorization: Bearer ${TOKEN}'
  mcpweave add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  mcpweave add github --graphql ./github
  mcpweave add --file .cursor/mcp.json
  mcpweave add weather --agent analyst")]
    Add(add::Add),
    /// List the services
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave list --agent analyst")]
    List,
    /// Show how the services are, and why
    #[command(after_help = "Example:\n  mcpweave status weather")]
    Status(status::ShowStatus),
    /// Show a service's settings, status and tools
    #[command(after_help = "Example:\n  mcpweave info weather")]
    Info(Name),
    /// Show what the servers printed
    #[command(after_help = "Example:\n  mcpweave logs weather -f")]
    Logs(logs::Logs),
    /// Show what was called, by whom, and how it went
    #[command(
        after_help = "Examples:\n  mcpweave calls --failed --since 1h\n  mcpweave calls --summary"
    )]
    Calls(calls::Calls),
    /// Wait until a service has a status; with no gateway running it, try it here
    #[command(
        after_help = "Example:\n  mcpweave wait weather --status healthy,warning --timeout 60"
    )]
    Wait(wait::WaitFor),
    #[command(flatten)]
    Edit(edit::Edit),
    /// Show or clear the whole config
    #[command(subcommand)]
    Config(config::Config),
    /// List the tools, as a client would get them
    #[command(after_help = "Example:\n  mcpweave tools --config mcp.json --tokens")]
    Tools(tools::Tools),
    /// Call a tool
    #[command(after_help = "Example:\n  mcpweave call weather_forecast '{\"city\": \"Oslo\"}'")]
    Call(call::Call),
    /// Find what is wrong with the services, composites and workflows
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
    #[command(subcommand)]
    Composite(composite::Composite),
    /// Register and run series of tool calls
    #[command(subcommand)]
    Workflow(workflow::Workflow),
    /// Sign in to a remote service with OAuth
    #[command(after_help = "Example:\n  mcpweave login linear")]
    Login(login::Login),
    /// Forget a service's login
    #[command(after_help = "Example:\n  mcpweave logout linear")]
    Logout(login::Logout),
    /// Create and revoke the tokens that HTTP clients need
    #[command(subcommand)]
    Token(token::Token),
    /// Take over the services, workflows and composites of fd-daas-mcp
    #[command(after_help = "Example:\n  mcpweave import --daas daas.db")]
    Import(import::Import),
    /// Serve a folder of GraphQL operations as tools, in place of mcp-graphql-forge
    #[command(after_help = "Example:\n  mcpweave forge --forgeConfig ./github --http 8080")]
    Forge(forge::Forge),
}

impl Command {
    /// The front, if this command serves clients.
    pub(crate) fn front(&self) -> Option<&Front> {
        match self {
            Command::Serve(serve) => Some(&serve.front),
            Command::Forge(forge) => forge.front(),
            _ => None,
        }
    }

    /// How much it logs without `--verbose`: 0 for nothing, 1 for what goes wrong, 2 for what it does.
    pub(crate) fn verbosity(&self) -> u8 {
        match self {
            // What goes wrong is in what they print.
            Command::Check(_) | Command::Lock(_) => 0,
            Command::Forge(forge) if forge.is_debugging() => 2,
            _ => 1 + u8::from(self.front().is_some()),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// The registry's database [default: mcpweave/mcpweave.db in the user's data folder]
    #[arg(long, global = true, value_name = "PATH", env = "MCPWEAVE_DB")]
    pub(crate) db: Option<OsString>,
    /// Work in this agent's scope, not the global one
    #[arg(long, global = true, value_name = "ID")]
    pub(crate) agent: Option<String>,
    /// Print secrets as they are, not masked
    #[arg(long, global = true)]
    pub(crate) show_secrets: bool,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Log more; give it twice for still more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
    /// How logs are written; `json` also has a line for each call
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "MCPWEAVE_LOG_FORMAT",
        default_value = "text"
    )]
    pub(crate) log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub(crate) struct Name {
    /// The service
    pub(crate) name: String,
}

/// Wrong usage that clap cannot see.
#[derive(Debug)]
pub(crate) struct Usage(pub(crate) &'static str);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Usage {}

#[derive(Args, Default)]
pub(crate) struct ConfigFile {
    /// Work from this project file, or the config of any MCP client, in place of the registry
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

/// Where the services come from, and the bounds on running them.
#[derive(Args, Default)]
pub(crate) struct Services {
    #[command(flatten)]
    pub(crate) file: ConfigFile,
    /// Hold the tools to the lock: withhold, or with `check` report, any that are new or changed
    #[arg(long)]
    pub(crate) locked: bool,
    /// A variable that workflows may read as $env.NAME
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_env: Vec<String>,
    /// Keep calls' arguments in their records, with what looks like a credential masked
    #[arg(long)]
    record_arguments: bool,
    /// How long a list waits for services that are still starting [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    start_wait: Option<Duration>,
    /// How long a service may take to start [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    start_timeout: Option<Duration>,
    /// How long a call may go without a result or progress [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    call_timeout: Option<Duration>,
    /// How many calls one service may have in flight [default: 1024]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_calls: Option<usize>,
    /// How many bytes of calls one service may have in flight [default: 128 MiB]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_call_bytes: Option<usize>,
    /// For how many clients at once a per-client service runs [default: 32]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_isolated: Option<usize>,
    /// The largest message that is taken from a server [default: 64 MiB]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_message_bytes: Option<usize>,
    /// How much of the logs and call records the database keeps [default: 64 MiB]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_log_bytes: Option<u64>,
    /// How many items a workflow's for_each may have [default: 10000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_items: Option<usize>,
}

impl From<ConfigFile> for Services {
    fn from(file: ConfigFile) -> Self {
        Self { file, ..Self::default() }
    }
}

impl Services {
    /// `options`, with the limits that were given in place of its own.
    pub(crate) fn apply_to(&self, mut options: mcpweave::Options) -> mcpweave::Options {
        let limits = &mut options.limits;
        limits.start_wait = self.start_wait.unwrap_or(limits.start_wait);
        limits.start_timeout = self.start_timeout.unwrap_or(limits.start_timeout);
        limits.call_timeout = self.call_timeout.unwrap_or(limits.call_timeout);
        limits.calls_per_service = self.max_calls.unwrap_or(limits.calls_per_service);
        limits.call_bytes_per_service =
            self.max_call_bytes.unwrap_or(limits.call_bytes_per_service);
        limits.clients_per_service = self.max_isolated.unwrap_or(limits.clients_per_service);
        options.locked = self.locked;
        options.max_message_bytes = self.max_message_bytes;
        options.record_arguments = self.record_arguments;
        options.max_log_bytes = self.max_log_bytes;
        options.composites.allowed_env = self.allow_env.clone();
        options.composites.max_items = self.max_items.unwrap_or(options.composites.max_items);
        options
    }
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    seconds(text)
        .or(humantime::parse_duration(text))
        .map_err(|_| "give a time, such as 90s, 12h or 30d")
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.ok_or("give a number of seconds, such as 30 or 0.5")
}
