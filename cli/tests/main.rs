//! Black-box tests: the real binary between a raw client and scripted servers.

mod support;

mod behaviour {
    mod ambiguity;
    mod cancellation;
    mod commands;
    mod definitions;
    mod fidelity;
    mod guards;
    mod list_changes;
    mod naming;
    mod progress;
    mod prompts_and_resources;
    mod sharing;
    #[cfg(unix)]
    mod shutdown;
    mod upstream_failures;
}

mod composite {
    mod commands;
    mod daas;
    mod project;
    mod runs;
    mod serving;
    mod walkthrough;
}

mod forge {
    mod command;
    mod service;
}

mod registry {
    mod adding;
    mod doors;
    mod environment;
    mod failures;
    mod gateways;
    mod released;
    mod routes;
    mod walkthrough;
}
