#![doc = include_str!("../README.md")]

mod code_version;
mod environment;
mod exit_cause;
mod process;
#[cfg(unix)]
mod watchdog;

pub use self::{
    code_version::{CodeVersion, code_version},
    environment::inherited_variables,
    exit_cause::cause_of_exit,
    process::{Pipes, Process, locate},
};
