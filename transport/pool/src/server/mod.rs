//! The pool's own process: it accepts gateways, and exits once it is unused.

mod processes;
mod session;

use std::{sync::Arc, time::Duration};

use mcpweave_jsonrpc::lines::write_lines;
use mcpweave_provider::Connector;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use self::processes::Processes;
use crate::{
    PROTOCOL, PoolError,
    message::{Inbox, Outbox, ToGateway, ToPool},
    socket::{Listener, ReadHalf, WriteHalf},
};

/// How long the pool stays once it has no server and no connection.
const LINGER: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
/// How long a stopping pool waits for gateways to read their last messages.
const LAST_MESSAGES_WAIT: Duration = Duration::from_secs(1);

/// Runs the pool until it is unused, it is told to stop, or `stop` resolves. `connector` starts the
/// servers. Exit the process when this returns, since [`Pool::stop`](crate::Pool::stop) waits for
/// that.
pub async fn serve(
    connector: impl Connector + 'static,
    stop: impl Future<Output = ()>,
) -> Result<(), PoolError> {
    let listener = Listener::inherited().map_err(|_| PoolError::NotStartedByGateway)?;
    let processes = Arc::new(Processes::new(Box::new(connector)));
    // Each connection holds a receiver.
    let connections = watch::Sender::new(());
    let mut stop = std::pin::pin!(stop);
    loop {
        let unused = async {
            connections.closed().await;
            processes.all_ended().await;
            sleep(LINGER).await;
        };
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok(stream) => _ = tokio::spawn(converse(stream, processes.clone(), connections.subscribe())),
                Err(_) => sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
            },
            () = unused => break,
            () = &mut stop => break,
            () = processes.stopping.cancelled() => break,
        }
    }
    drop(listener);
    processes.stopping.cancel();
    processes.all_ended().await;
    let _ = timeout(LAST_MESSAGES_WAIT, connections.closed()).await;
    Ok(())
}

async fn converse(
    (input, mut output): (ReadHalf, WriteHalf),
    processes: Arc<Processes>,
    _counted: watch::Receiver<()>,
) {
    let (mut inbox, (outbox, keep_open, lines)) = (Inbox::new(input), Outbox::new());
    let reading = async {
        outbox.send(ToGateway::Hello(PROTOCOL)).await;
        let mut is_stop = false;
        match inbox.next().await {
            Some(ToPool::Attach(request)) => {
                session::run(processes.attach(*request, &outbox), inbox, &outbox).await;
            }
            Some(ToPool::Status) => outbox.send(ToGateway::Status(processes.status())).await,
            Some(ToPool::Stop) => is_stop = true,
            _ => {}
        }
        drop(keep_open);
        is_stop
    };
    let (is_stop, _) = tokio::join!(reading, write_lines(&mut output, lines));
    if is_stop {
        processes.stopping.cancel();
        // The connection then ends with this process, which tells the other side that it is gone.
        std::mem::forget(output);
    }
}
