use mcpweave_fixture::{
    ASKABLE, Client, ELICIT, Era, Message, Postgres, Process, Script, Step, ask, eventually, open,
};

use crate::support::Home;

pub(super) const WITH_TASKS: &str =
    r#"{"elicitation":{},"tasks":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}"#;
pub(super) const PING: &str = r#"{"jsonrpc":"2.0","id":"ping","method":"ping"}"#;

pub(super) const KEY: &str = "0123456789abcdef0123456789abcdef";

pub(super) fn home_at(url: &str) -> Home {
    let mut home = Home::new();
    home.variables = vec![("MCPWEAVE_DB", url.into()), ("MCPWEAVE_KEY", KEY.into())];
    home
}

pub(super) fn on_postgres() -> (Home, Postgres) {
    let server = Postgres::start();
    (home_at(&server.database()), server)
}

pub(super) fn script() -> Script {
    Script::new()
        .extras()
        .resource("note://1", "text")
        .tool("echo", [Step::Echo])
        .tool("count", [Step::Count])
        .tool("asks", [ask(ELICIT)])
        .tool("hang", [Step::Hang])
        .tool("streams", [Step::Progress(1), Step::Hang])
        .tool("logs", [Step::Log("debug".into(), "detail".into()), Step::Echo])
        .tool("touch", [Step::Touch("note://1".into()), Step::Echo])
        .tool("hold", [Step::Hold("go".into()), Step::Echo])
        .tool("release", [Step::Release("go".into()), Step::Echo])
        .tool("task", [Step::Task, ask(ELICIT)])
        .tool("big", [Step::BigText(3_000_000)])
}

pub(super) struct Replica {
    pub(super) process: Process,
    pub(super) origin: String,
    pub(super) url: String,
}

impl Replica {
    /// Starts a gateway that expects no others, unless its database is PostgreSQL.
    pub(super) async fn alone(home: &Home, flags: &[&str]) -> Replica {
        let (process, origin) = home.serve_http(flags).await;
        let replica = Replica { process, url: format!("{origin}/mcp"), origin };
        replica.until_readiness("ready").await;
        replica
    }

    pub(super) async fn start(home: &Home, flags: &[&str]) -> Replica {
        Replica::alone(home, &[&["--advertise", "127.0.0.1"], flags].concat()).await
    }

    pub(super) async fn until_readiness(&self, wanted: &str) {
        eventually(async || {
            let reply = open("GET", &format!("{}/readyz", self.origin), &[], "").await;
            let (status, text) = (reply.status(), reply.text().await);
            assert_eq!(status, if text.contains(r#""ready""#) { 200 } else { 503 }, "{text}");
            if text.contains(wanted) { Ok(()) } else { Err(text) }
        })
        .await;
    }

    /// Waits until it has a link to this many others.
    pub(super) async fn until_linked(&self, others: usize, token: &str) {
        let (url, bearer) = (format!("{}/metrics", self.origin), format!("Bearer {token}"));
        eventually(async || {
            let metrics = open("GET", &url, &[("authorization", &bearer)], "").await.text().await;
            if metrics.contains(&format!("\nmcpweave_other_replicas {others}\n")) {
                Ok(())
            } else {
                Err(metrics)
            }
        })
        .await;
    }

    pub(super) async fn client(&self, era: Era, token: &str) -> Client {
        Client::http_as(&self.url, era, token).handshake(ASKABLE).await
    }

    pub(super) async fn stop(&self, signal: &str) {
        self.process.signal(signal);
        self.process.wait_exit().await;
    }
}

/// Starts three replicas that know each other.
pub(super) async fn three(home: &Home, token: &str, flags: &[&str]) -> [Replica; 3] {
    let start = || Replica::start(home, flags);
    let replicas: [Replica; 3] = tokio::join!(start(), start(), start()).into();
    for replica in &replicas {
        replica.until_linked(2, token).await;
    }
    replicas
}

/// Returns the client's answer to a legacy `question`.
pub(super) fn answer_to(question: &Message) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{"action":"accept"}}}}"#, question.id().unwrap())
}

#[track_caller]
pub(super) fn assert_failed(reply: &Message, words: &str) {
    assert!(reply.is_tool_error() && reply.text().contains(words), "not {words}: {reply:?}");
}
