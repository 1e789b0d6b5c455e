//! The registry over a fake connector, on a paused clock.

mod adding;
mod fake;
mod gateways;
mod scopes;
mod supervision;
