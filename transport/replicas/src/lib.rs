#![doc = include_str!("../README.md")]

mod error;
mod holders;
mod link;
mod peers;
mod rates;
mod records;
mod replica;
mod replicas;
mod secret;
mod serving;
mod tls;

pub use self::{
    error::Error,
    holders::{Origin, Place, Search, Vacancy},
    link::{Link, SendError},
    replica::Replica,
    replicas::{Replicas, Settings},
    tls::is_handshake,
};
