//! The connections, and running a statement on one within a deadline.

use std::{sync::Arc, time::Duration};

use deadpool_postgres::{Client, Manager, Pool, PoolError};
use mcpweave_registry_core::storage::StorageError;
use tokio::time::{Instant, timeout_at};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    Error,
    address::Address,
    columns::{Columns, Parameter},
    error::reason_of,
};

const CONNECTIONS: usize = 4;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A migration, or the rewriting of a table, takes as long as the table is large.
const MAINTENANCE_TIMEOUT: Duration = Duration::from_secs(600);

/// Clones share their connections.
#[derive(Clone)]
pub(crate) struct Database {
    pool: Pool,
    server: Arc<str>,
}

impl Database {
    pub(crate) fn new(address: Address) -> Result<Self, Error> {
        let (server, tls) = (address.server().into(), MakeRustlsConnect::new(address.tls()?));
        let pool = Pool::builder(Manager::new(address.config, tls)).max_size(CONNECTIONS).build();
        Ok(Self { pool: pool.map_err(|error| Error::Address(error.to_string()))?, server })
    }

    /// Runs one statement, which is a transaction of its own.
    pub(crate) async fn query(
        &self,
        statement: &str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<Columns>, Error> {
        let typed: Vec<_> = parameters.iter().map(|it| it.typed()).collect();
        let deadline = Instant::now() + STATEMENT_TIMEOUT;
        let client = self.connection(deadline).await?;
        let outcome = timeout_at(deadline, client.query_typed(statement, &typed)).await.ok();
        Ok(self.finish(client, outcome, STATEMENT_TIMEOUT)?.into_iter().map(Columns).collect())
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
        let client = self.connection(Instant::now() + STATEMENT_TIMEOUT).await?;
        let outcome =
            timeout_at(Instant::now() + MAINTENANCE_TIMEOUT, client.batch_execute(statements))
                .await
                .ok();
        self.finish(client, outcome, MAINTENANCE_TIMEOUT)
    }

    async fn connection(&self, deadline: Instant) -> Result<Client, Error> {
        match timeout_at(deadline, self.pool.get()).await {
            Ok(Ok(client)) => Ok(client),
            Ok(Err(PoolError::Backend(error))) => Err(self.failed(reason_of(&error))),
            Ok(Err(error)) => Err(self.failed(error.to_string())),
            Err(_) => Err(self.timed_out(STATEMENT_TIMEOUT)),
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
