//! The flags and the kinds of value that commands share.

use std::{
    ffi::OsString,
    fmt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use clap::{ArgAction, Args, ValueEnum};
use jiff::{
    Timestamp, ZonedDateTime,
    civil::{Date, DateTime, Time},
};

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// The registry's database: a file, or a postgres:// URL [default: mcpweave/mcpweave.db in the
    /// user's data folder]
    #[arg(long, global = true, value_name = "PATH", env = "MCPWEAVE_DB", hide_env_values = true)]
    pub(crate) db: Option<OsString>,
    /// Run as if started in this folder, which decides the project
    #[arg(id = "current_folder", short = 'C', global = true, value_name = "DIR")]
    pub(crate) folder: Option<PathBuf>,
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

/// Reads a moment in the past. A day or a time without an offset is in the user's time zone.
pub(crate) fn past_moment(text: &str) -> Result<SystemTime, &'static str> {
    let text = text.trim().to_lowercase();
    let span = text.strip_suffix("ago").unwrap_or(&text).trim();
    if let Ok(span) = duration(span) {
        return Ok(SystemTime::now().checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH));
    }
    let now = ZonedDateTime::now();
    let local = match text.as_str() {
        "today" => Ok(now.date().into()),
        "yesterday" => now.date().yesterday().map(Into::into),
        _ => text
            .parse::<DateTime>()
            .or_else(|_| text.parse::<Time>().map(|time| now.date().to_datetime(time))),
    };
    let zoned = local.and_then(|it| now.time_zone().to_timestamp(it));
    let moment = text.parse::<Timestamp>().or(zoned);
    moment.and_then(SystemTime::try_from).map_err(
        |_| "give a time such as 10m or 2h, `today`, `yesterday`, or a date such as 2026-03-01",
    )
}

/// Like [`past_moment`], but a day stands for its end.
pub(crate) fn end_of_period(text: &str) -> Result<SystemTime, &'static str> {
    let (start, word) = (past_moment(text)?, text.trim().to_lowercase());
    let is_day = matches!(&*word, "today" | "yesterday")
        || word.parse::<Date>().is_ok() && !word.contains(':');
    Ok(if is_day {
        start + Duration::from_secs(24 * 60 * 60) - Duration::from_micros(1)
    } else {
        start
    })
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.ok_or("give a number of seconds, such as 30 or 0.5")
}

/// Splits the values of `--header`.
pub(crate) fn headers(given: &[String]) -> Result<Vec<(&str, &str)>, Usage> {
    let headers = pairs(given, ':', "--header takes 'NAME: VALUE'")?;
    Ok(headers.into_iter().map(|(name, value)| (name, value.trim())).collect())
}

/// Splits each value at `between`. This is not left to clap, whose error would quote the secret.
pub(crate) fn pairs<'a>(
    given: &'a [String],
    between: char,
    usage: &'static str,
) -> Result<Vec<(&'a str, &'a str)>, Usage> {
    let pair = |text: &'a String| {
        let (name, value) = text.split_once(between)?;
        Some((name.trim(), value)).filter(|(name, _)| !name.is_empty())
    };
    given.iter().map(pair).collect::<Option<_>>().ok_or(Usage::new(usage))
}
