//! The flags that say which tools a command works with.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use mcpweave::{Provider, Weave, composite::Manage};

use crate::app::App;

#[derive(Args)]
pub(crate) struct Surface {
    /// Only this composite's tools, workflows and prompt
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    pub(crate) composite: Option<String>,
    /// The management tools: off, read, edit, or full, which lets a model run programs
    /// [default: read for a composite, else off]
    #[arg(long, value_name = "LEVEL")]
    pub(crate) manage: Option<Manage>,
}

impl Surface {
    /// With services that start only once they are listed or called.
    pub(crate) async fn provider(&self, app: &App, weave: &Weave) -> Result<Arc<dyn Provider>> {
        let surface = match &self.composite {
            Some(name) => weave.composites().provider(name).await?,
            None => app.scope_of(weave).provider().await?,
        };
        Ok(self.managed(weave, surface))
    }

    pub(crate) fn managed(&self, weave: &Weave, surface: Arc<dyn Provider>) -> Arc<dyn Provider> {
        weave.composites().manage(surface, self.composite.as_deref(), self.manage)
    }
}
