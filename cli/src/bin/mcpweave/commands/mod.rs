//! A module for each command: its arguments, and how its outcome is shown.

pub(crate) mod call;
pub(crate) mod serve;
pub(crate) mod tools;
