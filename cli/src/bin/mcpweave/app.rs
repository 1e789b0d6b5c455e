//! What every command works with, and the promise that what it started is stopped.

use std::{cell::OnceCell, process::ExitCode};

use anyhow::{Result, anyhow};
use mcpweave::{Options, Registry, config::Severity};

use crate::{
    args::{Command, Global, Services},
    output::Output,
    signals::Stop,
};

pub(crate) struct App {
    pub(crate) output: Output,
    registry: OnceCell<Registry>,
}

impl App {
    pub(crate) fn new(_global: Global, output: Output) -> Self {
        Self { output, registry: OnceCell::new() }
    }

    pub(crate) async fn run(self, command: Command) -> Result<ExitCode> {
        // Servers run in process groups of their own, so the terminal's Ctrl-C reaches only us.
        let stop = Stop::listen()?;
        let outcome = match command {
            Command::Serve(serve) => serve.run(&self, stop).await,
            Command::Tools(tools) => until(stop, tools.run(&self)).await,
            Command::Call(call) => until(stop, call.run(&self)).await,
        };
        if let Some(registry) = self.registry.get() {
            registry.shutdown().await;
        }
        outcome
    }

    /// The options of a command that ends by itself.
    pub(crate) fn transient() -> Options {
        let mut options = Options::default();
        options.transient = true;
        options
    }

    pub(crate) async fn open(&self, services: &Services, defaults: Options) -> Result<&Registry> {
        let (registry, diagnostics) =
            services.apply_to(defaults).open_config(&services.config).await?;
        for diagnostic in diagnostics {
            match diagnostic.severity {
                Severity::Error => tracing::error!("{diagnostic}"),
                Severity::Warning => tracing::warn!("{diagnostic}"),
                Severity::Note => tracing::info!("{diagnostic}"),
            }
        }
        Ok(self.registry.get_or_init(|| registry))
    }
}

async fn until(stop: Stop, command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    tokio::select! {
        outcome = command => outcome,
        () = stop.requested() => Err(anyhow!("interrupted")),
    }
}
