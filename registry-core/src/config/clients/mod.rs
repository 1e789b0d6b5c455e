//! The config files of the MCP clients on this machine: finding their servers, and putting a
//! gateway in their place.
//!
//! ```no_run
//! use mcpweave_registry_core::config::clients::{Client, Machine};
//!
//! for found in Machine::current()?.servers(&[Client::Cursor, Client::Zed]).servers {
//!     println!("{} is in {}", found.service.name, found.file.display());
//! }
//! # Ok::<(), mcpweave_registry_core::config::Diagnostic>(())
//! ```

mod backups;
mod client;
mod edit;
mod install;
mod json_text;
mod machine;
#[cfg(feature = "runtime")]
mod merge;
mod sameness;
mod settings;
mod survey;
mod toml_text;

#[cfg(feature = "runtime")]
pub use self::merge::{OnConflict, Outcome};
pub use self::{
    client::Client,
    edit::Edit,
    install::Gateway,
    machine::Machine,
    survey::{Found, Survey},
};
