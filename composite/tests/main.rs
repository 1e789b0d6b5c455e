//! Composites and workflows over providers that live in the test.
