use std::{fs, ops::Deref, time::Duration};

use mcpweave_fixture::{Client, Era, Fixture, eventually};
use mcpweave_registry_core::{Limits, Registry};
use mcpweave_transport::{FrontOptions, HttpFront, LocalConnector, RemoteConnector, serve_streams};
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// The size of a pipe's buffer on Linux.
const PIPE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Front {
    Stdio,
    Http,
}

/// A config file, and how it is to be served.
pub(crate) struct Setup {
    config: NamedTempFile,
    limits: Limits,
    options: FrontOptions,
    capabilities: &'static str,
}

impl Setup {
    pub(crate) fn new(services: &[(&str, &Fixture)]) -> Self {
        let entry = |(name, fixture): &(&str, &Fixture)| (name.to_string(), fixture.entry());
        Self::with_entries(services.iter().map(entry).collect::<Map<_, _>>().into())
    }

    pub(crate) fn with_entries(entries: Value) -> Self {
        let (config, limits, options) =
            (NamedTempFile::new().unwrap(), Limits::default(), FrontOptions::default());
        let setup = Self { config, limits, options, capabilities: "{}" };
        setup.rewrite(entries);
        // Longer than any test waits, so that the first list is whole however slow the machine.
        setup.start_wait(Duration::from_secs(100))
    }

    pub(crate) fn start_wait(mut self, wait: Duration) -> Self {
        self.limits.start_wait = wait;
        self
    }

    pub(crate) fn options(mut self, change: impl FnOnce(&mut FrontOptions)) -> Self {
        change(&mut self.options);
        self
    }

    /// Sets the raw capabilities that the client offers.
    pub(crate) fn offering(self, capabilities: &'static str) -> Self {
        Self { capabilities, ..self }
    }

    /// Replaces the config's entries.
    pub(crate) fn rewrite(&self, entries: Value) {
        fs::write(&self.config, json!({"mcpServers": entries}).to_string()).unwrap();
    }

    pub(crate) async fn serve(self, front: Front, era: Era) -> Gateway {
        let gateway = self.serve_without_handshake(front, era).await;
        Gateway { client: gateway.client.handshake(gateway.setup.capabilities).await, ..gateway }
    }

    pub(crate) async fn serve_without_handshake(self, front: Front, era: Era) -> Gateway {
        super::log::start_anew();
        let builder = Registry::builder().limits(self.limits.clone());
        let builder =
            builder.connector(LocalConnector::default()).connector(RemoteConnector::default());
        let registry = builder.open_config(&self.config).await.unwrap();
        let provider = registry.for_store().serve().await.unwrap();
        let (options, stop) = (self.options.clone(), CancellationToken::new());
        let stopped = stop.clone().cancelled_owned();
        let (client, url, serving) = match front {
            Front::Stdio => {
                let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
                let (input, output) = tokio::io::split(ours);
                let serving = async move {
                    serve_streams(provider, input, output, &options, stopped).await.unwrap();
                };
                (Client::stream_without_handshake(theirs, era), None, tokio::spawn(serving))
            }
            Front::Http => {
                let listener = HttpFront::bind("0", options).await.unwrap();
                let url = format!("http://{}/mcp", listener.address());
                let client = Client::http_without_handshake(&url, era);
                (client, Some(url), tokio::spawn(listener.serve(provider, stopped)))
            }
        };
        let _serving = AbortOnDropHandle::new(serving);
        Gateway { client, front, era, url, setup: self, stop, _serving, _registry: registry }
    }
}

/// A running gateway, used through its first client.
pub(crate) struct Gateway {
    client: Client,
    pub(crate) front: Front,
    pub(crate) era: Era,
    url: Option<String>,
    pub(crate) setup: Setup,
    stop: CancellationToken,
    _serving: AbortOnDropHandle<()>,
    _registry: Registry,
}

impl Gateway {
    pub(crate) fn url(&self) -> &str {
        self.url.as_ref().expect("a stdio front has no URL")
    }

    /// Asks the front to stop, as a signal would.
    pub(crate) fn stop(&self) {
        self.stop.cancel();
    }

    pub(crate) async fn another_client(&self, era: Era) -> Client {
        Client::http_without_handshake(self.url(), era).handshake(self.setup.capabilities).await
    }

    /// Fails if anything but a whole JSON-RPC message has reached the client.
    pub(crate) fn assert_only_protocol_messages(&self) {
        let received = self.received();
        assert!(received.iter().all(|it| it.at("/jsonrpc") == Some(r#""2.0""#)), "{received:#?}");
    }

    pub(crate) async fn wait_until_listed(&self, tool: &str) {
        eventually(async || match self.tool_names().await {
            names if names.iter().any(|name| name == tool) => Ok(()),
            names => Err(format!("`{tool}` is not among {names:?}")),
        })
        .await;
    }
}

impl Deref for Gateway {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
