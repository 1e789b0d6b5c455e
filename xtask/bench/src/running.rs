//! A subject's process, from its start until it listens.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, BufReader, copy, sink};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::time::sleep;

use crate::upstream::SERVICE;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Front {
    Http,
    /// The HTTP+SSE transport of 2024-11-05.
    Sse,
    Stdio,
}

pub(crate) struct Launch {
    pub(crate) command: Command,
    pub(crate) front: Front,
    /// What it puts before the upstream's names.
    pub(crate) prefix: String,
    /// Where it listens, unless it prints `listening on URL`.
    pub(crate) port: Option<u16>,
}

/// Dropping it kills the process.
pub(crate) struct Running {
    pub(crate) pid: u32,
    pub(crate) front: Front,
    pub(crate) prefix: String,
    pub(crate) url: String,
    pub(crate) child: Child,
}

impl Launch {
    pub(crate) fn new(command: Command, front: Front) -> Launch {
        Launch { command, front, prefix: format!("{SERVICE}_"), port: None }
    }

    pub(crate) async fn start(self) -> Result<Running> {
        let Launch { command, front, prefix, port } = self;
        let stream = || if front == Front::Stdio { Stdio::piped() } else { Stdio::null() };
        let mut command = tokio::process::Command::from(command);
        command.stdin(stream()).stdout(stream()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn()?;
        let mut errors = BufReader::new(child.stderr.take().context("no pipe")?);
        let (mut url, mut said) = (String::new(), String::new());
        if let Some(port) = port {
            while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
                ensure!(child.try_wait()?.is_none(), "it ended before it listened");
                sleep(Duration::from_millis(5)).await;
            }
            url = format!("http://127.0.0.1:{port}/mcp");
        }
        while url.is_empty() && front != Front::Stdio {
            if errors.read_line(&mut said).await? == 0 {
                bail!("it ended before it listened: {said}");
            }
            url.extend(
                said.split_once("listening on ")
                    .and_then(|(_, rest)| rest.split_whitespace().next()),
            );
        }
        tokio::spawn(async move { copy(&mut errors, &mut sink()).await });
        Ok(Running { pid: child.id().context("it has ended")?, front, prefix, url, child })
    }
}
