//! What a service's settings are, and how they are read from a client's config.
//!
//! A [`Reader`] turns text, a JSON value or a file into a [`Reading`]: the services that it could
//! make sense of, and a [`Diagnostic`] for everything else. An [`Entry`] holds what was declared;
//! [`Entry::resolve`] expands its variables when it is time to connect. Nothing here starts a
//! process or guesses a transport.
//!
//! ```
//! use mcpweave_registry_core::config::{Endpoint, Environment, Reader};
//!
//! let text = r#"{"mcpServers": {"weather": {"url": "https://${HOST}/mcp"}}}"#;
//! let reading = Reader::default().read(&text.into());
//! assert!(!reading.has_errors());
//!
//! let environment = Environment::from_iter([("HOST", "weather.example.com")]);
//! let entry = reading.services[0].entry.resolve(&environment)?;
//! let Endpoint::Remote(remote) = entry.endpoint else { unreachable!() };
//! assert_eq!(remote.url, "https://weather.example.com/mcp");
//! # Ok::<(), mcpweave_registry_core::config::ResolveError>(())
//! ```

mod canonical;
#[cfg(feature = "clients")]
pub mod clients;
mod decode;
mod diagnostic;
mod document;
mod entry;
mod fields;
mod filter;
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
#[cfg(feature = "runtime")]
pub(crate) use document::PROJECT_KEYS;
pub use entry::{Endpoint, Entry, Isolation, Local, OAuth, Remote, RemoteTransport};
#[cfg(feature = "runtime")]
pub(crate) use fields::patch::merge as merge_patch;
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
