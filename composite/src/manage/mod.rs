//! Creating, changing and running a registry's composites and workflows, from code and through
//! the management tools.

pub(crate) mod composites;
mod continuations;
pub(crate) mod saved;
mod shared_state;
pub(crate) mod tools;
pub(crate) mod workflows;
