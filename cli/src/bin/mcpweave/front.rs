//! The flags of the commands that serve clients, and serving on stdio or HTTP as they specify.

use std::{env, net::IpAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use clap::{Args, builder::NonEmptyStringValueParser};
use mcpweave::{
    AdminSite, Directory, FrontOptions, HttpFront, IdentityProvider, Provider, ServeError,
    serve_stdio,
};

use crate::args::seconds;

#[derive(Args)]
pub(crate) struct Front {
    /// Serve streamable HTTP at /mcp, in place of stdio; a bare port is on loopback
    #[arg(long, value_name = "[HOST:]PORT", value_parser = address)]
    pub(crate) http: Option<String>,
    /// Until a token is set or created, accept requests from anyone: other users, proxies and other
    /// machines
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Accept JWTs from this identity provider
    #[arg(long, value_name = "URL", requires_all = ["http", "audience"], conflicts_with = "no_auth")]
    oidc_issuer: Option<String>,
    /// The `aud` that those JWTs must have, ideally the URL by which clients reach the gateway
    #[arg(long, value_name = "AUDIENCE", requires = "oidc_issuer", value_parser = NonEmptyStringValueParser::new())]
    audience: Option<String>,
    /// What clients must put before a scope when they ask that provider, such as api://mcpweave/
    #[arg(long, value_name = "PREFIX", requires = "oidc_issuer")]
    scope_prefix: Option<String>,
    /// Let a JWT's scopes alone decide what it reaches, without grants. Use this only if the provider
    /// decides who gets which scope
    #[arg(long, requires = "oidc_issuer")]
    trust_scopes: bool,
    /// The gateway's own client at that provider, which tells who opens a link to sign in to a
    /// service. Its secret, if it has one, goes in MCPWEAVE_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// The address of a proxy on another machine whose X-Forwarded-For says where a request is from
    #[arg(long, value_name = "IP", requires = "http")]
    trusted_proxy: Vec<IpAddr>,
    /// Another host name by which clients reach this machine; every request then needs a token
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// A web origin whose pages may connect, such as https://app.example.com
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
    /// Where other replicas reach this one, such as http://10.0.0.5:8080; without a port, at the one
    /// that it listens on [default: the address that it listens on]
    #[arg(long, value_name = "URL", requires = "http", value_parser = advertised_address)]
    advertise: Option<String>,
    /// How many threads relay calls. One is cheapest, and handles tens of thousands of calls a
    /// second
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..), help_heading = "Limits")]
    pub(crate) threads: u8,
    /// The largest request to accept from a client [default: 16 MiB]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_request_bytes: Option<usize>,
    /// How much unread output may queue for clients before large results are dropped [default: 256
    /// MiB]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_unread_bytes: Option<usize>,
    /// How long a call waits for an answer to a server's question, an approval or a sign-in [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    pub(crate) input_wait: Option<Duration>,
    /// The maximum number of HTTP connections; at the limit, idle ones are closed [default: 30000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_connections: Option<usize>,
    /// The maximum number of HTTP sessions [default: 10000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_sessions: Option<usize>,
    /// How long an HTTP session lasts without a request or an open stream [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    session_idle: Option<Duration>,
    /// How long calls in flight may continue once the gateway is stopping [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    drain: Option<Duration>,
    /// How long requests are still served while PostgreSQL is out of reach [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    max_outage: Option<Duration>,
}

impl Front {
    /// Serves `provider` until `stop`. The address is bound first, so that no server is started if
    /// the port is in use.
    pub(crate) async fn serve(
        &self,
        defaults: FrontOptions,
        provider: impl Future<Output = Result<Arc<dyn Provider>>>,
        directory: Option<Arc<dyn Directory>>,
        admin: Option<Arc<dyn AdminSite>>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let options = self.apply_to(defaults)?;
        let bound = match &self.http {
            Some(address) => {
                Some(HttpFront::bind(address, options.clone()).await.map_err(with_fix)?)
            }
            None => None,
        };
        let mut stop = pin!(stop);
        let provider = tokio::select! {
            provider = provider => provider?,
            () = &mut stop => return Ok(()),
        };
        let Some(mut front) = bound else {
            return Ok(serve_stdio(provider, &options, stop).await?);
        };
        if let Some(directory) = directory {
            front = front.with_directory(directory);
        }
        let auth_note = if front.needs_token() { " (with a token)" } else { "" };
        tracing::info!("listening on http://{}/mcp{auth_note}", front.address());
        if let Some(admin) = admin {
            tracing::info!("the dashboard is at http://{}/ui", front.address());
            front = front.with_admin(admin);
        }
        front.serve(provider, stop).await;
        Ok(())
    }

    pub(crate) fn needs_grants(&self) -> bool {
        self.oidc_issuer.is_some() && !self.trust_scopes
    }

    fn apply_to(&self, mut options: FrontOptions) -> Result<FrontOptions> {
        if let Some(token) = env::var_os("MCPWEAVE_TOKEN").filter(|_| self.http.is_some()) {
            // An empty token is most likely a secret that failed to load, and must not turn
            // authentication off.
            let token = token.to_str().map(str::trim).filter(|token| {
                !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())
            });
            let problem =
                "MCPWEAVE_TOKEN is empty, or is not one word of ASCII; correct it or unset it";
            options.token = Some(token.ok_or_else(|| anyhow!(problem))?.into());
        }
        let provider = self.oidc_issuer.as_ref().zip(self.audience.as_ref());
        options.identity_provider =
            provider.map(|(issuer, audience)| IdentityProvider::new(issuer, audience));
        if let Some((provider, prefix)) =
            options.identity_provider.as_mut().zip(self.scope_prefix.as_ref())
        {
            // Entra ID shows an application's URI without the slash.
            let joint =
                if prefix.contains("://") && !prefix.ends_with(['/', '.', ':']) { "/" } else { "" };
            provider.scope_prefix = format!("{prefix}{joint}");
        }
        if let Some(provider) = &mut options.identity_provider {
            (provider.trusts_scopes, provider.client_id) =
                (self.trust_scopes, self.oidc_client_id.clone());
            provider.client_secret = env::var("MCPWEAVE_OIDC_CLIENT_SECRET")
                .ok()
                .filter(|it| !it.is_empty())
                .map(Into::into);
        }
        options.trusted_proxies = self.trusted_proxy.clone();
        options.no_auth = self.no_auth;
        options.allowed_hosts = self.allow_host.clone();
        options.allowed_origins = self.allow_origin.clone();
        options.max_request_bytes = self.max_request_bytes.unwrap_or(options.max_request_bytes);
        options.max_unread_bytes = self.max_unread_bytes.unwrap_or(options.max_unread_bytes);
        options.input_wait = self.input_wait.unwrap_or(options.input_wait);
        options.max_connections = self.max_connections.unwrap_or(options.max_connections);
        options.max_sessions = self.max_sessions.unwrap_or(options.max_sessions);
        options.session_idle = self.session_idle.unwrap_or(options.session_idle);
        options.drain = self.drain.unwrap_or(options.drain);
        options.max_outage = self.max_outage.unwrap_or(options.max_outage);
        options.advertise = self.advertise.clone();
        Ok(options)
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    let port = text.rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
    port.map(|_| text.to_owned()).ok_or("give a port, such as 8080, or HOST:PORT")
}

/// Returns the `HOST` or `HOST:PORT` in `text`.
fn advertised_address(text: &str) -> Result<String, &'static str> {
    if text.starts_with("https://") {
        return Err(
            "give this replica's own http:// address, and not a proxy's; replicas encrypt their traffic themselves",
        );
    }
    let address =
        text.trim().trim_start_matches("http://").trim_end_matches('/').trim_end_matches("/mcp");
    let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unzip();
    let host = host.unwrap_or(address);
    let is_valid = !["", "0.0.0.0", "[::]"].contains(&host)
        && !host.contains(['/', '@', ' '])
        && (host.starts_with('[') || !host.contains(':'))
        && port.is_none_or(|port| port.parse::<std::num::NonZeroU16>().is_ok());
    is_valid
        .then(|| address.to_owned())
        .ok_or("give an address that other machines can reach, such as http://10.0.0.5:8080")
}

fn with_fix(error: ServeError) -> anyhow::Error {
    match error {
        ServeError::Unprotected(_) => {
            anyhow!(
                "{error}; give only a port to stay on loopback, run `mcpweave token create`, or add --no-auth"
            )
        }
        ServeError::Listen { .. } => anyhow!("{error}; give --http a free PORT or HOST:PORT"),
        _ => error.into(),
    }
}
