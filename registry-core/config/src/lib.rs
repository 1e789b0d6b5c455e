#![doc = include_str!("../README.md")]

mod approval;
mod canonical;
mod client;
mod command_line;
mod decode;
mod diagnostic;
mod document;
mod entry;
mod fields;
mod filter;
mod findings;
mod folder;
mod json_schema;
mod mask;
mod name;
mod openapi;
mod output_format;
mod overrides;
mod parsed;
mod pasted_command;
mod placeholder;
mod problem;
mod reader;
mod reading;
mod references;
mod remote;
mod resolve;
mod secret;
mod source;
mod spelling;
mod suggest;
mod syntax;
#[doc(hidden)]
pub mod variable;

pub use approval::{Approval, Approver};
pub use client::Client;
pub use diagnostic::{Diagnostic, Severity};
pub use entry::{Endpoint, Entry, Isolation, Local};
pub use filter::ToolFilter;
pub use folder::{Pinning, can_be_project};
pub use mask::{Redactor, credentials_in, is_credential, is_plain, masked};
pub use name::check_name;
pub use openapi::{OpenApi, ResultSettings};
pub use output_format::OutputFormat;
pub use overrides::Overrides;
pub use parsed::Parsed;
pub use pasted_command::PastedCommand;
pub use reader::Reader;
pub use reading::{Reading, Service};
pub use remote::{LoginUser, OAuth, Remote, RemoteTransport};
pub use resolve::{Environment, ResolveError, secrets_named_in};
pub use secret::{Secret, SecretValues};
pub use source::Source;
pub use suggest::closest;

// Only the other mcpweave crates need these.
#[doc(hidden)]
pub use self::{
    command_line::words as command_words,
    document::{PROJECT_KEYS, opencode_denials},
    fields::{is_launch_key, patch::merge as merge_patch},
    filter::{matches as glob_matches, remainders as glob_remainders, sanitized},
    findings::Findings,
    resolve::{KEY_VARIABLE, WORKSPACE_VARIABLE},
    source::{base_of, decode_text, read_bytes},
};
