use std::time::Duration;

use crate::{CallError, ServiceId, ServiceStatus, config::Diagnostic, storage::StorageError};

/// Why a registry operation failed. A failed operation changes nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A config has these problems, of which at least one is an error.
    #[error("{}", lines(.0))]
    Config(Vec<Diagnostic>),
    /// The scope has no service of that name.
    #[error("there is no service `{service}`{hint}")]
    #[non_exhaustive]
    UnknownService {
        /// The service that was requested.
        service: ServiceId,
        /// The rest of the message, which may name a similar service or a project that has this one.
        hint: String,
    },
    /// No agent of that id has any services.
    #[error("the agent `{0}` has no services")]
    UnknownAgent(String),
    /// Services of these names exist with other settings.
    #[error("{}", lines(.0))]
    Differs(Vec<Difference>),
    /// An edit was based on a version that is no longer the stored one.
    #[error("`{0}` has been changed since you read it, so your edit was not saved")]
    Outdated(String),
    /// A global service cannot be deleted because it is in use.
    #[error("`{service}` is in use by {}", users(agents, others))]
    #[non_exhaustive]
    InUse {
        /// The service.
        service: String,
        /// The agents that have attached it.
        agents: Vec<String>,
        /// The service's other users, such as composites.
        others: Vec<String>,
    },
    /// An agent or a project tried to change a global service that it only uses.
    #[error("`{0}` is a global service that others may use too, so it cannot be changed from here")]
    Shared(String),
    /// A folder that cannot be a project was to get a service.
    #[error("{} cannot be a project, since it is the home or root folder, or its name is not Unicode", .0.display())]
    NoProject(std::path::PathBuf),
    /// A service did not reach a status in time.
    #[error("{service} is {} after {waited:?}{}", last.status, reason(last))]
    #[non_exhaustive]
    WaitTimedOut {
        /// The service.
        service: ServiceId,
        /// How long the wait lasted.
        waited: Duration,
        /// The service's status when the wait ended.
        last: Box<ServiceStatus>,
    },
    /// A call had no result.
    #[error(transparent)]
    Call(#[from] CallError),
    /// The store or the journal failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The threads of a blocking registry could not be started.
    #[error("cannot start a runtime: {0}")]
    Runtime(#[source] std::io::Error),
}

/// How a service that was to be added differs from the stored one of that name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{service}` exists already, and differs in `{}`", keys.join("`, `"))]
#[non_exhaustive]
pub struct Difference {
    /// The service.
    pub service: ServiceId,
    /// The entry's keys whose values differ.
    pub keys: Vec<String>,
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Config(vec![diagnostic])
    }
}

fn lines(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn users(agents: &[String], others: &[String]) -> String {
    let agents = agents.iter().map(|agent| format!("agent {agent}"));
    agents.chain(others.iter().cloned()).collect::<Vec<_>>().join(", ")
}

fn reason(status: &ServiceStatus) -> String {
    status.error.as_ref().map_or(String::new(), |error| format!(": {error}"))
}
