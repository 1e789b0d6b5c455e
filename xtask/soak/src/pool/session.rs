//! One stdio session, which checks that all it receives is its own.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use mcpweave_fixture::wire;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::{Run, SERVICES};

/// A call may have to wait for the pool and then for its server to start.
const ANSWER_DEADLINE: Duration = Duration::from_secs(20);

pub(super) struct Session<'a> {
    run: &'a Run,
    number: usize,
    gateway: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl<'a> Session<'a> {
    /// Returns `None` if the gateway is killed first.
    pub(super) async fn open(run: &'a Run, number: usize) -> Result<Option<Self>> {
        let mut command = run.command();
        command.args(["serve", "--threads", if number.is_multiple_of(2) { "2" } else { "1" }]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut gateway =
            command.stderr(File::create(run.file(&format!("gateway-{number}"), "log"))?).spawn()?;
        let (input, output) =
            gateway.stdin.take().zip(gateway.stdout.take()).context("no pipes")?;
        let mut session =
            Self { run, number, gateway, input, output: BufReader::new(output).lines() };
        session.send(&wire::initialize("{}", "0")).await;
        if session.receive().await?.is_none() {
            return Ok(None);
        }
        session.send(wire::INITIALIZED).await;
        Ok(Some(session))
    }

    /// Makes several calls at once. Returns whether all succeeded, or `None` if the gateway was killed.
    pub(super) async fn call_every_service(&mut self, rng: &mut Rng) -> Result<Option<bool>> {
        let (mut open, mut all_succeeded) = (HashMap::new(), true);
        for (service, _) in SERVICES.repeat(rng.usize(1..4)) {
            self.run.calls.update(|count| count + 1);
            // The nonce is also the request's id and its progress token.
            let nonce = format!("{}-{}", self.number, self.run.calls.get());
            let tool = if rng.u8(..4) == 0 { "report" } else { "echo" };
            let params = json!({
                "name": format!("{service}_{tool}"),
                "arguments": {"nonce": nonce},
                "_meta": {"progressToken": nonce},
            });
            let call =
                json!({"jsonrpc": "2.0", "id": nonce, "method": "tools/call", "params": params});
            self.send(&call.to_string()).await;
            open.insert(nonce, service);
        }
        while !open.is_empty() {
            let Some(message) = self.receive().await? else { return Ok(None) };
            let about = message["id"].as_str().or(message["params"]["progressToken"].as_str());
            let Some(nonce) = about else { continue };
            let service = *open
                .get(nonce)
                .with_context(|| format!("session {} got {message}", self.number))?;
            if message.get("method").is_none() {
                open.remove(nonce);
                all_succeeded &= self.judge(service, nonce, &message["result"])?;
            }
        }
        Ok(Some(all_succeeded))
    }

    /// Returns whether the call succeeded, and fails if it got another call's result.
    fn judge(&self, service: &'static str, nonce: &str, result: &Value) -> Result<bool> {
        if result.is_null() || result["isError"] == true {
            return Ok(false);
        }
        if let Some(pid) = result["structuredContent"]["pid"].as_u64() {
            let mut users = self.run.users.borrow_mut();
            let users = users.entry((service, pid)).or_default();
            users.extend((!users.contains(&self.number)).then_some(self.number));
        } else {
            let expected = format!("{service} {nonce}");
            ensure!(result["content"][0]["text"] == expected, "call {nonce} got {result}");
        }
        self.run.successes.borrow_mut().push(nonce.to_owned());
        Ok(true)
    }

    pub(super) async fn close(self) -> Result<()> {
        let Self { mut gateway, input, .. } = self;
        drop(input);
        let status =
            timeout(ANSWER_DEADLINE, gateway.wait()).await.context("a gateway stays")??;
        ensure!(status.success(), "a gateway ended with {status}");
        Ok(())
    }

    /// If the gateway is gone, the next read says so.
    async fn send(&mut self, text: &str) {
        let _ = self.input.write_all(format!("{text}\n").as_bytes()).await;
    }

    /// Returns `None` if the gateway was killed, and fails if it ended in any other way.
    async fn receive(&mut self) -> Result<Option<Value>> {
        let line = timeout(ANSWER_DEADLINE, self.output.next_line()).await;
        let line = line.with_context(|| format!("session {} got no answer", self.number))??;
        if let Some(message) = line.and_then(|line| serde_json::from_str(&line).ok()) {
            return Ok(Some(message));
        }
        let status = timeout(ANSWER_DEADLINE, self.gateway.wait()).await.context("not JSON")??;
        ensure!(status.signal() == Some(Signal::SIGKILL as i32), "a gateway ended with {status}");
        Ok(None)
    }
}
