//! Keeps services running. [`machine`] makes the decisions, [`driver`] carries them out, and
//! [`service`] is the provider that callers use.

mod admission;
mod attempt;
mod calling;
mod client_cache;
mod driver;
mod host;
mod inheritance;
mod isolation;
mod lost_state;
mod machine;
mod per_user;
mod recorder;
mod resting;
mod retrying;
mod screening;
mod secrets;
mod service;
mod session;
mod usage;

pub(crate) use host::Host;
pub use host::Limits;
pub(crate) use inheritance::Inheritance;
pub(crate) use recorder::Recorder;
pub(crate) use service::{DesiredConfig, Service};
pub use session::{EntryTest, Purpose, SessionSettings};
