//! The flags that say what a token or a grant reaches.

use std::time::Duration;

use clap::{Args, builder::NonEmptyStringValueParser};
use mcpweave::{Reach, Weave};

/// Gateways notice a change within 0.1 s. Waiting this long means that a change is in effect by
/// the time its command exits.
pub(crate) const PROPAGATION_DELAY: Duration = Duration::from_millis(250);

#[derive(Args)]
#[command(next_help_heading = "What it reaches; each may be repeated")]
pub(crate) struct ReachFlags {
    /// This composite, at /composites/NAME/mcp
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    composite: Vec<String>,
    /// This agent's services, at /agents/ID/mcp
    // The id makes this take the place of the global flag, which cannot be repeated.
    #[arg(id = "agent", long = "agent", value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    agent: Vec<String>,
    /// This service, at /services/NAME/mcp
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    service: Vec<String>,
    /// All of those, /mcp and /metrics
    #[arg(long, overrides_with = "all")]
    all: bool,
    /// /metrics
    #[arg(long, overrides_with = "metrics")]
    metrics: bool,
    /// The dashboard and the admin API, which --all does not include
    #[arg(long, overrides_with = "admin")]
    admin: bool,
}

impl ReachFlags {
    /// Returns `None` if no flag is given.
    pub(crate) fn reach(&self) -> Option<Reach> {
        let named =
            [("composites", &self.composite), ("agents", &self.agent), ("services", &self.service)];
        let surfaces = named.into_iter().flat_map(|(kind, names)| {
            names.iter().map(move |name| Reach::surface(format!("{kind}/{name}")))
        });
        let words = [
            (self.all, Reach::all()),
            (self.metrics, Reach::metrics()),
            (self.admin, Reach::admin()),
        ];
        let words = words.into_iter().filter_map(|(is_given, reach)| is_given.then_some(reach));
        surfaces.chain(words).reduce(|all, one| all.and(&one))
    }

    /// Warns of each surface that does not exist. That is not an error, since the surface may be in a
    /// config file or be created later.
    pub(crate) async fn warn_of_unknown(&self, weave: &Weave) {
        for name in &self.composite {
            if let Err(error) = weave.composites().get(name).await {
                tracing::warn!("{error}");
            }
        }
        for name in &self.service {
            if let Err(error) = weave.for_store().get_service_status(name).await {
                tracing::warn!("{error}");
            }
        }
        for agent in &self.agent {
            if weave.for_agent(agent).list_services().await.is_ok_and(|all| all.is_empty()) {
                tracing::warn!("the agent {agent} has no services yet");
            }
        }
    }
}
