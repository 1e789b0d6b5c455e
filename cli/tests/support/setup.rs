use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use mcpweave_fixture::{Client, Era, Fixture, Message, Process, eventually};
use serde_json::{Map, Value, json};

use super::{Home, Outcome, finish};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Front {
    Stdio,
    Http,
}

/// A config file in a folder of its own, and the flags to serve it with.
pub(crate) struct Setup {
    home: Home,
    start_wait: &'static str,
    flags: Vec<&'static str>,
    capabilities: &'static str,
}

impl Setup {
    pub(crate) fn new(services: &[(&str, &Fixture)]) -> Setup {
        let entry = |(name, fixture): &(&str, &Fixture)| (name.to_string(), fixture.entry());
        Setup::with_entries(services.iter().map(entry).collect::<Map<_, _>>().into())
    }

    /// The one service `svc`, with these further settings.
    pub(crate) fn with_settings(fixture: &Fixture, settings: Value) -> Setup {
        let mut entry = fixture.entry();
        entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        Setup::with_entries(json!({"svc": entry}))
    }

    pub(crate) fn with_entries(entries: Value) -> Setup {
        Setup::with_text(&json!({"mcpServers": entries}).to_string())
    }

    pub(crate) fn with_text(config: &str) -> Setup {
        let home = Home::new();
        home.write("servers.json", config);
        // Longer than any test waits, so that the first list is whole however slow the machine.
        Setup { home, start_wait: "100", flags: Vec::new(), capabilities: "{}" }
    }

    pub(crate) fn start_wait(self, seconds: &'static str) -> Setup {
        Setup { start_wait: seconds, ..self }
    }

    pub(crate) fn flags(self, flags: &[&'static str]) -> Setup {
        Setup { flags: flags.into(), ..self }
    }

    /// Sets the raw capabilities that the client offers.
    pub(crate) fn offering(self, capabilities: &'static str) -> Setup {
        Setup { capabilities, ..self }
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.home.path("servers.json")
    }

    /// Replaces the config's entries.
    pub(crate) fn rewrite(&self, entries: Value) {
        self.home.write("servers.json", json!({"mcpServers": entries}).to_string());
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.home.command(arguments);
        command.arg("--config").arg(self.config());
        command
    }

    /// Runs a command to its end.
    pub(crate) async fn run(&self, arguments: &[&str]) -> Outcome {
        finish(self.command(arguments)).await
    }

    /// Starts `serve`, and connects a client.
    pub(crate) async fn serve(self, front: Front, era: Era) -> Gateway {
        let mut command = self.command(&["serve", "--start-wait", self.start_wait]);
        command.args(&self.flags);
        let (client, listener) = match front {
            Front::Stdio => (Client::stdio_without_handshake(command, era), None),
            Front::Http => {
                command.args(["--http", "127.0.0.1:0"]);
                let process = Process::spawn(command);
                let url = process.wait_url().await;
                (Client::http_without_handshake(&url, era), Some((process, url)))
            }
        };
        let client = client.handshake(self.capabilities).await;
        Gateway { client, listener, setup: self }
    }
}

/// A running `serve`, used through its first client.
pub(crate) struct Gateway {
    client: Client,
    listener: Option<(Process, String)>,
    pub(crate) setup: Setup,
}

impl Gateway {
    pub(crate) fn process(&self) -> &Process {
        self.listener.as_ref().map_or_else(|| self.client.process(), |(process, _)| process)
    }

    pub(crate) fn url(&self) -> &str {
        &self.listener.as_ref().expect("a stdio front has no URL").1
    }

    pub(crate) async fn another_client(&self, era: Era) -> Client {
        Client::http_without_handshake(self.url(), era).handshake(self.setup.capabilities).await
    }

    pub(crate) async fn wait_until_listed(&self, tool: &str) {
        eventually(async || match self.tool_names().await {
            names if names.iter().any(|name| name == tool) => Ok(()),
            names => Err(format!("`{tool}` is not among {names:?}")),
        })
        .await;
    }

    /// Fails if anything but a whole JSON-RPC message has reached the client.
    pub(crate) fn assert_only_protocol_messages(&self) {
        let is_protocol = |message: &Message| message.at("/jsonrpc") == Some(r#""2.0""#);
        let received = self.received();
        assert!(received.iter().all(is_protocol), "{received:#?}");
    }
}

impl Deref for Gateway {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
