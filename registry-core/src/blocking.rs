//! The registry for code that has no async runtime.
//!
//! Each method mirrors the one of the same name in [`crate::Scope`]. Never call it from async code.

use std::sync::Arc;

use serde_json::Value;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::{
    Added, CallContext, Definition, Error, Json, NewServices, Object, Request, ServiceDetails,
    ServiceInfo, ServiceStatus, Wait,
    config::{Diagnostic, Source},
    storage::LogLine,
};

/// A [`crate::Registry`] with its own thread, which supervises the services between calls.
///
/// Dropping the last clone and all its scopes stops the services and waits until they have stopped.
#[derive(Clone)]
pub struct Registry(Arc<Running>);

struct Running {
    registry: crate::Registry,
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Registry {
    /// Starts a runtime and runs `opening` on it, such as
    /// `mcpweave_registry_core::Registry::builder().open()`.
    pub fn open(
        opening: impl Future<Output = Result<impl Into<crate::Registry>, Error>>,
    ) -> Result<Self, Error> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(Error::Runtime)?;
        let (registry, handle) = (runtime.block_on(opening)?.into(), runtime.handle().clone());
        Ok(Self(Arc::new(Running { registry, handle, runtime: Some(runtime) })))
    }

    /// Returns the scope of the global services.
    pub fn for_store(&self) -> Scope {
        Scope { scope: self.0.registry.for_store(), running: self.0.clone() }
    }

    /// Returns the scope of one agent's services.
    pub fn for_agent(&self, id: impl Into<String>) -> Scope {
        Scope { scope: self.0.registry.for_agent(id), running: self.0.clone() }
    }

    /// Returns the scope of the nearest project at or above `folder`.
    pub fn for_project(&self, folder: impl AsRef<std::path::Path>) -> Scope {
        Scope { scope: self.0.registry.for_project(folder), running: self.0.clone() }
    }

    /// Runs `work` to its end on this registry's runtime, for what has no blocking form.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.handle.block_on(work)
    }

    /// Stops every service that this process runs, and flushes the journal.
    pub fn shutdown(&self) {
        self.0.handle.block_on(self.0.registry.shutdown());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Blocking in async code would panic. Shutting down the runtime still kills the servers.
        if Handle::try_current().is_err() {
            self.handle.block_on(self.registry.shutdown());
        }
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A [`crate::Scope`] whose methods block.
#[derive(Clone)]
pub struct Scope {
    scope: crate::Scope,
    running: Arc<Running>,
}

macro_rules! mirror {
    ($(fn $verb:ident($($argument:ident: $type:ty),*) -> $outcome:ty;)*) => {$(
        #[doc = concat!("See [`crate::Scope::", stringify!($verb), "`].")]
        pub fn $verb(&self, $($argument: $type),*) -> Result<$outcome, Error> {
            self.running.handle.block_on(self.scope.$verb($($argument),*))
        }
    )*};
}

impl Scope {
    mirror! {
        fn add_service(services: impl Into<NewServices>) -> Added;
        fn wait_service(wait: impl Into<Wait>) -> ServiceStatus;
        fn update_service(name: &str, entry: impl Into<Source>) -> Vec<Diagnostic>;
        fn patch_service(name: &str, patch: impl Into<Source>) -> Vec<Diagnostic>;
        fn edit_service(name: &str, version: u64, entry: impl Into<Source>) -> Vec<Diagnostic>;
        fn enable_service(name: &str) -> ();
        fn disable_service(name: &str) -> ();
        fn enable_tools(name: &str, glob: &str) -> ();
        fn disable_tools(name: &str, glob: &str) -> ();
        fn restart_service(name: &str) -> ();
        fn delete_service(name: &str) -> ();
        fn force_delete_service(name: &str) -> Vec<String>;
        fn show_config() -> Value;
        fn show_config_with_secrets() -> Value;
        fn reset_config() -> usize;
        fn get_service(name: &str) -> ServiceInfo;
        fn get_service_info(name: &str) -> ServiceDetails;
        fn get_service_status(name: &str) -> ServiceStatus;
        fn list_services() -> Vec<ServiceInfo>;
        fn list_statuses() -> Vec<(String, ServiceStatus)>;
        fn logs(service: Option<&str>, after: Option<u64>, limit: usize) -> Vec<LogLine>;
        fn list_tools() -> Vec<Definition>;
        fn call_tool(tool: &str, arguments: impl Into<Json>) -> Object;
        fn request(request: Request, context: &CallContext) -> Object;
    }
}
