#![doc = include_str!("../README.md")]

mod binding;
mod composites;
mod curation;
mod engine;
mod error;
mod findings;
mod hub;
mod manage;
mod manifest;
mod project;
mod results;
mod runs;
mod secrets;
mod serving;
mod settings;
mod shelf;
mod workflow;
mod workflows;

pub use self::{
    composites::{Composites, Saved},
    curation::curate,
    error::{Error, Subject},
    manage::{Manage, UnknownLevel},
    manifest::Manifest,
    project::CompositeExtension,
    runs::{Run, RunStatus, StepReport, StepStatus},
    settings::Settings,
    workflows::{Revision, RunRequest, WorkflowRecord, Workflows},
};
