#![cfg_attr(feature = "runtime", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "runtime"), doc = "Reads any MCP client's config: see [`config`].")]

#[cfg(feature = "blocking")]
pub mod blocking;
/// Reads any MCP client's config.
pub mod config {
    #[cfg(feature = "clients")]
    #[doc(inline)]
    pub use mcpweave_clients as clients;
    #[doc(inline)]
    pub use mcpweave_config::*;
}

#[cfg(feature = "runtime")]
pub mod approvals;
#[cfg(feature = "runtime")]
mod digest;
#[cfg(feature = "runtime")]
pub mod monitor;
#[cfg(feature = "runtime")]
mod registry;
#[cfg(feature = "runtime")]
pub mod routing;
#[cfg(feature = "runtime")]
pub mod storage;
#[cfg(feature = "runtime")]
mod supervision;

#[cfg(feature = "runtime")]
pub use mcpweave_json::{Items, Json, JsonError, Object};
#[cfg(feature = "runtime")]
#[doc(inline)]
pub use mcpweave_provider::{
    APPS_EXTENSION, ApprovalRule, CallContext, CallError, Caller, CallerChannel, CallerHeaders,
    Cancellation, Catalog, ClientSession, ConnectContext, Connection, Connector, Definition,
    Delivery, Denial, Failure, Features, Freshness, Identity, IdentityKind, ListKind, LogLevel,
    LoginLink, LoginState, Method, Notice, Origin, OutputFormat, Provider, Question, Rate, Request,
    RequestObserver, ResultEncoder, Screen, SecretSource, ServiceId, ServiceLog, ServiceStatus,
    SharedRates, SoleClient, StateRecord, Status, TaskPreference, TaskSupport, TaskUpdate,
    TokenSource, UnknownStatus, UserLogins, VIEW_SCHEME, Withheld,
};

#[cfg(feature = "runtime")]
#[doc(hidden)]
pub use mcpweave_provider::{Fairness, SpanDetails, Traffic, is_within_share};

#[cfg(feature = "runtime")]
pub use self::{
    registry::{
        Added, Change, Difference, Directory, Error, Extension, FileService, NewServices, Registry,
        RegistryBuilder, Scope, ServiceDetails, ServiceHandle, ServiceInfo, Wait,
    },
    supervision::{EntryTest, Limits, Purpose, SessionSettings},
};
