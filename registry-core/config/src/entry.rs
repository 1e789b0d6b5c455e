//! The settings of one service: its endpoint, timeouts and tool filter.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, time::Duration};

use crate::{Approval, Client, LoginUser, OpenApi, Remote, Secret, SecretValues, ToolFilter};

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
    /// Whether a call that lacks one of those headers is refused, so that it cannot run on the entry's
    /// own credentials.
    pub requires_forwarded: bool,
    /// The tools whose calls wait for a person.
    pub approval: Approval,
    /// How many calls may reach the service in a minute, from all callers of one gateway.
    pub rate: Option<NonZeroU32>,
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
    /// In a resolved entry, the secrets that its connector's own settings files name. This is never stored.
    #[doc(hidden)]
    pub secrets_for_files: SecretValues,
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

    /// Whether each caller signs in to the service as themselves.
    pub fn is_per_user(&self) -> bool {
        self.endpoint.http().is_some_and(|remote| remote.oauth.per_user)
    }

    /// Makes a resolved entry use the login of `user`, in place of the service's own.
    #[doc(hidden)]
    pub fn sign_in_as(&mut self, user: LoginUser) {
        if let Endpoint::Remote(remote) | Endpoint::OpenApi(OpenApi { remote, .. }) =
            &mut self.endpoint
        {
            remote.oauth.user = Some(user);
        }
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
            requires_forwarded: false,
            approval: Approval::default(),
            rate: None,
            base_dir: None,
            follows_session: false,
            variable_syntax: None,
            started_as: None,
            bare_variables: false,
            secrets_for_files: SecretValues::new(),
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
