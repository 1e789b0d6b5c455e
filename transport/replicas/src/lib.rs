#![doc = include_str!("../README.md")]

mod error;
mod holders;
mod link;
mod peers;
mod rates;
mod records;
mod replicas;
mod secret;
mod serving;
mod tls;

pub use self::{
    error::Error,
    holders::{Origin, Place, Search, Vacancy},
    link::{Link, SendError},
    records::Replica,
    replicas::{Replicas, Settings},
    tls::is_handshake,
};
