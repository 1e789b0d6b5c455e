//! What a service's settings are, and how they are read from a client's config.

mod entry;
mod secret;

pub use entry::{Endpoint, Entry, Local, Remote, RemoteTransport, ToolFilter};
pub use secret::Secret;
