#![doc = include_str!("../README.md")]

// `mcpweave-composite` stores, checks and resumes workflows through these two.
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod model;

mod options;
mod standalone;
mod status;

pub use self::{
    options::Options,
    standalone::{Engine, Error, Run},
    status::{End, RunStatus, StepReport, StepStatus},
};
