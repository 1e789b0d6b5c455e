//! Composites and workflows over servers that live in the test.

mod composite {
    mod chains;
    mod check;
    mod confinement;
    mod curation;
    mod laws;
    mod lock;
    mod management;
    mod manifests;
    mod runs;
    mod search;
    mod server;
    mod support;
    mod workflows;
}
