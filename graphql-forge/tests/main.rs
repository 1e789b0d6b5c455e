//! Folders in, tools out, against an API that each test scripts.

mod forge {
    mod checking;
    mod classic;
    mod exploring;
    mod failures;
    mod inputs;
    mod output;
    mod pages;
    mod reloading;
    mod resources;
    mod scaffolding;
    mod support;
    #[cfg(unix)]
    mod tokens;
}
