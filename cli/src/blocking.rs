//! The library for code that has no async runtime.
//!
//! Each method mirrors the async one of the same name. Never call it from async code.

use std::{ops::Deref, path::Path, sync::Arc};

use mcpweave_composite::{
    self as composite, Manifest, Revision, Run, RunRequest, Saved, WorkflowRecord,
};
pub use mcpweave_registry_core::blocking::Scope;
use mcpweave_registry_core::{self as core, config::Source};
use serde_json::Value;

use crate::{CallContext, Definition, Error, Json, Object, ServiceStatus, Weave};

/// Like [`crate::open`]. For other options, pass [`crate::Options::open`] to [`Registry::open`].
pub fn open(database: impl AsRef<Path>) -> Result<Registry, Error> {
    Registry::open(crate::open(database))
}

/// A [`Weave`] with its own thread. It dereferences to the registry of services, which has the scopes.
///
/// Dropping the last clone and all that it has returned stops the services, and waits for that.
#[derive(Clone)]
pub struct Registry(Arc<Opened>);

struct Opened {
    weave: Weave,
    registry: core::blocking::Registry,
}

impl Registry {
    /// Starts a runtime and runs `opening` on it.
    pub fn open(opening: impl Future<Output = Result<Weave, Error>>) -> Result<Self, Error> {
        let mut opened = None;
        let registry =
            core::blocking::Registry::open(async { Ok(opened.insert(opening.await?).clone()) })?;
        let weave = opened.ok_or_else(|| Error::Runtime(std::io::ErrorKind::Interrupted.into()))?;
        Ok(Self(Arc::new(Opened { weave, registry })))
    }

    /// Returns a handle to the composites.
    pub fn composites(&self) -> Composites {
        Composites { inner: self.0.weave.composites(), registry: self.clone() }
    }

    /// Returns a handle to the workflows and their runs.
    pub fn workflows(&self) -> Workflows {
        Workflows { inner: self.0.weave.workflows(), registry: self.clone() }
    }

    /// Stops every service that this process runs, and writes out the journal.
    pub fn shutdown(&self) {
        self.block_on(self.0.weave.shutdown());
    }
}

impl Deref for Registry {
    type Target = core::blocking::Registry;

    fn deref(&self) -> &Self::Target {
        &self.0.registry
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        // The records of the last runs may not have been written yet. Blocking in async code would panic.
        if tokio::runtime::Handle::try_current().is_err() {
            self.registry.block_on(self.weave.composites().shutdown());
        }
    }
}

/// [`composite::Composites`] whose methods block.
#[derive(Clone)]
pub struct Composites {
    inner: composite::Composites,
    registry: Registry,
}

/// [`composite::Workflows`] whose methods block.
#[derive(Clone)]
pub struct Workflows {
    inner: composite::Workflows,
    registry: Registry,
}

macro_rules! mirror {
    ($handle:ident: $(fn $verb:ident($($argument:ident: $type:ty),*) -> $outcome:ty;)*) => {
        impl $handle {$(
            #[doc = concat!("See [`composite::", stringify!($handle), "::", stringify!($verb), "`].")]
            pub fn $verb(&self, $($argument: $type),*) -> Result<$outcome, composite::Error> {
                self.registry.block_on(self.inner.$verb($($argument),*))
            }
        )*}
    };
}

mirror! {
    Composites:
    fn create(manifest: impl Into<Source>) -> Saved<Manifest>;
    fn update(name: &str, changes: impl Into<Source>) -> Saved<Manifest>;
    fn delete(name: &str) -> ();
    fn get(name: &str) -> Manifest;
    fn list() -> Vec<Manifest>;
    fn add_upstream(composite: &str, upstream: impl Into<Source>) -> Saved<Manifest>;
    fn remove_upstream(composite: &str, key: &str) -> Saved<Manifest>;
    fn add_tool(composite: &str, key: &str, tool: &str, alias: Option<&str>) -> Saved<Manifest>;
    fn remove_tool(composite: &str, key: &str, tool: &str) -> Saved<Manifest>;
    fn add_chain(composite: &str, chain: impl Into<Source>) -> Saved<Manifest>;
    fn remove_chain(composite: &str, name: &str) -> Saved<Manifest>;
    fn available_tools(composite: &str, key: &str, query: &str) -> Vec<Definition>;
    fn statuses(composite: &str) -> Vec<(String, ServiceStatus)>;
    fn list_tools(composite: &str) -> Vec<Definition>;
    fn call_tool(composite: &str, tool: &str, arguments: impl Into<Json>) -> Object;
}

mirror! {
    Workflows:
    fn register(new: impl Into<Revision>) -> Saved<WorkflowRecord>;
    fn update(name: &str, changes: impl Into<Revision>) -> Saved<WorkflowRecord>;
    fn delete(name: &str, version: Option<u32>) -> Saved<usize>;
    fn get(name: &str, version: Option<u32>) -> WorkflowRecord;
    fn input_schema(name: &str, version: Option<u32>) -> Value;
    fn list() -> Vec<WorkflowRecord>;
    fn run(request: RunRequest, context: &CallContext) -> Run;
    fn resume(run_id: &str, approved: bool, context: &CallContext) -> Run;
    fn get_run(run_id: &str) -> Run;
    fn runs(workflow: Option<&str>, limit: usize) -> Vec<Run>;
    fn paused_runs(workflow: Option<&str>, limit: usize) -> Vec<Run>;
}
