use std::{
    fmt,
    str::FromStr,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::Withheld;

/// Identifies a service by its name and the agent or project that owns it, if any.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServiceId {
    /// The agent that owns the service; `None` for a global service, even if an agent attached it.
    pub agent: Option<String>,
    /// The service's name.
    pub name: String,
    /// A digest of the settings, for a service defined inline in a manifest, not in the registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inline: Option<String>,
    /// The folder of the project that owns the service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

impl ServiceId {
    #[doc(hidden)]
    pub fn new(agent: Option<String>, name: impl Into<String>) -> Self {
        Self { agent, name: name.into(), inline: None, project: None }
    }

    /// Returns the id of a global service.
    pub fn global(name: impl Into<String>) -> Self {
        Self::new(None, name)
    }

    /// Returns the id of a service of the project in `folder`.
    pub fn of_project(folder: impl Into<String>, name: impl Into<String>) -> Self {
        Self { project: Some(folder.into()), ..Self::global(name) }
    }

    /// Returns the id of an agent's private service.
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

/// The state of a service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Connected, and it answered the last health probe.
    Healthy,
    /// At rest: it starts when it is called.
    Idle,
    /// Switched off.
    Disabled,
    /// No gateway is running it.
    Disconnected,
    /// Starting for the first time.
    Initializing,
    /// Connected, but it missed a health probe, or a part of its catalog is withheld.
    Warning,
    /// The service failed and is being retried.
    Reconnecting,
    /// The service requires credentials that the gateway does not have. It is still retried.
    NeedsLogin,
    /// The service failed many times in a row, and is retried at long intervals.
    Unreachable,
}

impl Status {
    /// The statuses and their names, from best to worst.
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

    /// Returns the status's rank. Larger is worse.
    #[doc(hidden)]
    pub fn severity(self) -> usize {
        Self::NAMES.iter().take_while(|(status, _)| *status != self).count()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[self.severity()].1)
    }
}

/// The error for a string that is not the name of a [`Status`].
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

/// A service's status, with the details that explain it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServiceStatus {
    /// The service's state.
    pub status: Status,
    /// The last failure, until the service is healthy again.
    pub error: Option<String>,
    /// Why the service stopped, if it has restarted but has not yet passed a probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restarted_after: Option<String>,
    /// When the service last started and listed its tools, as far as is known.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "humantime_serde")]
    pub last_worked: Option<SystemTime>,
    /// The exit code of the last failure, if a process ended with one.
    pub exit_code: Option<i32>,
    /// The last lines that the service printed before that failure.
    #[serde(default)]
    pub stderr: Vec<String>,
    /// The number of failures since the service last ran well.
    #[serde(default)]
    pub failures: u32,
    /// How many tools the service serves, if that is known.
    pub tools: Option<usize>,
    /// The tools and instructions that the service has but may not serve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withheld>,
    /// The MCP revision in use with the service, if that is known.
    pub protocol: Option<String>,
    /// The generation of the stored settings that this status refers to.
    #[serde(default)]
    pub generation: u64,
    /// Whether the failure is only that another program asked the process to end.
    #[serde(skip)]
    #[doc(hidden)]
    pub was_terminated: bool,
}

/// Formats the time that has passed in its largest unit, such as `3h ago`.
fn ago(time: SystemTime) -> String {
    let seconds = time.elapsed().unwrap_or_default().as_secs();
    let exact = humantime::format_duration(Duration::from_secs(seconds)).to_string();
    format!("{} ago", exact.split(' ').next().unwrap_or_default())
}

impl ServiceStatus {
    /// Creates a status with no details.
    pub fn new(status: Status) -> Self {
        Self {
            status,
            error: None,
            restarted_after: None,
            last_worked: None,
            exit_code: None,
            stderr: Vec::new(),
            failures: 0,
            tools: None,
            withheld: Vec::new(),
            protocol: None,
            generation: 0,
            was_terminated: false,
        }
    }

    /// Returns whether the service failed to start or was lost, and is not running again.
    pub fn has_failed(&self) -> bool {
        matches!(self.status, Status::Reconnecting | Status::NeedsLogin | Status::Unreachable)
    }

    /// Returns the reason for the status, or what is known of the service's last run.
    pub fn detail(&self) -> Option<String> {
        let worked = self.last_worked.map(|time| format!("it last worked {}", ago(time)));
        match (self.status, &self.error) {
            (Status::Disconnected | Status::Idle, Some(error)) => {
                Some(format!("when it last ran: {error}"))
            }
            (Status::Idle, None) => worked.or(Some("it starts at its first call".to_owned())),
            (Status::Disconnected, None) => {
                let known = self.tools.map(|_| "it worked when it last ran".to_owned());
                let past = worked.or(known).unwrap_or("it has not been tried yet".to_owned());
                Some(format!("no gateway is running it; {past}"))
            }
            (_, Some(error)) => Some(error.clone()),
            (_, None) => self.restarted_after.as_ref().map(|cause| format!("restarted: {cause}")),
        }
    }

    /// Reports the [`withheld`](Self::withheld) items as the error, unless there already is one.
    pub fn warn_of_withheld(&mut self) {
        if self.error.is_none() {
            self.error = Withheld::summary(&self.withheld);
        }
        if self.status == Status::Healthy && !self.withheld.is_empty() {
            self.status = Status::Warning;
        }
    }
}
