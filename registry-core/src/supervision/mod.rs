//! Keeps services running. [`machine`] makes the decisions, [`driver`] carries them out, and
//! [`service`] is the provider that callers use.

mod attempt;
mod calling;
mod client_cache;
mod driver;
mod host;
mod inheritance;
mod isolation;
mod lost_state;
mod machine;
mod recorder;
mod resting;
mod retrying;
mod screening;
mod service;
mod session;

pub(crate) use host::Host;
pub use host::Limits;
pub(crate) use inheritance::Inheritance;
pub(crate) use recorder::Recorder;
pub(crate) use service::{DesiredConfig, Service};
pub use session::{EntryTest, Purpose, SessionSettings};
