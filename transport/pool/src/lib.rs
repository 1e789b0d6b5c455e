#![doc = include_str!("../README.md")]

mod connection;
mod connector;
mod control;
mod launch;
mod message;
mod server;
#[cfg_attr(not(unix), path = "socket/unsupported.rs")]
#[cfg_attr(unix, path = "socket/unix.rs")]
mod socket;
mod stateless;

pub use self::{
    connector::PoolConnector,
    control::{Pool, PoolError, PoolStatus, ProcessStatus},
    server::serve,
    socket::detach,
};
