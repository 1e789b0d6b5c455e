//! The connector that sends shared servers to the pool.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use mcpweave_config::{Diagnostic, Entry, Isolation};
use mcpweave_provider::{ConnectContext, Connection, Connector, Failure};

use crate::{
    Pool, PoolError,
    connection::PooledConnection,
    launch::Launch,
    message::{Attach, ToGateway, ToPool},
};

/// How long a process outlives its last session, unless its entry says otherwise.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The pool may be exiting, or be killed, just as it is reached.
const ATTEMPTS: usize = 3;

/// Runs the local servers that can be shared in the pool, and all others with another connector.
///
/// That connector also takes over whenever the pool cannot be used.
pub struct PoolConnector {
    pool: Pool,
    own: Box<dyn Connector>,
    variables: BTreeMap<String, String>,
}

impl PoolConnector {
    /// Wraps `own`, the connector that starts local servers as children of this process.
    pub fn new(pool: Pool, own: impl Connector + 'static) -> Self {
        Self { pool, own: Box::new(own), variables: BTreeMap::new() }
    }

    /// Gives this variable to the pooled servers that this connector is the first to need. Its
    /// value does not keep a server from being shared.
    #[must_use]
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// The outer error is the pool's, and the inner one the server's.
    async fn attach(
        &self,
        request: Attach,
        context: &ConnectContext,
    ) -> Result<Result<PooledConnection, Failure>, PoolError> {
        let mut pool = self.pool.connect().await?;
        pool.send(ToPool::Attach(Box::new(request))).await;
        context.log.clear_tail();
        let mut is_old = false;
        loop {
            match pool.inbox.next().await.ok_or(PoolError::Ended)? {
                ToGateway::Output(line) => context.log.output(&line),
                ToGateway::Started { runs_old_code } => is_old = runs_old_code,
                ToGateway::Catalog(catalog) => {
                    return Ok(Ok(PooledConnection::new(
                        pool,
                        catalog,
                        is_old,
                        context.log.clone(),
                    )));
                }
                ToGateway::Lost(loss) => {
                    let failure = Failure::from(loss);
                    return if failure.was_terminated {
                        Err(PoolError::Ended)
                    } else {
                        Ok(Err(failure))
                    };
                }
                _ => return Err(PoolError::Ended),
            }
        }
    }
}

#[async_trait]
impl Connector for PoolConnector {
    fn kind(&self) -> &str {
        self.own.kind()
    }

    fn transport(&self, entry: &Entry) -> &str {
        self.own.transport(entry)
    }

    fn check(&self, entry: &Entry) -> Vec<Diagnostic> {
        self.own.check(entry)
    }

    fn code_version(&self, entry: &Entry) -> Option<String> {
        self.own.code_version(entry)
    }

    fn as_pooled(&self, entry: &Entry) -> Option<Entry> {
        Launch::of(entry, &[]).map(|launch| launch.identity.to_entry(&BTreeMap::new()))
    }

    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let launch = Launch::of(entry, &context.withheld_variables);
        let Some(mut launch) = launch.filter(|_| context.owner.is_none()) else {
            return self.own.connect(entry, context).await;
        };
        launch.incidental.extend(self.variables.clone());
        let request = Attach {
            launch,
            service: context.service.clone(),
            generation: context.generation,
            idle_timeout: entry.idle_timeout.unwrap_or(IDLE_TIMEOUT),
            memo: context.memo.clone(),
        };
        let mut attempts = 1..ATTEMPTS;
        let problem = loop {
            match self.attach(request.clone(), context).await {
                Ok(Ok(connection)) => return Ok(Arc::new(connection)),
                Ok(Err(failure)) if entry.isolation == Isolation::Shared => return Err(failure),
                // No one asked for sharing, and the server may need more of the environment.
                Ok(Err(failure)) => break format!("it did not start in the pool: {failure}"),
                Err(PoolError::Ended) if attempts.next().is_some() => {}
                Err(error) => break error.to_string(),
            }
        };
        context.log.note(format_args!("{problem}; running it for this session alone"));
        self.own.connect(entry, context).await
    }
}
