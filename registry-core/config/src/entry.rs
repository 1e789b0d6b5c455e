//! The settings of one service: its endpoint, timeouts and tool filter.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use crate::{Client, OpenApi, Secret, ToolFilter};

/// One service's settings, as declared: variables are not expanded and no transport is inferred.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// How the service is reached.
    pub endpoint: Endpoint,
    /// Whether the service may run.
    pub enabled: bool,
    /// Start on the first call and stop when idle, rather than run all the time.
    pub lazy: bool,
    /// Whether `lazy: false` is set explicitly. A stdio gateway then starts the server at once.
    pub eager: bool,
    /// Who shares a process or connection.
    pub isolation: Isolation,
    /// Speak MCP 2025-11-25 or earlier to it, even if it knows a later revision.
    pub legacy: bool,
    /// What the service is for.
    pub description: Option<String>,
    /// Which of its tools are served.
    pub tools: ToolFilter,
    /// How long the service may take to start.
    pub start_timeout: Option<Duration>,
    /// How long a call may go without a result or progress.
    pub call_timeout: Option<Duration>,
    /// How long a lazy service, or a process for one client, runs after its last call, and how long
    /// a pooled process outlives its last session.
    pub idle_timeout: Option<Duration>,
    /// The headers of a caller's HTTP request that are passed on to the service.
    pub forward_headers: Vec<String>,
    /// The folder that relative paths and `${workspaceFolder}` start from. Without one, that is the
    /// folder of the session.
    pub base_dir: Option<PathBuf>,
    /// Whether the folder of the session, if there is one, takes the place of `base_dir`.
    pub follows_session: bool,
    /// The client whose spellings of a variable are the only ones that are expanded.
    pub variable_syntax: Option<Client>,
    /// The client that this is started for, in place of its own entry. A variable that is not set
    /// then gives what it gives in that client. This is never stored.
    #[doc(hidden)]
    pub started_as: Option<Client>,
    /// Whether `$NAME` without braces is a variable anywhere in a value, as in Gemini CLI.
    pub bare_variables: bool,
    /// The keys that mcpweave does not interpret, as they were given.
    pub extra: serde_json::Map<String, serde_json::Value>,
    /// The values that resolving substituted for secret variables. They are kept because nothing
    /// else marks them as secret.
    pub(crate) expanded_secrets: Vec<Secret>,
    /// The substituted values that look like credentials, judged by the variable they came from.
    pub(crate) expanded_credentials: Vec<Secret>,
}

impl Entry {
    /// Whether this is a client's entry that `mcpweave install` has pointed at a stored service.
    pub fn stands_in_for_service(&self) -> bool {
        let Endpoint::Local(local) = &self.endpoint else { return false };
        ["serve", "--service", "--scope", "--client"]
            .iter()
            .all(|word| local.args.iter().any(|it| it == word))
    }

    /// Creates an enabled service with default settings.
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            enabled: true,
            lazy: false,
            eager: false,
            isolation: Isolation::Auto,
            legacy: false,
            description: None,
            tools: ToolFilter::default(),
            start_timeout: None,
            call_timeout: None,
            idle_timeout: None,
            forward_headers: Vec::new(),
            base_dir: None,
            follows_session: false,
            variable_syntax: None,
            started_as: None,
            bare_variables: false,
            extra: serde_json::Map::new(),
            expanded_secrets: Vec::new(),
            expanded_credentials: Vec::new(),
        }
    }
}

/// Who shares a service's process or connection.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// All clients of a gateway. If it has only one, as on stdio, the server is that client's own,
    /// unless it is known to keep no state for a client.
    #[default]
    Auto,
    /// All clients, and all of the user's sessions. The server never gets the roots of any of them.
    Shared,
    /// Each session gets its own. Without a session each token does, and without either each call.
    PerClient,
}

/// How a service is reached.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there is one for each service, and few are moved")]
pub enum Endpoint {
    /// A program that speaks MCP on its standard streams.
    Local(Local),
    /// An MCP server at a URL.
    Remote(Remote),
    /// A REST API that an OpenAPI spec describes.
    OpenApi(OpenApi),
    /// A kind that another connector provides, written `{"<kind>": "<source>"}`.
    #[non_exhaustive]
    Other {
        /// The key that names the kind, such as `graphql`.
        kind: String,
        /// That key's value, such as a folder.
        source: String,
    },
}

impl Endpoint {
    /// Creates an endpoint of a kind that another connector provides.
    pub fn other(kind: impl Into<String>, source: impl Into<String>) -> Self {
        Self::Other { kind: kind.into(), source: source.into() }
    }

    /// Returns the kind of connector that serves it: `local`, `remote`, `openapi`, or another connector's.
    pub fn kind(&self) -> &str {
        match self {
            Self::Local(_) => "local",
            Self::Remote(_) => "remote",
            Self::OpenApi(_) => OpenApi::KIND,
            Self::Other { kind, .. } => kind,
        }
    }

    /// Returns the settings for HTTP requests, if the entry itself has them.
    pub fn http(&self) -> Option<&Remote> {
        match self {
            Self::Remote(remote) | Self::OpenApi(OpenApi { remote, .. }) => Some(remote),
            _ => None,
        }
    }
}

/// A program to start.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Local {
    /// The program, without its arguments.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables to set for it.
    pub env: BTreeMap<String, Secret>,
    /// A dotenv file with further variables; `env` wins.
    pub env_file: Option<String>,
    /// Whether it starts from our environment, or from a minimal one.
    pub inherit_env: bool,
    /// Whether `inherit_env: true` is set explicitly. The program then inherits our credentials
    /// even in a gateway that several users share.
    pub inherits_credentials: bool,
    /// Variables to pass on from our environment, if they are set, even without `inherit_env`.
    pub env_vars: Vec<String>,
    /// The folder to run it in; by default the base folder.
    pub cwd: Option<String>,
}

impl Local {
    /// Creates a program with no arguments.
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            env_file: None,
            inherit_env: true,
            inherits_credentials: false,
            env_vars: Vec::new(),
            cwd: None,
        }
    }
}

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
