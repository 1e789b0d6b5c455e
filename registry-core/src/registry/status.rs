//! Combines a service's statuses from all gateways that run it.

use std::collections::HashMap;

use super::{Error, Scope, members::Member, pool::Pool};
use crate::{ServiceId, ServiceStatus, Status};

/// A service that a live gateway runs from a config file, not from the registry.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileService {
    /// The path of the config file.
    pub file: String,
    /// The service.
    pub id: ServiceId,
    /// The service's status in that gateway.
    pub status: ServiceStatus,
}

/// A snapshot of the statuses that this registry's live gateways report, including this process.
pub(super) struct StatusSnapshot {
    statuses: HashMap<ServiceId, Vec<ServiceStatus>>,
    /// The store revision that every other gateway has applied.
    pub(super) applied_by_all: u64,
}

impl StatusSnapshot {
    pub(super) async fn take(pool: &Pool, only: Option<&ServiceId>) -> Result<Self, Error> {
        let mut snapshot = Self { statuses: HashMap::new(), applied_by_all: u64::MAX };
        let mut reports = pool.statuses(only).await?;
        // No other process runs the services of this process's config file.
        if pool.host.source.is_none() {
            let gateways = pool.host.journal.gateways(only).await?;
            let ours = pool.host.recorder.gateway();
            let others =
                gateways.into_iter().filter(|it| it.source.is_none() && Some(it.gateway) != ours);
            for gateway in others {
                snapshot.applied_by_all = snapshot.applied_by_all.min(gateway.revision);
                reports.extend(gateway.services);
            }
        }
        for (id, status) in reports {
            snapshot.statuses.entry(id).or_default().push(status);
        }
        Ok(snapshot)
    }

    /// Returns a status from each gateway that hosts the service. A status for older settings says
    /// nothing about the new ones, so it counts as initializing.
    pub(super) fn of(&self, id: &ServiceId, generation: u64) -> Vec<ServiceStatus> {
        let current = |status: &ServiceStatus| {
            if status.generation >= generation {
                return status.clone();
            }
            let mut starting = ServiceStatus::new(Status::Initializing);
            starting.generation = generation;
            starting
        };
        self.statuses.get(id).into_iter().flatten().map(current).collect()
    }
}

impl Pool {
    pub(super) async fn worst(
        &self,
        id: &ServiceId,
        generation: u64,
        live: Vec<ServiceStatus>,
    ) -> ServiceStatus {
        // That one session has not called the service says nothing against another's running it.
        let rank = |it: &ServiceStatus| (it.status != Status::Idle, it.status.severity());
        let resting = match live.into_iter().max_by_key(rank) {
            Some(worst) if worst.status != Status::Idle => return worst,
            resting => resting,
        };
        // No gateway runs the service now, but the outcome of its last run is still useful.
        let last = self.host.last_status(id).await.filter(|last| last.generation == generation);
        let status = if resting.is_some() { Status::Idle } else { Status::Disconnected };
        let mut shown = match (resting, last) {
            (Some(_), Some(last)) if last.has_failed() => last,
            (resting, last) => resting.or(last).unwrap_or(ServiceStatus::new(status)),
        };
        (shown.status, shown.generation) = (status, generation);
        shown
    }
}

impl Scope {
    /// Returns a service's worst status among the gateways that run it. This starts nothing.
    ///
    /// An agent that has no service of that name gets the global one.
    pub async fn get_service_status(&self, name: &str) -> Result<ServiceStatus, Error> {
        let found = self.find_or_global(name).await?;
        let snapshot = StatusSnapshot::take(&self.pool, Some(&found.id)).await?;
        Ok(self.worst(&found, snapshot.of(&found.id, found.document.generation)).await)
    }

    /// Returns the status of each of the scope's services, sorted by name.
    pub async fn list_statuses(&self) -> Result<Vec<(String, ServiceStatus)>, Error> {
        let members = self.members().await?;
        let snapshot = StatusSnapshot::take(&self.pool, None).await?;
        let mut statuses = Vec::new();
        for found in members {
            let live = snapshot.of(&found.id, found.document.generation);
            statuses.push((found.id.name.clone(), self.worst(&found, live).await));
        }
        Ok(statuses)
    }

    /// Returns this scope's services in the live gateways that serve a config file, worst last.
    pub async fn file_services(&self) -> Result<Vec<FileService>, Error> {
        let mut services = Vec::new();
        for gateway in self.pool.host.journal.gateways(None).await? {
            let Some(file) = gateway.source else { continue };
            let own = gateway
                .services
                .into_iter()
                .filter(|(id, _)| id.agent.as_deref() == self.agent() && id.inline.is_none());
            services.extend(own.map(|(id, status)| FileService { file: file.clone(), id, status }));
        }
        services.sort_by_key(|service| service.status.status.severity());
        Ok(services)
    }

    pub(super) async fn worst(&self, found: &Member, live: Vec<ServiceStatus>) -> ServiceStatus {
        let mut status = self.pool.worst(&found.id, found.document.generation, live).await;
        // Gateways in other folders may run a service that is off in this project.
        let is_off_here = found.overrides.denied || found.overrides.enabled == Some(false);
        if status.status != Status::Disconnected && !is_off_here {
            return status;
        }
        match self.info(found).entry() {
            Ok(entry) if !entry.enabled => status.status = Status::Disabled,
            Ok(_) => {}
            Err(problem) => status.error = Some(problem.to_owned()),
        }
        status
    }
}
