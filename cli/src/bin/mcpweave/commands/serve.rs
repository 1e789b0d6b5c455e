use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use clap::Args;
use mcpweave::{FrontOptions, HttpFront, Options, Provider, Scope, ServeError, serve_stdio};

use crate::{
    app::App,
    args::{Services, seconds},
    signals::Stop,
};

#[derive(Args)]
pub(crate) struct Serve {
    /// Serve streamable HTTP at /mcp, in place of stdio; a bare port is on loopback
    #[arg(long, value_name = "[HOST:]PORT", value_parser = address)]
    pub(crate) http: Option<String>,
    /// Serve only this service, with its names unchanged
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    service: Option<String>,
    /// Serve an address that other machines can reach, to anyone
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// A further name by which clients reach this machine
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// A further origin, such as https://app.example.com, from which requests may come
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
    #[command(flatten)]
    services: Services,
    /// The largest request that is taken from a client [default: 16 MiB]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_request_bytes: Option<usize>,
    /// How many HTTP sessions there may be [default: 10000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_sessions: Option<usize>,
    /// How long an HTTP session lasts without a request or an open stream [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    session_idle: Option<Duration>,
    /// How long calls in flight may go on once the gateway is stopping [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    drain: Option<Duration>,
}

impl Serve {
    pub(crate) async fn run(self, app: &App, stop: Stop) -> Result<ExitCode> {
        let options = self.front_options();
        let registry = app.open(&self.services, Options::default()).await?;
        let scope = app.scope_of(registry);
        match &self.http {
            None => serve_stdio(self.surface(&scope).await?, &options, stop.requested()).await?,
            Some(address) => {
                // Bound first, so that a port in use starts no server.
                let mut front = HttpFront::bind(address, options).await.map_err(with_fix)?;
                if app.global.agent.is_none() && self.service.is_none() {
                    front = front.with_directory(Arc::new(registry.clone()));
                }
                let surface = self.surface(&scope).await?;
                tracing::info!("listening on http://{}/mcp", front.address());
                front.serve(surface, stop.requested()).await;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn surface(&self, scope: &Scope) -> Result<Arc<dyn Provider>> {
        if let Some(name) = &self.service {
            return Ok(scope.serve_service(name).await?);
        }
        if scope.list_services().await?.is_empty() {
            tracing::warn!("there are no services here yet; any that are added will be served");
        }
        Ok(scope.serve().await?)
    }

    fn front_options(&self) -> FrontOptions {
        let mut options = FrontOptions::default();
        options.no_auth = self.no_auth;
        options.allowed_hosts = self.allow_host.clone();
        options.allowed_origins = self.allow_origin.clone();
        options.max_request_bytes = self.max_request_bytes.unwrap_or(options.max_request_bytes);
        options.max_sessions = self.max_sessions.unwrap_or(options.max_sessions);
        options.session_idle = self.session_idle.unwrap_or(options.session_idle);
        options.drain = self.drain.unwrap_or(options.drain);
        options
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let port = text.rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
    port.map(|_| text.to_owned()).ok_or("give a port, such as 8080, or HOST:PORT")
}

fn with_fix(error: ServeError) -> anyhow::Error {
    match error {
        ServeError::Unprotected(_) => {
            anyhow!("{error}; give only a port to stay on loopback, or add --no-auth")
        }
        _ => anyhow!("{error}; give --http a free PORT or HOST:PORT"),
    }
}
