//! What a client gets from a server behind a registry, through each front and in each era.

mod ambiguity;
mod batches;
mod both_eras;
mod cancellation;
mod completion;
mod definitions;
mod eras;
mod fidelity;
mod guards;
mod input;
mod list_changes;
mod logging;
mod mirrored_headers;
mod naming;
mod progress;
mod prompts_and_resources;
mod request_state;
mod shared_uris;
mod sharing;
mod subscriptions;
