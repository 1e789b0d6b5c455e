//! What the handlers work with: the gateway's parts, and what the dashboard keeps in memory.

mod host;
pub(crate) mod launch;
pub(crate) mod sign_ins;
pub(crate) mod tool_list;

use std::sync::Arc;

pub use self::host::{ClientCommand, Host, Parts, Reopened};
use self::{launch::Launch, sign_ins::SignIns, tool_list::ToolLists};
use crate::failure::{Failure, Result};

pub(crate) struct AdminState {
    pub(crate) parts: Parts,
    pub(crate) launch: Launch,
    pub(crate) sign_ins: SignIns,
    pub(crate) tool_lists: ToolLists,
}

/// The extractor through which a handler gets the state.
pub(crate) type App = axum::extract::State<Arc<AdminState>>;

impl AdminState {
    pub(crate) fn new(parts: Parts) -> Self {
        let (launch, tool_lists) = Default::default();
        let sign_ins = SignIns::new(parts.registry.journal().clone());
        Self { parts, launch, sign_ins, tool_lists }
    }

    /// Fails if the services come from a config file, since a change would last only until it is next read.
    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.parts.registry.config_file() {
            Some(file) => {
                Err(Failure::conflict(format!("the services come from {file}; edit that file")))
            }
            None => Ok(()),
        }
    }
}
