//! A gateway that runs inside the test: a registry with both connectors, behind either front.

mod gateway;
mod log;
mod route;

pub(crate) use gateway::{Front, Gateway, Setup};
pub(crate) use log::wait_log;
pub(crate) use mcpweave_fixture::{ACCEPT, ASKABLE, ELICIT, ask, until_tools};
pub(crate) use route::{every_front, every_route, front_and_era_pairs};
