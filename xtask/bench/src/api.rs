//! The API behind the forges and their floor. It answers with the arguments that it got.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::http::{StatusCode, Uri, header::CONTENT_TYPE};
use axum::routing::post;
use axum::serve::ListenerExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::upstream::{SERVICE, Tool};

pub(crate) const QUERY: &str = "query ($message: String!) { message(text: $message) }";

pub(crate) struct Api {
    pub(crate) origin: String,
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
        let origin = format!("http://{}", listener.local_addr()?);
        let url = format!("{origin}/graphql");
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        let mut serving = JoinSet::new();
        let rest = async |uri: Uri| {
            let name = uri.path().rsplit('/').next().unwrap_or_default();
            ([(CONTENT_TYPE, "application/json")], template_named(name))
        };
        serving.spawn(
            axum::serve(listener, Router::new().fallback(post(answer).get(rest))).into_future(),
        );

        let folder = parent.join("forge");
        fs::create_dir(&folder)?;
        fs::write(folder.join("forge.yaml"), format!("url: {url}"))?;
        fs::write(folder.join(format!("{SERVICE}_{}.graphql", Tool::Graphql.name())), QUERY)?;
        Ok(Api { origin, url, folder, _serving: serving })
    }
}

async fn answer(body: Bytes) -> Result<String, StatusCode> {
    let Request { variables } = serde_json::from_slice(&body).or(Err(StatusCode::BAD_REQUEST))?;
    Ok(reply_to(variables.get()))
}

pub(crate) fn reply_to(variables: &str) -> String {
    format!(r#"{{"data":{variables}}}"#)
}

/// The reply to GitHub's `GET /gitignore/templates/{name}`.
pub(crate) fn template_named(name: &str) -> String {
    format!(r#"{{"name":"{name}","source":"*.log"}}"#)
}
