//! Black-box tests: the real binary between a raw client and scripted servers.

mod support;

mod access {
    mod calls;
    mod door;
    mod identity;
    mod login;
    mod masking;
    #[cfg(unix)]
    mod secrets;
    mod tokens;
}

mod behaviour {
    mod ambiguity;
    mod batches;
    mod both_eras;
    mod cancellation;
    mod commands;
    mod completion;
    mod definitions;
    mod eras;
    mod fidelity;
    mod guards;
    mod input;
    #[cfg(unix)]
    mod isolation;
    #[cfg(target_os = "linux")]
    mod limits;
    mod list_changes;
    mod logging;
    mod mirrored_headers;
    mod naming;
    mod progress;
    mod prompts_and_resources;
    mod request_state;
    mod shared_uris;
    mod sharing;
    #[cfg(unix)]
    mod shutdown;
    mod subscriptions;
    mod upstream_failures;
}

#[cfg(target_os = "linux")]
mod clients {
    mod import;
    mod install;
}

mod composite {
    mod commands;
    mod daas;
    mod project;
    mod protocol;
    mod resumed;
    mod runs;
    mod serving;
    mod walkthrough;
}

mod context {
    mod budgets;
    mod check;
    mod lock;
    mod pins;
    mod results;
    mod search;
}

mod forge {
    mod command;
    mod exclusions;
    mod service;
    mod steps;
}

mod manual {
    #[cfg(target_os = "linux")]
    mod guides;
    mod schemas;
    mod terminal;
}

mod registry {
    mod adding;
    mod doors;
    mod environment;
    mod failures;
    mod gateways;
    #[cfg(target_os = "linux")]
    mod recursion;
    mod released;
    mod retention;
    mod routes;
    mod walkthrough;
}
