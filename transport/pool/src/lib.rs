#![doc = include_str!("../README.md")]

mod connection;
mod connector;
mod control;
mod launch;
mod memory;
mod message;
mod server;
mod socket;
mod stateless;
mod status;

pub use self::{
    connector::PoolConnector,
    control::{Pool, PoolError},
    memory::{memory_of, memory_of_tree},
    server::serve,
    socket::detach,
    status::{PoolStatus, ProcessStatus},
};

/// Raise this with any change to the messages. The handover of the pipes, `Hello` and `Stop` must
/// never change, so that any version can stop any other.
const PROTOCOL: u32 = 1;
