//! The flags that say where a command's services come from, and the bounds on running them.

use std::{env, path::PathBuf, time::Duration};

use clap::Args;

use crate::args::{Usage, seconds};

#[derive(Args, Clone, Default)]
pub(crate) struct ConfigFile {
    /// Use this project file, or the config of any MCP client, instead of the registry
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

#[derive(Args, Default)]
pub(crate) struct Services {
    #[command(flatten)]
    pub(crate) file: ConfigFile,
    /// Withhold tools that are new or changed since `mcpweave lock`; `check` reports them instead
    #[arg(long)]
    pub(crate) locked: bool,
    /// Run shared servers for this session alone, and not in the pool [env: MCPWEAVE_POOL=off]
    #[arg(long)]
    no_pool: bool,
    /// Leave out the project that the current folder is in
    #[arg(long, hide = true)]
    pub(crate) no_project: bool,
    /// A variable that workflows may read as $env.NAME
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_env: Vec<String>,
    /// Record each call's arguments, masking anything that looks like a credential
    #[arg(long)]
    record_arguments: bool,
    /// How long a list request waits for services that are still starting [default: 5]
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
    /// How many clients a per-client service may run for at once [default: 32]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_isolated: Option<usize>,
    /// The largest message to accept from a server [default: 64 MiB]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_message_bytes: Option<usize>,
    /// Set the stored size limit for logs and for call records, as `config retention` does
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
    /// Returns whether neither the flags nor the environment rule out the pool.
    pub(crate) fn allow_pool(&self) -> Result<bool, Usage> {
        let setting = env::var_os("MCPWEAVE_POOL").unwrap_or_default().to_ascii_lowercase();
        let is_on = match setting.to_string_lossy().trim() {
            "" | "on" | "true" | "1" => true,
            "off" | "false" | "0" => false,
            _ => return Err(Usage::new("MCPWEAVE_POOL must be `on` or `off`")),
        };
        Ok(is_on && !self.no_pool && self.file.config.is_none())
    }

    /// Returns `options` with the values from these flags applied.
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
