#![doc = include_str!("../README.md")]

mod address;
mod clients;
mod error;

pub use reqwest::Url;

pub use self::{
    address::{is_loopback_host, is_secure},
    clients::{HttpClients, read_body},
    error::Error,
};
