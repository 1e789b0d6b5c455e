use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Withheld;

/// A service's name, with the agent whose private service it is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServiceId {
    /// The agent that owns it; `None` for a global service, whoever has attached it.
    pub agent: Option<String>,
    /// Its name.
    pub name: String,
    /// A digest of its settings, if they stand inline in a manifest and not in the registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inline: Option<String>,
}

impl ServiceId {
    pub(crate) fn new(agent: Option<String>, name: impl Into<String>) -> Self {
        Self { agent, name: name.into(), inline: None }
    }

    /// A global service.
    pub fn global(name: impl Into<String>) -> Self {
        Self::new(None, name)
    }

    /// An agent's private service.
    pub fn of_agent(agent: impl Into<String>, name: impl Into<String>) -> Self {
        Self::new(Some(agent.into()), name)
    }
}

impl fmt::Display for ServiceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.agent, &self.inline) {
            (Some(agent), _) => write!(f, "{} (agent {agent})", self.name),
            (None, Some(_)) => write!(f, "{} (inline)", self.name),
            (None, None) => f.write_str(&self.name),
        }
    }
}

/// How a service is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Connected, and it answered the last health probe.
    Healthy,
    /// Lazy, and not running until it is called.
    Idle,
    /// Switched off.
    Disabled,
    /// No gateway is running it.
    Disconnected,
    /// Starting for the first time.
    Initializing,
    /// Connected, but it missed a health probe, or something of it is withheld.
    Warning,
    /// It failed, and is being tried again.
    Reconnecting,
    /// It wants credentials that we do not have. It is still tried again.
    NeedsLogin,
    /// It failed many times in a row, and is still tried, slowly.
    Unreachable,
}

impl Status {
    /// From best to worst.
    const NAMES: [(Self, &str); 9] = [
        (Self::Healthy, "healthy"),
        (Self::Idle, "idle"),
        (Self::Disabled, "disabled"),
        (Self::Disconnected, "disconnected"),
        (Self::Initializing, "initializing"),
        (Self::Warning, "warning"),
        (Self::Reconnecting, "reconnecting"),
        (Self::NeedsLogin, "needs_login"),
        (Self::Unreachable, "unreachable"),
    ];

    /// Larger is worse.
    pub(crate) fn severity(self) -> usize {
        Self::NAMES.iter().take_while(|(status, _)| *status != self).count()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[self.severity()].1)
    }
}

/// A word that names no [`Status`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a status; use one of {all}", all = Status::NAMES.map(|(_, name)| name).join(", "))]
pub struct UnknownStatus(String);

impl FromStr for Status {
    type Err = UnknownStatus;

    fn from_str(text: &str) -> Result<Self, UnknownStatus> {
        let found = Self::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|&(status, _)| status).ok_or_else(|| UnknownStatus(text.to_owned()))
    }
}

/// How a service is, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServiceStatus {
    /// How it is.
    pub status: Status,
    /// The last failure, until the service is healthy again.
    pub error: Option<String>,
    /// Why it stopped, while it is running again but has not yet passed a probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restarted_after: Option<String>,
    /// The exit code of that failure, if a process ended with one.
    pub exit_code: Option<i32>,
    /// The last lines that it printed before that failure.
    #[serde(default)]
    pub stderr: Vec<String>,
    /// Failures since it last ran well.
    #[serde(default)]
    pub failures: u32,
    /// How many tools it serves, if that is known.
    pub tools: Option<usize>,
    /// What it has and may not serve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withheld>,
    /// The MCP revision in use with it, if that is known.
    pub protocol: Option<String>,
    /// The generation of the stored settings that this is about.
    #[serde(default)]
    pub generation: u64,
}

impl ServiceStatus {
    /// A status with no details.
    pub fn new(status: Status) -> Self {
        Self {
            status,
            error: None,
            restarted_after: None,
            exit_code: None,
            stderr: Vec::new(),
            failures: 0,
            tools: None,
            withheld: Vec::new(),
            protocol: None,
            generation: 0,
        }
    }

    /// Makes what is [`withheld`](Self::withheld) its error, unless it has a worse one.
    pub fn warn_of_withheld(&mut self) {
        if self.error.is_none() {
            self.error = Withheld::summary(&self.withheld);
        }
        if self.status == Status::Healthy && !self.withheld.is_empty() {
            self.status = Status::Warning;
        }
    }
}
