//! Starting the gateway in each way that it can be reached.

mod home;
mod login;
mod route;
mod setup;

pub(crate) use home::{Home, Outcome, finish};
pub(crate) use login::Login;
pub(crate) use mcpweave_fixture::{ACCEPT, ASKABLE, ELICIT, ask, until_tools};
pub(crate) use route::{every_front, every_route, front_and_era_pairs};
pub(crate) use setup::{Front, Gateway, Setup};
