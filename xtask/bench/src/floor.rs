//! What the bare relays share: their view of a message, their listener and their threads.

use anyhow::Result;
use axum::Router;
use axum::serve::ListenerExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::net::TcpListener;
use tokio::runtime::Builder;

// The gateway's, so that no ratio comes from the allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A request or a notification.
#[derive(Deserialize, Serialize)]
pub struct Request<'a, Id> {
    /// Always `2.0`.
    pub jsonrpc: &'a str,
    /// `None` in a notification.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    /// What is asked for.
    pub method: &'a str,
    /// What of them the benchmark's server reads.
    #[serde(borrow)]
    pub params: Params<'a>,
}

/// A request's parameters.
#[derive(Deserialize, Serialize)]
pub struct Params<'a> {
    /// The tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    /// Its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<&'a RawValue>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a RawValue>,
}

impl<'a> Request<'a, &'a RawValue> {
    /// The message in `text`, with `prefix` taken off its tool's name.
    pub fn read(text: &'a [u8], prefix: &str) -> Result<Self> {
        let mut request: Self = serde_json::from_slice(text)?;
        request.params.name =
            request.params.name.map(|name| name.strip_prefix(prefix).unwrap_or(name));
        Ok(request)
    }
}

/// Runs `relay` on tokio's default runtime, unless `one_thread` or the variable `ONE_THREAD` says otherwise.
pub fn run(one_thread: bool, relay: impl Future<Output = Result<()>>) -> Result<()> {
    let one_thread = one_thread || std::env::var_os("ONE_THREAD").is_some();
    let mut builder =
        if one_thread { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.enable_all().build()?.block_on(relay)
}

/// Serves on a free loopback port, which it prints.
pub async fn listen(router: Router) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), router).await?)
}
