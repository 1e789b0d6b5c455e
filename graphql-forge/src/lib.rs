#![doc = include_str!("../README.md")]

mod api;
mod connector;
mod error;
mod files;
mod folder;
mod forge;
mod inputs;
pub mod json_schemas;
mod operation;
mod reload;
mod reply;
mod scaffold;
mod schema;
mod settings;
mod tool;

pub use self::{
    api::token_source,
    connector::GraphqlConnector,
    error::ForgeError,
    folder::{Report, check},
    forge::{Forge, ForgeOptions},
    reply::Encoder,
    scaffold::{Existing, scaffold},
};
