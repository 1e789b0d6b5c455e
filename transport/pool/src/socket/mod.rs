//! How a gateway finds, starts and reaches the pool on this system.

#[cfg(unix)]
mod pipes;
#[cfg(unix)]
mod unix;
#[cfg(not(unix))]
mod unsupported;

#[cfg(unix)]
pub use self::unix::detach;
#[cfg(not(unix))]
pub use self::unsupported::detach;
#[cfg(not(unix))]
pub(crate) use self::unsupported::{Address, Listener, ReadHalf, WriteHalf};
#[cfg(unix)]
pub(crate) use self::{
    pipes::{ReadHalf, WriteHalf},
    unix::{Address, Listener},
};
