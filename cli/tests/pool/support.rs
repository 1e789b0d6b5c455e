use std::{ops::Deref, process::Command};

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, eventually};
use serde_json::{Value, json};

use crate::support::{Home, with};

/// A home whose pool is stopped when the test ends.
pub(super) struct PoolHome(Home);

impl Deref for PoolHome {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.0
    }
}

impl Drop for PoolHome {
    fn drop(&mut self) {
        let _ = self.command(&["pool", "stop"]).output();
    }
}

impl PoolHome {
    pub(super) fn new() -> Self {
        Self(Home::new())
    }

    /// A home in which `server` is the shared service `s`.
    pub(super) async fn sharing(server: &Fixture) -> Self {
        let home = Self::new();
        home.add("s", with(server, json!({"isolation": "shared"}))).await;
        home
    }

    pub(super) async fn pool(&self) -> Value {
        self.json(&["pool", "status"]).await
    }

    pub(super) async fn pool_pid(&self) -> u32 {
        self.pool().await["pid"].as_u64().unwrap().try_into().unwrap()
    }

    pub(super) async fn until_no_pool(&self) {
        eventually(async || match self.pool().await {
            status if status["pid"].is_null() => Ok(()),
            status => Err(status.to_string()),
        })
        .await;
    }

    /// The command that `install --replace` writes for the service `s`.
    pub(super) fn stand_in(&self) -> Command {
        self.command(&["serve", "--service", "s", "--scope", "global", "--client", "cursor"])
    }

    pub(super) async fn session(&self) -> Client {
        Client::stdio(self.stand_in(), Era::Legacy).await
    }
}

pub(super) fn script() -> Script {
    Script::new()
        .tool("count", [Step::Count])
        .tool("report", [Step::Report])
        .tool("hang", [Step::Hang])
}

pub(super) async fn count(session: &Client) -> String {
    session.call("count", "{}").await.text()
}

pub(super) async fn report(session: &Client) -> Value {
    session.call("report", "{}").await.value("/result/structuredContent")
}

pub(super) async fn end(session: Client) {
    session.close_input().await;
    session.process().wait_exit().await;
}
