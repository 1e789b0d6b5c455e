//! From a request to the endpoint that answers it, by way of the guards.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body;
use mcpweave_registry_core::{Directory, Error, Provider};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::{
    endpoint::Endpoint,
    guard::{self, Refusal},
    response::{self, Response},
    sessions::Sessions,
};
use crate::{FrontOptions, front::Common, wire::headers};

const DISCARD_BODY_FOR: Duration = Duration::from_secs(5);

fn metrics() -> String {
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    format!(
        "# HELP mcpweave_tasks Tasks that are alive.\n# TYPE mcpweave_tasks gauge\nmcpweave_tasks {tasks}\n"
    )
}

pub(super) struct Site {
    pub(super) options: FrontOptions,
    pub(super) sessions: Arc<Sessions>,
    pub(super) common: Arc<Common>,
    /// Work that goes on after its response.
    pub(super) leftovers: TaskTracker,
    loopback_only: bool,
    main: Arc<dyn Provider>,
    directory: Option<Arc<dyn Directory>>,
}

impl Site {
    pub(super) fn new(
        main: Arc<dyn Provider>,
        directory: Option<Arc<dyn Directory>>,
        options: FrontOptions,
        loopback_only: bool,
    ) -> Self {
        Self {
            sessions: Arc::new(Sessions::new(&options)),
            common: Common::new(&options),
            options,
            leftovers: TaskTracker::new(),
            loopback_only,
            main,
            directory,
        }
    }

    pub(super) async fn handle<B>(&self, request: Request<B>) -> Response
    where
        B: Body<Data = Bytes> + Unpin + Send + 'static,
    {
        let (head, mut body) = request.into_parts();
        let (status, reason) = match self.admit(head, &mut body).await {
            Ok(response) => return response,
            Err(refusal) => refusal,
        };
        // A client that is still sending would get a reset, not our answer, if we stopped reading.
        if !body.is_end_stream() {
            let discard = async move { while body.frame().await.is_some_and(|it| it.is_ok()) {} };
            self.leftovers.spawn(timeout(DISCARD_BODY_FOR, discard));
        }
        response::refusal(status, &reason)
    }

    async fn find(&self, path: &str) -> Result<Arc<dyn Provider>, Refusal> {
        let nothing = || (StatusCode::NOT_FOUND, "nothing is here; MCP is at /mcp".to_owned());
        // A name may have slashes of its own.
        let parts = path.strip_prefix('/').and_then(|it| it.strip_suffix("/mcp")?.split_once('/'));
        let (directory, (kind, name)) = self.directory.as_ref().zip(parts).ok_or_else(nothing)?;
        let name = percent_decode_str(name).decode_utf8().map_err(|_| nothing())?;
        match directory.find(kind, &name).await {
            Ok(found) => found.ok_or_else(nothing),
            Err(error @ Error::Storage(_)) => {
                tracing::error!("{error}");
                Err((StatusCode::INTERNAL_SERVER_ERROR, "the registry cannot be read".into()))
            }
            Err(error) => Err((StatusCode::NOT_FOUND, error.to_string())),
        }
    }

    async fn admit(
        &self,
        head: http::request::Parts,
        body: &mut (impl Body<Data = Bytes> + Unpin),
    ) -> Result<Response, Refusal> {
        guard::check_source(&head.headers, &self.options, self.loopback_only)?;
        let path = head.uri.path().trim_end_matches('/');
        let provider = match path {
            "/mcp" => self.main.clone(),
            "/healthz" => return Ok(response::json(StatusCode::OK, r#"{"status":"ok"}"#.into())),
            "/metrics" => return Ok(response::metrics(metrics())),
            _ => self.find(path).await?,
        };
        let visit = headers::single(&head.headers, &headers::SESSION_ID)
            .and_then(|id| self.sessions.visit(id, path));
        let body = guard::read_body(body, &self.options).await?;
        Endpoint { site: self, provider, visit }.answer(head, body).await
    }
}
