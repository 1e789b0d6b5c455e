#![doc = include_str!("../README.md")]

mod canonical;
#[cfg(feature = "clients")]
pub mod clients;
mod command_line;
mod decode;
mod diagnostic;
mod document;
mod entry;
mod fields;
mod filter;
mod findings;
mod json_schema;
mod mask;
mod name;
mod parsed;
mod problem;
mod reader;
mod reading;
mod resolve;
mod secret;
mod source;
mod spelling;
mod suggest;
mod syntax;
mod variable;

pub use diagnostic::{Diagnostic, Severity};
pub use entry::{Endpoint, Entry, Isolation, Local, OAuth, Remote, RemoteTransport};
pub use filter::ToolFilter;
pub use mask::{Redactor, credentials_in, is_credential, is_plain, masked};
pub use name::check_name;
pub use parsed::Parsed;
pub use reader::Reader;
pub use reading::{Reading, Service};
pub use resolve::{Environment, ResolveError};
pub use secret::Secret;
pub use source::Source;
pub use suggest::closest;

// Only the other mcpweave crates need these.
#[doc(hidden)]
pub use self::{document::PROJECT_KEYS, fields::patch::merge as merge_patch, findings::Findings};
