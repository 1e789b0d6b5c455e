#![cfg_attr(feature = "runtime", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "runtime"), doc = "Reads any MCP client's config: see [`config`].")]

#[cfg(feature = "blocking")]
pub mod blocking;
pub mod config;

#[cfg(feature = "runtime")]
mod digest;
#[cfg(feature = "runtime")]
pub mod monitor;
#[cfg(feature = "runtime")]
mod payload;
#[cfg(feature = "runtime")]
mod provider;
#[cfg(feature = "runtime")]
mod registry;
#[cfg(feature = "runtime")]
pub mod routing;
#[cfg(feature = "runtime")]
pub mod storage;
#[cfg(feature = "runtime")]
mod supervision;

#[cfg(feature = "runtime")]
pub use self::{
    payload::{Json, JsonError, Object},
    provider::{
        CallContext, CallError, Caller, CallerChannel, CallerHeaders, Cancellation, Catalog,
        ClientSession, ConnectContext, Connection, Connector, Definition, Delivery, Directory,
        Failure, Features, Freshness, ListKind, LogLevel, Method, Notice, Origin, OutputFormat,
        Provider, Question, Request, RequestObserver, ResultEncoder, Screen, ServiceLog,
        TokenSource, Withheld,
    },
    registry::{
        Added, Change, Difference, Error, Extension, FileService, HeldService, NewServices,
        Registry, RegistryBuilder, Scope, ServiceDetails, ServiceInfo, Wait,
    },
    supervision::{Limits, ServiceId, ServiceStatus, Status, UnknownStatus},
};
