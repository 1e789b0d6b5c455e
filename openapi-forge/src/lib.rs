#![doc = include_str!("../README.md")]

mod api;
mod call;
mod compile;
mod connector;
mod credentials;
mod error;
mod hosts;
mod load;
mod names;
mod reply;
mod request;
mod schema;
mod service;
mod setup;
mod spec;
mod tool;

pub use self::{
    connector::{OpenApiConnector, Report},
    error::SpecError,
};
