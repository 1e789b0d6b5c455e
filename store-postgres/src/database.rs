//! The connections, running a statement on one within a deadline, and noticing an outage.

use std::{sync::Arc, time::Duration};

use deadpool_postgres::{Client, Manager, Pool, PoolError};
use mcpweave_registry_core::storage::StorageError;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    Error,
    address::Address,
    columns::{Columns, Parameter},
    error::reason_of,
};

/// The probe has one more, so that a queue of slow statements does not look like an outage.
const CONNECTIONS: usize = 3;
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_SILENCE: Duration = Duration::from_millis(700);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A migration, or the rewriting of a table, takes as long as the table is large.
const MAINTENANCE_TIMEOUT: Duration = Duration::from_secs(600);

/// Clones share their connections.
#[derive(Clone)]
pub(crate) struct Database {
    pool: Pool,
    probe_pool: Pool,
    server: Arc<str>,
    /// Why the probe is failing.
    outage: watch::Sender<Option<String>>,
    last_contact: Arc<Mutex<Instant>>,
}

impl Database {
    pub(crate) fn new(address: Address) -> Result<Self, Error> {
        let (server, tls) = (address.server().into(), MakeRustlsConnect::new(address.tls()?));
        let pool = |size| {
            let pool = Pool::builder(Manager::new(address.config.clone(), tls.clone()))
                .max_size(size)
                .build();
            pool.map_err(|error| Error::Address(error.to_string()))
        };
        Ok(Self {
            pool: pool(CONNECTIONS)?,
            probe_pool: pool(1)?,
            server,
            outage: watch::Sender::default(),
            last_contact: Arc::new(Mutex::new(Instant::now())),
        })
    }

    pub(crate) fn server(&self) -> &str {
        &self.server
    }

    /// Returns whether the last probe has failed.
    pub(crate) fn is_lost(&self) -> bool {
        self.outage.borrow().is_some()
    }

    /// Returns the time since the last probe that succeeded, if that is long. This process may also
    /// have been suspended.
    pub(crate) fn silence(&self) -> Option<Duration> {
        Some(self.last_contact.lock().elapsed()).filter(|silence| *silence > MAX_SILENCE)
    }

    /// Resolves once the database is known to be out of reach.
    pub(crate) async fn lost(&self) {
        let _ = self.outage.subscribe().wait_for(Option::is_some).await;
    }

    /// Records a probe's failure, or its success if there is no `reason`.
    pub(crate) fn set_outage(&self, reason: Option<String>) {
        if reason.is_none() {
            *self.last_contact.lock() = Instant::now();
        }
        self.outage.send_if_modified(|outage| {
            match (&*outage, &reason) {
                (None, Some(reason)) => {
                    tracing::warn!("the database at {} cannot be used: {reason}", self.server)
                }
                (Some(_), None) => tracing::warn!("the database at {} is back", self.server),
                _ => return false,
            }
            // The network may have dropped the idle connections silently.
            self.pool.retain(|_, _| false);
            *outage = reason;
            true
        });
    }

    /// Runs `statement` even during an outage, and gives up soon.
    pub(crate) async fn probe(&self, statement: &str) -> Result<Vec<Columns>, Error> {
        self.run(&self.probe_pool, statement, &[], PROBE_TIMEOUT).await
    }

    /// Runs one statement, which is a transaction of its own. During an outage it fails at once.
    pub(crate) async fn query(
        &self,
        statement: &str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<Columns>, Error> {
        if let Some(reason) = self.outage.borrow().clone() {
            return Err(Error::Unreachable { server: self.server.to_string(), reason });
        }
        self.run(&self.pool, statement, parameters, STATEMENT_TIMEOUT).await
    }

    async fn run(
        &self,
        pool: &Pool,
        statement: &str,
        parameters: &[&dyn Parameter],
        limit: Duration,
    ) -> Result<Vec<Columns>, Error> {
        let typed: Vec<_> = parameters.iter().map(|it| it.typed()).collect();
        let deadline = Instant::now() + limit;
        let client = self.connection(pool, limit).await?;
        let outcome = timeout_at(deadline, client.query_typed(statement, &typed)).await.ok();
        Ok(self.finish(client, outcome, limit)?.into_iter().map(Columns).collect())
    }

    /// Like `query`, for a statement that always gives one row.
    pub(crate) async fn query_one(
        &self,
        statement: &str,
        parameters: &[&dyn Parameter],
    ) -> Result<Columns, Error> {
        self.query(statement, parameters)
            .await?
            .pop()
            .ok_or_else(|| self.failed("one of mcpweave's tables has been emptied".into()))
    }

    pub(crate) async fn execute(
        &self,
        statement: &str,
        parameters: &[&dyn Parameter],
    ) -> Result<(), StorageError> {
        Ok(self.query(statement, parameters).await.map(drop)?)
    }

    /// Runs `statements`, which may take long, as one transaction.
    pub(crate) async fn maintain(&self, statements: &str) -> Result<(), Error> {
        let client = self.connection(&self.pool, STATEMENT_TIMEOUT).await?;
        let outcome =
            timeout_at(Instant::now() + MAINTENANCE_TIMEOUT, client.batch_execute(statements))
                .await
                .ok();
        self.finish(client, outcome, MAINTENANCE_TIMEOUT)
    }

    async fn connection(&self, pool: &Pool, limit: Duration) -> Result<Client, Error> {
        match timeout_at(Instant::now() + limit, pool.get()).await {
            Ok(Ok(client)) => Ok(client),
            Ok(Err(PoolError::Backend(error))) => Err(self.failed(reason_of(&error))),
            Ok(Err(error)) => Err(self.failed(error.to_string())),
            Err(_) => Err(self.timed_out(limit)),
        }
    }

    /// `outcome` is `None` after a timeout.
    fn finish<T>(
        &self,
        client: Client,
        outcome: Option<Result<T, tokio_postgres::Error>>,
        waited: Duration,
    ) -> Result<T, Error> {
        let Some(outcome) = outcome else {
            // The network may have dropped it silently, and then the idle ones too.
            drop(Client::take(client));
            self.pool.retain(|_, _| false);
            return Err(self.timed_out(waited));
        };
        outcome.map_err(|error| self.failed(reason_of(&error)))
    }

    pub(crate) fn failed(&self, reason: String) -> Error {
        Error::Failed { server: self.server.to_string(), reason }
    }

    fn timed_out(&self, waited: Duration) -> Error {
        Error::TimedOut { server: self.server.to_string(), waited }
    }
}
