#![doc = include_str!("../README.md")]

mod files;
mod gateway_entry;
mod importing;
mod installing;
mod machine;
mod options;
mod rules;
mod sameness;
mod service_ref;

pub use mcpweave_config::Client;

pub use self::{
    files::Edit,
    importing::{Denial, Found, ImportPlan, ImportRow, OnConflict, Outcome, OwnEntries, Survey},
    installing::{Gateway, Replace, Served, Trial},
    machine::Machine,
    options::ServeOptions,
    service_ref::ServiceRef,
};
