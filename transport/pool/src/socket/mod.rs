//! How a gateway finds, starts and reaches the pool on this system.

mod names;
#[cfg(unix)]
mod pipes;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use self::unix::detach;
#[cfg(windows)]
pub use self::windows::detach;
#[cfg(windows)]
pub(crate) use self::windows::{Address, Listener, ReadHalf, WriteHalf};
#[cfg(unix)]
pub(crate) use self::{
    pipes::{ReadHalf, WriteHalf},
    unix::{Address, Listener},
};
