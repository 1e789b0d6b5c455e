//! How long a client may have to wait.

use std::time::Duration;

use crate::gateway::{CALL_TIMEOUT, START_TIMEOUT, START_WAIT};

/// How long a busy machine may keep the gateway or the soak from running.
const SLACK: Duration = Duration::from_secs(4);

/// What a client waits for.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Wait {
    /// The first message for a request, whose service may have to start.
    First,
    /// Anything that needs no start.
    Further,
}

impl Wait {
    pub(crate) fn deadline(self) -> Duration {
        match self {
            Wait::First => START_WAIT + START_TIMEOUT + CALL_TIMEOUT + SLACK,
            Wait::Further => CALL_TIMEOUT + SLACK,
        }
    }
}
