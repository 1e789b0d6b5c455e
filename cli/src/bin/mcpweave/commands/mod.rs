//! A module for each command: its arguments, and how its outcome is shown.

pub(crate) mod add;

pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod backup;
pub(crate) mod bridge;
pub(crate) mod call;
pub(crate) mod calls;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod composite;
pub(crate) mod config;
mod costs;
pub(crate) mod edit;
pub(crate) mod forge;
pub(crate) mod grant;
pub(crate) mod import;
pub(crate) mod info;
pub(crate) mod install;
pub(crate) mod list;
pub(crate) mod lock;
pub(crate) mod login;
pub(crate) mod logs;
pub(crate) mod pool;
pub(crate) mod schema;
pub(crate) mod secret;
pub(crate) mod serve;
pub(crate) mod status;
pub(crate) mod token;
pub(crate) mod tools;
pub(crate) mod ui;
pub(crate) mod wait;
pub(crate) mod workflow;

const STARTING: &str = "starting the servers";
