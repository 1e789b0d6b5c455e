#![doc = include_str!("../README.md")]

mod check;
mod client_limits;
#[cfg(feature = "tokens")]
mod cost;
mod error;
pub mod json_schemas;
mod lock;
mod manage;
mod manifest;
mod results;
mod runs;
mod serve;
mod settings;
mod store;

#[cfg(feature = "tokens")]
pub use self::cost::Cost;
pub use self::{
    check::{CheckOptions, Report},
    error::{Error, Subject},
    lock::{Change, Drift, Locked, Part, Pins},
    manage::{
        composites::Composites,
        saved::Saved,
        tools::{Manage, UnknownLevel},
        workflows::{Revision, RunRequest, Workflows},
    },
    manifest::Manifest,
    runs::{Run, Safeguards},
    serve::{
        curation::curate,
        search::{ToolFinder, search},
    },
    settings::Settings,
    store::{project_file::CompositeExtension, targets::Focus, workflow_record::WorkflowRecord},
};
pub use mcpweave_workflow::{RunStatus, StepReport, StepStatus};
