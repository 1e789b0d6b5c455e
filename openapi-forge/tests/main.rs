//! Specs in, tools out, against an API that each test scripts.

mod forge {
    mod bodies;
    mod choosing;
    mod credentials;
    mod hosts;
    mod pages;
    mod parameters;
    mod reading;
    mod replies;
    mod schemas;
    mod support;
}
