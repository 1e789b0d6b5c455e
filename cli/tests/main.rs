//! Black-box tests: the real binary between a raw client and scripted servers.

mod support;

mod access {
    mod admission;
    mod browsers;
    mod calls;
    #[cfg(unix)]
    mod dashboard_crawl;
    mod identity;
    mod login;
    mod masking;
    mod providers;
    #[cfg(unix)]
    mod secrets;
    mod tokens;
}

#[cfg(unix)]
mod admin {
    mod access;
    mod changes;
    mod history;
    mod support;
}
mod behaviour {
    mod commands;
    mod eras;
    #[cfg(unix)]
    mod isolation;
    #[cfg(target_os = "linux")]
    mod limits;
    #[cfg(unix)]
    mod shutdown;
    mod upstream_failures;
}

#[cfg(target_os = "linux")]
mod clients {
    mod folders;
    mod import;
    mod install;
    mod native;
    mod projects;
    mod rules;
    mod uninstall;
    mod variables;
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

mod extensions {
    mod apps;
    mod tasks;
    mod unknown;
}

mod forge {
    mod command;
    mod exclusions;
    mod rest;
    mod service;
    mod steps;
}

mod manual {
    #[cfg(target_os = "linux")]
    mod guides;
    mod schemas;
    mod terminal;
}

#[cfg(target_os = "linux")]
mod network {
    mod connections;
    mod crowds;
    mod replies;
    mod storage;
    mod support;
    mod tls;
}

#[cfg(target_os = "linux")]
mod pool {
    mod lifecycle;
    mod on_demand;
    mod relaying;
    mod sharing;
    mod support;
}

mod registry {
    mod adding;
    #[cfg(unix)]
    mod backup;
    mod environment;
    mod failures;
    mod gateways;
    mod interfaces;
    mod own_parts;
    #[cfg(target_os = "linux")]
    mod recursion;
    mod released;
    mod retention;
    mod routes;
    mod typed_input;
    mod walkthrough;
}

#[cfg(unix)]
mod replicas {
    mod any_replica;
    mod postgres;
    mod restarts;
    mod stopping;
    mod support;
}

#[cfg(unix)]
mod team {
    mod approvals;
    mod audit;
    mod encryption;
    mod grants;
    mod own_logins;
    mod quotas;
    mod secrets;
    mod support;
    mod ways_of_calling;
}
