#![doc = include_str!("../README.md")]

#[cfg(feature = "tokens")]
mod added_apis;
#[cfg(feature = "admin")]
mod admin;
mod apis;
mod backup;
pub mod blocking;
mod daas;
mod database;
mod installing;
mod opening;
mod options;
mod surfaces;
mod upgrade;
mod weave;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct LibraryGuide;

use std::path::{Path, PathBuf};

#[cfg(feature = "tokens")]
pub use added_apis::{AddedApis, ApiSummary};
#[cfg(feature = "admin")]
pub use admin::{Admin, AdminOptions};
pub use backup::{BackupError, Contents};
pub use daas::Imported;
pub use installing::run_trials;
pub use mcpweave_audit as audit;
pub use mcpweave_composite as composite;
pub use mcpweave_graphql_forge as forge;
pub use mcpweave_openapi_forge as openapi;
pub use mcpweave_pool as pool;
pub use mcpweave_registry_core::{
    Added, CallContext, CallError, Caller, CallerChannel, CallerHeaders, Cancellation, Catalog,
    Change, ClientSession, ConnectContext, Connection, Connector, Definition, Denial, Difference,
    Directory, Error, Failure, Features, FileService, Freshness, Identity, IdentityKind, Json,
    JsonError, Limits, ListKind, LogLevel, Method, NewServices, Notice, Object, Origin,
    OutputFormat, Provider, Purpose, Question, Registry, Request, ResultEncoder, Scope,
    ServiceDetails, ServiceId, ServiceInfo, ServiceStatus, SessionSettings, SoleClient, Status,
    UnknownStatus, Wait, Withheld, approvals, config, monitor,
    routing::served_name,
    storage::{self, LogLine, StorageError},
};
pub use mcpweave_secrets as secrets;
pub use mcpweave_transport::{
    AdminSite, FrontOptions, Grant, GrantError, Grantee, Grants, HttpFront, IdentityProvider,
    LoginError, Logins, Logout, NewToken, PendingLogin, Reach, Replication, ServeError, TokenError,
    TokenInfo, Tokens, serve_stdio,
};
pub use opening::database_url;
pub use options::Options;
pub use surfaces::{SurfaceId, Surfaces};
pub use weave::Weave;

/// Opens the registry in a [database](Options::open), with every standard connector.
pub async fn open(database: impl AsRef<Path>) -> Result<Weave, Error> {
    Options::default().open(database).await
}

/// Runs the [pool](Options::pool) until it is unused or `stop` resolves. The program must have
/// called [`pool::detach`] first.
pub async fn serve_pool(stop: impl Future<Output = ()>) -> Result<(), pool::PoolError> {
    pool::serve(mcpweave_transport::LocalConnector::default(), stop).await
}

/// Returns the command line's default database path, in the user's data folder.
pub fn default_database() -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join("mcpweave").join("mcpweave.db"))
}
