//! The GraphQL endpoint behind the forge and its floor. It answers with the variables that it got.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::routing::post;
use axum::serve::ListenerExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::upstream::{SERVICE, Tool};

pub(crate) const QUERY: &str = "query ($message: String!) { message(text: $message) }";

pub(crate) struct Api {
    pub(crate) url: String,
    /// A forge folder with the one tool.
    pub(crate) folder: PathBuf,
    _serving: JoinSet<std::io::Result<()>>,
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    variables: &'a RawValue,
}

impl Api {
    pub(crate) async fn start(parent: &Path) -> Result<Api> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/graphql", listener.local_addr()?);
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        let mut serving = JoinSet::new();
        serving.spawn(axum::serve(listener, Router::new().fallback(post(answer))).into_future());

        let folder = parent.join("forge");
        fs::create_dir(&folder)?;
        fs::write(folder.join("forge.yaml"), format!("url: {url}"))?;
        fs::write(folder.join(format!("{SERVICE}_{}.graphql", Tool::Graphql.name())), QUERY)?;
        Ok(Api { url, folder, _serving: serving })
    }
}

async fn answer(body: Bytes) -> Result<String, StatusCode> {
    let Request { variables } = serde_json::from_slice(&body).or(Err(StatusCode::BAD_REQUEST))?;
    Ok(reply_to(variables.get()))
}

pub(crate) fn reply_to(variables: &str) -> String {
    format!(r#"{{"data":{variables}}}"#)
}
