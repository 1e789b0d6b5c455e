//! The config files of the MCP clients on this machine: finding their servers, and putting a
//! gateway in their place.
//!
//! ```no_run
//! use mcpweave_config::clients::{Client, Machine};
//!
//! for found in Machine::current()?.servers(&[Client::Cursor, Client::Zed]).servers {
//!     println!("{} is in {}", found.service.name, found.file.display());
//! }
//! # Ok::<(), mcpweave_config::Diagnostic>(())
//! ```

mod backups;
mod client;
mod edit;
mod install;
mod json_text;
mod machine;
mod merge;
mod sameness;
mod settings;
mod survey;
mod toml_text;

pub use self::{
    client::Client,
    edit::Edit,
    install::Gateway,
    machine::Machine,
    merge::{OnConflict, Outcome},
    survey::{Found, Survey},
};
