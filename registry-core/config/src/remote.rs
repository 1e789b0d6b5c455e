//! The settings for reaching a server over HTTP, and for signing in to it.

use std::collections::BTreeMap;

use crate::Secret;

/// A server to reach over HTTP.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Remote {
    /// Its address.
    pub url: String,
    /// Headers to send with every request.
    pub headers: BTreeMap<String, Secret>,
    /// The transport, where the config states one.
    pub transport: Option<RemoteTransport>,
    /// How to sign in, where discovery and registration do not suffice.
    pub oauth: OAuth,
    /// A shell command that prints a bearer token.
    pub token_command: Option<Secret>,
    /// A PEM file of certificate authorities to trust besides the system's.
    pub ca_file: Option<String>,
    /// A PEM file with the certificate to present to the server.
    pub client_cert: Option<String>,
    /// A PEM file with that certificate's key, unless it is in the same file.
    pub client_key: Option<String>,
    /// Whether this is a REST API, which must not be sent an MCP request. This is never stored.
    #[doc(hidden)]
    pub is_rest_api: bool,
}

/// The settings of a server's OAuth client.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct OAuth {
    /// The ID of a client that is already registered.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The scopes to ask for, in place of those that the server names.
    pub scopes: Vec<String>,
    /// The loopback address to which the browser is sent back, if the client allows only one.
    pub redirect_uri: Option<String>,
    /// Sign in as the client itself, with no user and no `login`.
    pub client_credentials: bool,
    /// Each caller of an HTTP gateway signs in as themselves.
    pub per_user: bool,
    /// The caller whose login a connection uses. This is never stored.
    #[doc(hidden)]
    pub user: Option<LoginUser>,
    /// Let a server at a public address name an authorization server at a private one.
    pub private_issuer: bool,
    /// The authorization server to use, whatever the server or the metadata names.
    pub issuer: Option<String>,
    /// The page at which the user signs in, in place of the one in the metadata.
    pub authorization_url: Option<String>,
    /// The token endpoint, in place of the one in the metadata.
    pub token_url: Option<String>,
    /// The revocation endpoint, in place of the one in the metadata.
    pub revocation_url: Option<String>,
    /// Further parameters for the page at which the user signs in.
    pub authorization_params: BTreeMap<String, String>,
    /// The `resource` parameter, in place of the server's URL. An empty one is left out.
    pub resource: Option<String>,
    /// The address of a client ID metadata document, for an issuer that accepts those.
    pub client_metadata_url: Option<String>,
    /// The keys that mcpweave does not interpret, as they were given.
    pub(crate) extra: Extra,
}

/// The owner of a personal login.
#[derive(Debug, Clone, PartialEq, Eq)]
#[doc(hidden)]
pub struct LoginUser {
    /// `user:SUBJECT` or `token:NAME`.
    pub label: String,
    /// Tells the owner from an earlier one of the same label.
    pub key: String,
}

impl OAuth {
    /// Returns the settings that hold an address, each with its key in a config.
    pub fn addresses(&self) -> [(&'static str, Option<&str>); 5] {
        [
            ("issuer", self.issuer.as_deref()),
            ("authorization_url", self.authorization_url.as_deref()),
            ("token_url", self.token_url.as_deref()),
            ("revocation_url", self.revocation_url.as_deref()),
            ("client_metadata_url", self.client_metadata_url.as_deref()),
        ]
    }
}

/// Uninterpreted keys. `Debug` prints only their names, since any value may be a secret.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Extra(pub(crate) serde_json::Map<String, serde_json::Value>);

impl std::fmt::Debug for Extra {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl Remote {
    /// Creates a server with no headers, whose transport is inferred.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            headers: BTreeMap::new(),
            transport: None,
            oauth: OAuth::default(),
            token_command: None,
            ca_file: None,
            client_cert: None,
            client_key: None,
            is_rest_api: false,
        }
    }

    /// Returns the paths of the certificate files, each with its key in a config.
    pub fn certificate_files(&self) -> [(&'static str, Option<&str>); 3] {
        [
            ("ca_file", self.ca_file.as_deref()),
            ("client_cert", self.client_cert.as_deref()),
            ("client_key", self.client_key.as_deref()),
        ]
    }
}

/// MCP's two HTTP transports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RemoteTransport {
    /// Streamable HTTP.
    StreamableHttp,
    /// The HTTP+SSE transport of protocol 2024-11-05.
    Sse,
}

impl RemoteTransport {
    /// Returns the transport's name in a config: `streamable-http` or `sse`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::StreamableHttp => "streamable-http",
            Self::Sse => "sse",
        }
    }
}
