//! Drives a subject with the fixture's messages, and checks every reply.
//!
//! Each call in flight has a connection of its own, and nothing is parsed that need not be, so that
//! the driver costs little beside what it measures.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper::{HeaderMap, Uri};
use mcpweave_fixture::{Era, wire};
use serde::Deserialize;

use crate::link::Lane;
use crate::running::{Front, Running};
use crate::upstream::{SERVICE, Tool};

/// When calling ends.
#[derive(Clone, Copy)]
pub(crate) enum Until {
    Calls(u64),
    Time(Instant),
}

impl Until {
    pub(crate) fn after(time: Duration) -> Until {
        Until::Time(Instant::now() + time)
    }
}

/// One session, with a lane for each call in flight.
pub(crate) struct Client {
    pub(crate) prefix: String,
    era: Era,
    headers: HeaderMap,
    lanes: Vec<Lane>,
    last_id: Cell<u64>,
}

#[derive(Deserialize)]
struct Listed {
    result: Tools,
}

#[derive(Deserialize)]
struct Tools {
    tools: Vec<serde::de::IgnoredAny>,
}

fn host_of(url: &Uri) -> Result<HeaderValue> {
    Ok(url.authority().context("the URL has no host")?.as_str().parse()?)
}

impl Client {
    pub(crate) async fn connect(
        subject: &mut Running,
        era: Era,
        in_flight: usize,
    ) -> Result<Client> {
        let mut headers = HeaderMap::new();
        let lanes = if subject.front == Front::Stdio {
            Lane::stdio(&mut subject.child, in_flight)?
        } else {
            let url: Uri = subject.url.parse()?;
            headers.insert(HOST, host_of(&url)?);
            match subject.front {
                Front::Sse => Lane::sse(&url, in_flight).await?,
                _ => Lane::http(&url, in_flight).await?,
            }
        };
        Client::begin(subject.prefix.clone(), era, headers, lanes).await
    }

    /// Connects to the gateway at `url`, with `token` in every request.
    pub(crate) async fn connect_as(
        url: &str,
        token: Option<&str>,
        era: Era,
        in_flight: usize,
    ) -> Result<Client> {
        let url: Uri = url.parse()?;
        let mut headers = HeaderMap::from_iter([(HOST, host_of(&url)?)]);
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
        }
        Client::begin(format!("{SERVICE}_"), era, headers, Lane::http(&url, in_flight).await?).await
    }

    /// Goes on in the same session at another replica.
    pub(crate) async fn move_to(&mut self, url: &str) -> Result<()> {
        self.lanes = Lane::http(&url.parse()?, self.lanes.len()).await?;
        Ok(())
    }

    async fn begin(
        prefix: String,
        era: Era,
        mut headers: HeaderMap,
        mut lanes: Vec<Lane>,
    ) -> Result<Client> {
        headers.extend(wire::headers(era, None, "{}"));
        headers.insert("mcp-protocol-version", HeaderValue::from_static(era.version()));
        if era == Era::Legacy {
            let (reply_headers, _) =
                lanes[0].send(&headers, Some(0), wire::initialize("{}", "0")).await?;
            if let Some(session) = reply_headers.get(wire::SESSION) {
                headers.insert(wire::SESSION, session.clone());
            }
            lanes[0].send(&headers, None, wire::INITIALIZED.into()).await?;
        }
        Ok(Client { prefix, era, headers, lanes, last_id: Cell::new(0) })
    }

    /// How many tools a legacy client is given, and how long they took to arrive.
    pub(crate) async fn list(&mut self) -> Result<(usize, Duration)> {
        self.last_id.update(|id| id + 1);
        let (id, started) = (self.last_id.get(), Instant::now());
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/list","params":{{}}}}"#);
        let (_, reply) = self.lanes[0].send(&self.headers, Some(id), request).await?;
        let took = started.elapsed();
        let Listed { result } =
            serde_json::from_str(&reply).with_context(|| format!("{reply:.300}"))?;
        Ok((result.tools.len(), took))
    }

    /// Waits for a subject that serves before its upstreams do.
    pub(crate) async fn wait_for_tools(&mut self, count: usize) -> Result<()> {
        while self.list().await?.0 < count {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    /// Keeps every lane busy, and returns the time of each call.
    pub(crate) async fn call(&mut self, tool: Tool, until: Until) -> Result<Vec<Duration>> {
        let Client { prefix, era, lanes, last_id, headers } = self;
        let (name, mut headers, mut meta) =
            (tool.served_name(prefix), headers.clone(), String::new());
        if *era == Era::Modern {
            headers.insert("mcp-method", HeaderValue::from_static("tools/call"));
            headers.insert("mcp-name", name.parse()?);
            meta = format!(r#","_meta":{{{}}}"#, wire::modern_meta("{}"));
        }
        let first_id = last_id.get();
        let goes_on = || match until {
            Until::Calls(count) => last_id.get() < first_id + count,
            Until::Time(end) => Instant::now() < end,
        };
        let work = async |lane: &mut Lane| {
            let mut latencies = Vec::new();
            while goes_on() {
                last_id.update(|id| id + 1);
                let (id, arguments) = (last_id.get(), tool.arguments(last_id.get()));
                let request = format!(
                    r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}{meta}}}}}"#
                );
                let started = Instant::now();
                let (_, reply) = lane.send(&headers, Some(id), request).await?;
                latencies.push(started.elapsed());
                tool.check(id, &reply)?;
            }
            anyhow::Ok(latencies)
        };
        Ok(try_join_all(lanes.iter_mut().map(work)).await?.concat())
    }
}
