//! The transport given to rmcp. It carries only the messages that the relay path does not handle.

use std::io;

use bytes::Bytes;
use rmcp::{
    service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage},
    transport::Transport,
};
use tokio::sync::mpsc;

const QUEUED_MESSAGES: usize = 16;

pub(crate) struct RmcpTransport<R: ServiceRole> {
    incoming: mpsc::Receiver<RxJsonRpcMessage<R>>,
    outgoing: mpsc::Sender<Bytes>,
}

impl<R: ServiceRole> RmcpTransport<R> {
    /// Returns a transport that writes to `outgoing`, and the sender for its incoming messages.
    pub(crate) fn new(outgoing: mpsc::Sender<Bytes>) -> (Self, mpsc::Sender<RxJsonRpcMessage<R>>) {
        let (feed, incoming) = mpsc::channel(QUEUED_MESSAGES);
        (Self { incoming, outgoing }, feed)
    }
}

impl<R: ServiceRole> Transport<R> for RmcpTransport<R> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<R>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (outgoing, text) = (self.outgoing.clone(), serde_json::to_vec(&message));
        async move { outgoing.send(text?.into()).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<R>> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.incoming.close();
        Ok(())
    }
}
