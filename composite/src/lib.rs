#![doc = include_str!("../README.md")]

mod binding;
mod check;
mod client_limits;
mod composites;
#[cfg(feature = "tokens")]
mod cost;
mod curation;
mod derived;
mod engine;
mod error;
mod findings;
mod hub;
mod inventory;
pub mod json_schemas;
mod lock;
mod manage;
mod manifest;
mod project;
mod results;
mod runs;
mod search;
mod secrets;
mod serving;
mod settings;
mod shelf;
mod workflow;
mod workflows;

#[cfg(feature = "tokens")]
pub use self::cost::Cost;
pub use self::{
    check::{CheckOptions, Report},
    composites::{Composites, Saved},
    curation::curate,
    error::{Error, Subject},
    inventory::Focus,
    lock::{Change, Drift, Locked, Part, Pins},
    manage::{Manage, UnknownLevel},
    manifest::Manifest,
    project::CompositeExtension,
    runs::{Run, RunStatus, Safeguards, StepReport, StepStatus},
    search::search,
    settings::Settings,
    workflows::{Revision, RunRequest, WorkflowRecord, Workflows},
};
