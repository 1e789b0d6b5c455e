//! Reads the servers of the clients, and decides what importing them changes.

mod layers;
mod notes;
mod own_entries;
mod plan;
mod reading;
mod report;
mod survey;

pub(crate) use self::reading::starts_outside_project;
pub use self::{
    own_entries::OwnEntries,
    plan::{Denial, ImportPlan, OnConflict, Outcome},
    report::ImportRow,
    survey::{Found, Survey},
};
