//! Reaches, inspects and stops the pool.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{io::AsyncWriteExt, time::timeout};

use crate::{
    PROTOCOL, PoolStatus,
    message::{Inbox, ToGateway, ToPool, encode},
    socket::{Address, WriteHalf},
};

const ANSWER_WAIT: Duration = Duration::from_secs(5);
/// The pool lets calls in flight finish, and then gives its servers time to exit.
const STOP_WAIT: Duration = Duration::from_secs(20);

/// The pool of one user and database, whether or not it is running.
#[derive(Debug, Clone)]
pub struct Pool {
    database: PathBuf,
    program: PathBuf,
    args: Vec<OsString>,
}

/// Why the pool cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// Its socket cannot be created or opened.
    #[error("cannot reach the pool: {0}")]
    Socket(#[from] io::Error),
    /// It is suspended or stuck.
    #[error("the pool did not answer within {0:?}")]
    Silent(Duration),
    /// It exited, or is not a pool of this version.
    #[error("the pool ended without an answer")]
    Ended,
    /// The program was started in some other way than as a pool.
    #[error("the pool is started by a gateway that needs it, and not by hand")]
    NotStartedByGateway,
}

/// A connection on which the pool has said hello.
pub(crate) struct Greeted {
    pub(crate) inbox: Inbox,
    pub(crate) output: WriteHalf,
    protocol: u32,
}

impl Pool {
    /// Describes the pool of `database`. To start it, `program` is run with `args`.
    pub fn new(
        database: impl AsRef<Path>,
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let (database, program) = (database.as_ref().to_owned(), program.into());
        Self { database, program, args: args.into_iter().map(Into::into).collect() }
    }

    /// Returns what the pool is running. This does not start it.
    pub async fn status(&self) -> Result<PoolStatus, PoolError> {
        within(ANSWER_WAIT, async {
            let Some(mut pool) = Greeted::at(&self.address()).await? else {
                return Ok(PoolStatus::default());
            };
            pool.send(ToPool::Status).await;
            match pool.inbox.next().await {
                Some(ToGateway::Status(status)) => Ok(status),
                _ => Ok(PoolStatus::default()),
            }
        })
        .await
    }

    /// Ends the pool and its servers, and those of other versions. Returns whether any was running.
    pub async fn stop(&self) -> Result<bool, PoolError> {
        let mut was_running = false;
        for address in Address::all_of(&self.database) {
            let Some(mut pool) = within(ANSWER_WAIT, Greeted::at(&address)).await? else {
                continue;
            };
            was_running = true;
            pool.send(ToPool::Stop).await;
            // The connection ends when the pool's process does.
            within(STOP_WAIT, async { Ok(pool.inbox.next::<ToGateway>().await) }).await?;
        }
        Ok(was_running)
    }

    /// Connects to the pool, which is started if need be.
    pub(crate) async fn connect(&self) -> Result<Greeted, PoolError> {
        within(ANSWER_WAIT, async {
            let address = self.address();
            let mut greeted = Greeted::at(&address).await?;
            if greeted.is_none() {
                address.start(&self.program, &self.args).await?;
                greeted = Greeted::at(&address).await?;
            }
            greeted.filter(|pool| pool.protocol == PROTOCOL).ok_or(PoolError::Ended)
        })
        .await
    }

    fn address(&self) -> Address {
        Address::of(&self.database, &self.program)
    }
}

impl Greeted {
    /// Returns `None` if no pool is running at `address`, or it exits instead of saying hello.
    async fn at(address: &Address) -> Result<Option<Self>, PoolError> {
        let Some((input, output)) = address.connect().await? else { return Ok(None) };
        let mut inbox = Inbox::new(input);
        let Some(ToGateway::Hello(protocol)) = inbox.next().await else { return Ok(None) };
        Ok(Some(Self { inbox, output, protocol }))
    }

    /// If the pool is gone, the next read says so.
    pub(crate) async fn send(&mut self, message: ToPool) {
        let _ = self.output.write_all(&[&encode(message)[..], b"\n"].concat()).await;
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, PoolError>>,
) -> Result<T, PoolError> {
    timeout(limit, work).await.unwrap_or(Err(PoolError::Silent(limit)))
}
