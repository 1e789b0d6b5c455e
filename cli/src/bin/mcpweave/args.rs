//! The flags and the kinds of value that commands share.

use std::{ffi::OsString, fmt, time::Duration};

use clap::{ArgAction, Args, ValueEnum};

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// The registry's database [default: mcpweave/mcpweave.db in the user's data folder]
    #[arg(long, global = true, value_name = "PATH", env = "MCPWEAVE_DB")]
    pub(crate) db: Option<OsString>,
    /// Work in this agent's scope, not the global one
    #[arg(long, global = true, value_name = "ID")]
    pub(crate) agent: Option<String>,
    /// Print secrets in clear text instead of masking them
    #[arg(long, global = true)]
    pub(crate) show_secrets: bool,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Log more detail; repeat for even more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
    /// The log format; `json` also logs a line for each call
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

/// A usage error that clap cannot detect.
#[derive(Debug)]
pub(crate) struct Usage(String);

impl Usage {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    seconds(text)
        .or(humantime::parse_duration(text))
        .map_err(|_| "give a time, such as 90s, 12h or 30d")
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.ok_or("give a number of seconds, such as 30 or 0.5")
}
