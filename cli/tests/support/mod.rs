//! Starting the gateway in each way that it can be reached.

mod home;
mod login;
mod route;
mod setup;
pub(crate) mod team;

pub(crate) use home::{Home, Outcome, finish};
pub(crate) use login::Login;
pub(crate) use mcpweave_fixture::{ACCEPT, ASKABLE, ELICIT, ask, until_tools};
pub(crate) use route::{every_front, every_route, front_and_era_pairs};
pub(crate) use setup::{Front, Gateway, Setup};

/// The entry of `server`, with further `settings`.
pub(crate) fn with(
    server: &mcpweave_fixture::Fixture,
    settings: serde_json::Value,
) -> serde_json::Value {
    let mut entry = server.entry();
    entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    entry
}
