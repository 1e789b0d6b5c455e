//! Which tools need a person's approval before they are called.

use std::fmt;

use crate::{Definition, config::Approver};

/// Marks tools for approval on the way to their service, as a composite's manifest does.
pub trait ApprovalRule: fmt::Debug + Send + Sync {
    /// Returns who has to approve a call to `tool`, which is defined as its service lists it.
    fn approver(&self, tool: &Definition) -> Option<Approver>;
}

impl Definition {
    /// Returns whether the tool declares neither `readOnlyHint: true` nor `destructiveHint: false`.
    pub fn may_be_destructive(&self) -> bool {
        self.hint("readOnlyHint") != Some(true) && self.hint("destructiveHint") != Some(false)
    }
}
