//! Tracks whether a gateway is alive, by a row that it renews.

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use mcpweave_registry_core::{
    ServiceId, ServiceStatus,
    storage::{Lease, StorageError},
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{runtime::Handle, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    columns::{bigint, bytes, each, encode_service},
    database::Database,
};

/// A third of the time for which the view `mcpweave_live_gateways` counts a gateway.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// One process's leases. Clones share them.
#[derive(Clone)]
pub(crate) struct Leases {
    database: Database,
    /// The leases that have been dropped, which the database does not know yet.
    dropped: Arc<Mutex<Vec<i64>>>,
}

struct PostgresLease {
    leases: Leases,
    id: i64,
    _renewing: AbortOnDropHandle<()>,
}

impl Leases {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, dropped: Arc::default() }
    }

    pub(crate) async fn take(&self, source: Option<&str>) -> Result<Box<dyn Lease>, StorageError> {
        self.remove_dead().await?;
        let insert = "INSERT INTO mcpweave_gateways (source) VALUES ($1) RETURNING id";
        let id = bigint(
            self.database.query_one(insert, &[&source.map(str::as_bytes)]).await?.number("id")?,
        );
        let database = self.database.clone();
        let renewing = tokio::spawn(async move {
            let mut pause = RENEWAL_INTERVAL;
            loop {
                sleep(pause).await;
                // After an outage, the next renewal brings the gateway back with its statuses.
                let renewal = database
                    .execute("UPDATE mcpweave_gateways SET renewed = now() WHERE id = $1", &[&id])
                    .await;
                pause = if renewal.is_ok() { RENEWAL_INTERVAL } else { RETRY_INTERVAL };
            }
        });
        Ok(Box::new(PostgresLease {
            leases: self.clone(),
            id,
            _renewing: AbortOnDropHandle::new(renewing),
        }))
    }

    /// Tells the database of the dropped leases. Dropping cannot wait for that, so each reader does.
    pub(crate) async fn end_dropped(&self) -> Result<(), StorageError> {
        let dropped = self.dropped.lock().clone();
        if !dropped.is_empty() {
            self.database
                .execute(
                    "UPDATE mcpweave_gateways SET has_ended = true WHERE id = ANY($1)",
                    &[&dropped],
                )
                .await?;
            self.dropped.lock().retain(|id| !dropped.contains(id));
        }
        Ok(())
    }

    /// Adds the last batch of each gateway that has died to the audit, and deletes old gateways.
    pub(crate) async fn remove_dead(&self) -> Result<(), StorageError> {
        self.end_dropped().await?;
        // A silent gateway may only be cut off, so its row outlasts its gap.
        let report = "
            WITH dead AS (
                SELECT id, last_batch FROM mcpweave_gateways
                WHERE last_batch IS NOT NULL AND (has_ended OR renewed < now() - interval '2 min')
                FOR UPDATE SKIP LOCKED
            ), reported AS (
                UPDATE mcpweave_gateways SET last_batch = NULL WHERE id IN (SELECT id FROM dead)
            )
            INSERT INTO mcpweave_events (first_ms, last_ms, events)
            SELECT ms, ms, last_batch FROM dead, (SELECT extract(epoch FROM now()) * 1000 AS ms) clock";
        self.database.execute(report, &[]).await?;
        let delete = "
            DELETE FROM mcpweave_gateways
            WHERE last_batch IS NULL AND (has_ended OR renewed < now() - interval '7 days')";
        self.database.execute(delete, &[]).await
    }
}

impl Drop for PostgresLease {
    fn drop(&mut self) {
        let leases = self.leases.clone();
        leases.dropped.lock().push(self.id);
        // If the process ends first, the lease expires.
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move { leases.end_dropped().await });
        }
    }
}

#[async_trait]
impl Lease for PostgresLease {
    fn gateway(&self) -> u64 {
        self.id.unsigned_abs()
    }

    async fn report(
        &self,
        revision: u64,
        mut changes: Vec<(ServiceId, Option<ServiceStatus>)>,
    ) -> Result<(), StorageError> {
        // One statement cannot change a row twice, so only a service's last change is kept.
        let mut seen = HashSet::new();
        changes.reverse();
        changes.retain(|(service, _)| seen.insert(service.clone()));
        let services = each(&changes, |(service, _)| encode_service(service));
        let statuses = each(&changes, |(_, status)| {
            status.as_ref().map(|it| json!(it).to_string().into_bytes())
        });
        let report = "
            WITH changes AS (SELECT * FROM unnest($3, $4) AS changes (service, status)),
            applied AS (UPDATE mcpweave_gateways SET revision = $2, renewed = now() WHERE id = $1),
            removed AS (
                DELETE FROM mcpweave_statuses
                WHERE gateway = $1 AND service IN (SELECT service FROM changes WHERE status IS NULL)
            )
            INSERT INTO mcpweave_statuses SELECT $1, service, status FROM changes WHERE status IS NOT NULL
            ON CONFLICT (gateway, service) DO UPDATE SET status = excluded.status";
        self.leases
            .database
            .execute(report, &[&self.id, &bigint(revision), &services, &statuses])
            .await
    }

    async fn set_last_batch(&self, text: Option<String>) -> Result<(), StorageError> {
        let update = "UPDATE mcpweave_gateways SET last_batch = $2 WHERE id = $1";
        self.leases.database.execute(update, &[&self.id, &bytes(&text)]).await
    }
}
