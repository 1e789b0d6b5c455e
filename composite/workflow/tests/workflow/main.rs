//! Workflows over servers that live in the test.

mod checkpoints;
mod control;
mod references;
mod support;
