#![doc = include_str!("../README.md")]

mod api;
mod connector;
mod error;
mod explore;
mod field_schemas;
mod files;
mod folder;
mod forge;
mod inputs;
pub mod json_schemas;
mod operation;
mod options;
mod reload;
mod reply;
mod scaffold;
mod schema;
mod served;
mod settings;
mod tool;

pub use mcpweave_forge_common::{Encoder, TokenCommand, token_source};

pub use self::{
    connector::GraphqlConnector,
    error::ForgeError,
    folder::{Report, check},
    forge::Forge,
    options::ForgeOptions,
    scaffold::{Existing, scaffold},
};
