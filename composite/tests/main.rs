//! Composites and workflows over servers that live in the test.

mod composite {
    mod chains;
    mod confinement;
    mod control;
    mod curation;
    mod laws;
    mod management;
    mod manifests;
    mod references;
    mod runs;
    mod server;
    mod support;
    mod workflows;
}
