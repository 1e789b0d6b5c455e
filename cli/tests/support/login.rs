use std::process::{Command, Stdio};

use mcpweave_fixture::{AuthServer, DEADLINE, open};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::time::timeout;

use super::Outcome;

/// A `login` that waits for its user.
pub(crate) struct Login {
    pub(crate) url: String,
    child: Child,
    stderr: BufReader<ChildStderr>,
    said: String,
}

impl Login {
    pub(crate) async fn start(command: Command) -> Login {
        let mut command = tokio::process::Command::from(command);
        command.arg("--no-browser").kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        loop {
            let read = timeout(DEADLINE, stderr.read_line(&mut said)).await.unwrap().unwrap();
            assert!(read > 0, "no URL: {said}");
            if let Some(url) = said.lines().find(|line| line.starts_with("http")) {
                return Login { url: url.to_owned(), child, stderr, said };
            }
        }
    }

    /// Goes through it as a browser on this machine does.
    pub(crate) async fn approve(self, server: &AuthServer) -> Outcome {
        let back = server.approve(&self.url).await;
        assert_eq!(open("GET", &back, &[], "").await.status(), 200);
        self.end().await
    }

    pub(crate) async fn paste(mut self, line: &str) -> Outcome {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\r\n").as_bytes())
            .await
            .unwrap();
        self.end().await
    }

    pub(crate) async fn end(mut self) -> Outcome {
        // Its input stays open, as a terminal does.
        let _stdin = self.child.stdin.take();
        let output = timeout(DEADLINE, self.child.wait_with_output()).await.unwrap().unwrap();
        self.stderr.read_to_string(&mut self.said).await.unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        Outcome { code: output.status.code(), stdout, stderr: self.said }
    }
}
