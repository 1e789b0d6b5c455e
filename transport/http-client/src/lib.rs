#![doc = include_str!("../README.md")]

mod address;
mod client;
mod connections;
mod cookies;
mod error;
mod redirect;
mod response;
mod tls;
mod verifier;

pub use reqwest::Url;

pub use self::{
    address::{is_loopback_host, is_secure},
    client::{AddressFilter, HttpClient, RequestKind, Settings},
    error::Error,
    response::{Refusal, challenge, read_body, retry_after},
    tls::Certificates,
};
