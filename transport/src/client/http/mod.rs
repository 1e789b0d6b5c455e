//! Connects to remote servers over HTTP.

mod bearer;
mod both_eras;
mod errors;
mod events;
mod handshake;
mod inference;
mod rmcp_client;
mod sse;
mod streamable;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use http::HeaderMap;
use mcpweave_http_client::HttpClient;
use mcpweave_registry_core::{
    ConnectContext, Connection, Connector, Failure, TokenSource,
    config::{Diagnostic, Endpoint, Entry, Remote, RemoteTransport},
};
use reqwest::Url;
use rmcp::model::ClientCapabilities;

use self::bearer::Bearer;
use super::{
    MAX_MESSAGE_BYTES,
    opening::HandshakeMode,
    remote::{header_map, http_settings},
    session,
};
use crate::Logins;

/// Reaches MCP servers over streamable HTTP or HTTP+SSE.
///
/// Unless the entry declares its transport, a URL with the path segment `sse` is tried as HTTP+SSE
/// and any other as streamable HTTP. If the server refuses that guess, the other is tried.
#[derive(Clone)]
pub struct RemoteConnector {
    max_message_bytes: usize,
    logins: Option<Logins>,
    token_commands: Option<Arc<TokenSourceFactory>>,
}

type TokenSourceFactory = dyn Fn(&Entry) -> Option<Arc<dyn TokenSource>> + Send + Sync;

impl fmt::Debug for RemoteConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteConnector").finish_non_exhaustive()
    }
}

impl Default for RemoteConnector {
    fn default() -> Self {
        Self { max_message_bytes: MAX_MESSAGE_BYTES, logins: None, token_commands: None }
    }
}

impl RemoteConnector {
    /// Sets the size of the largest message that is accepted from a server: 64 MiB by default.
    #[must_use]
    pub fn max_message_bytes(self, max_message_bytes: usize) -> Self {
        Self { max_message_bytes, ..self }
    }

    /// Uses these logins to authenticate, and stores client-credentials tokens in them.
    #[must_use]
    pub fn logins(self, logins: Logins) -> Self {
        Self { logins: Some(logins), ..self }
    }

    /// Uses `source_of` to get the tokens for an entry that has a `token_command`.
    #[must_use]
    pub fn token_commands(
        self,
        source_of: impl Fn(&Entry) -> Option<Arc<dyn TokenSource>> + Send + Sync + 'static,
    ) -> Self {
        Self { token_commands: Some(Arc::new(source_of)), ..self }
    }

    fn bearer(
        &self,
        entry: &Entry,
        url: &Url,
        context: &ConnectContext,
    ) -> Result<Bearer, Failure> {
        let remote = remote(entry)?;
        let source = match (&remote.token_command, &self.logins) {
            (Some(_), _) => self.token_commands.as_ref().and_then(|source_of| source_of(entry)),
            (None, logins) => logins.as_ref().map(|it| it.source(&context.service, url, remote)),
        };
        if source.is_none() && (remote.token_command.is_some() || remote.oauth.client_credentials) {
            return Err(Failure::new(
                "this program cannot get tokens in the way that its entry asks for",
            ));
        }
        Ok(Bearer { source, log: context.log.clone() })
    }
}

/// A server's URL, and the settings for requests to it.
#[derive(Clone)]
struct Address {
    client: HttpClient,
    url: Url,
    headers: HeaderMap,
    bearer: Bearer,
    /// Whether the login is a caller's own, which `mcpweave login` does not renew.
    is_of_user: bool,
    forward_headers: Vec<String>,
    max_message_bytes: usize,
    capabilities: ClientCapabilities,
}

#[async_trait]
impl Connector for RemoteConnector {
    fn kind(&self) -> &str {
        "remote"
    }

    fn transport(&self, entry: &Entry) -> &str {
        remote(entry).map_or(RemoteTransport::StreamableHttp, inference::transport).as_str()
    }

    fn check(&self, entry: &Entry) -> Vec<Diagnostic> {
        match remote(entry) {
            Ok(remote) => {
                let files = http_settings(remote).certificates.check();
                let files = files.map_err(|error| Diagnostic::error(error.to_string()));
                let oauth = super::oauth::check_addresses(&remote.oauth).map_err(Diagnostic::error);
                [url(remote).err(), header_map(remote).err(), files.err(), oauth.err()]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            Err(problem) => vec![problem],
        }
    }

    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let remote = remote(entry)?;
        let url = url(remote)?;
        let client = HttpClient::new(&url, http_settings(remote)).await;
        let address = Address {
            client: client.map_err(|error| Failure::new(error.to_string()))?,
            bearer: self.bearer(entry, &url, context)?,
            url,
            headers: header_map(remote)?,
            is_of_user: remote.oauth.user.is_some(),
            forward_headers: entry.forward_headers.clone(),
            max_message_bytes: self.max_message_bytes,
            capabilities: session::capabilities(entry, context),
        };
        let address = &address;
        let over = |sse: bool| async move {
            if sse {
                sse::connect(address, context).await
            } else {
                both_eras::connect(address, HandshakeMode::first(entry, context), context).await
            }
        };
        let sse_first = inference::transport(remote) == RemoteTransport::Sse;
        let first = match over(sse_first).await {
            Err(first) if first.wrong_transport && remote.transport.is_none() => first,
            outcome => return outcome.map_err(|error| error.failure),
        };
        // If the server refuses both transports, report the first, which the user probably meant.
        over(!sse_first)
            .await
            .map_err(|second| if second.wrong_transport { first } else { second }.failure)
    }

    async fn finish(&self) {
        if let Some(logins) = &self.logins {
            logins.finish_renewals().await;
        }
    }

    async fn next_login(&self) {
        match &self.logins {
            Some(logins) => logins.next_login().await,
            None => std::future::pending().await,
        }
    }
}

fn remote(entry: &Entry) -> Result<&Remote, Diagnostic> {
    match &entry.endpoint {
        Endpoint::Remote(remote) => Ok(remote),
        _ => Err(Diagnostic::error("it has no `url`")),
    }
}

fn url(remote: &Remote) -> Result<Url, Diagnostic> {
    let fix = "write it like `https://example.com/mcp`";
    match Url::parse(&remote.url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(Diagnostic::error("its `url` is neither http nor https").with_fix(fix)),
        Err(error) => {
            Err(Diagnostic::error(format!("its `url` is not valid: {error}")).with_fix(fix))
        }
    }
}
