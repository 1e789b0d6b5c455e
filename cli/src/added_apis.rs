//! What a user is told about a REST API that they add: its address, its tools and their cost.

use std::fmt;

use mcpweave_composite::Cost;
use mcpweave_openapi_forge::{Report, SpecError};
use mcpweave_registry_core::{
    Added, ServiceId, ServiceInfo,
    config::{Diagnostic, Endpoint, Entry, masked},
};

use crate::Weave;

/// Above either of these, a model chooses worse, and some clients drop tools.
const MANY_TOOLS: usize = 40;
const MANY_TOKENS: usize = 20_000;
const MAX_WARNINGS: usize = 5;

/// What there is to say about the REST APIs among some added services.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct AddedApis {
    /// A summary of each API whose spec has loaded.
    pub summaries: Vec<ApiSummary>,
    /// Warnings and notes.
    pub diagnostics: Vec<Diagnostic>,
    /// Why a spec is wrong, and not just unavailable.
    pub refusal: Option<String>,
}

/// The address, the tools and the cost of a REST API.
#[derive(Debug)]
#[non_exhaustive]
pub struct ApiSummary {
    /// The API's service.
    pub service: ServiceId,
    /// Its address, with secrets masked.
    pub base_url: String,
    /// Its tools, and what they cost.
    pub cost: Cost,
    /// How many more tools it would have with `writes`.
    pub withheld_writes: usize,
}

impl Weave {
    /// Loads the spec of each REST API among `planned`, as [`inspect_api`](Self::inspect_api) does. One that does not load is a warning.
    pub async fn inspect_apis(&self, planned: &Added, dry_run: bool) -> AddedApis {
        let mut apis = AddedApis::default();
        for (info, _) in &planned.services {
            let is_api =
                |entry: &&Entry| entry.enabled && matches!(entry.endpoint, Endpoint::OpenApi(_));
            let Some(entry) = info.entry().ok().filter(is_api) else { continue };
            match self.inspect_api(info.id(), entry, dry_run).await {
                Ok(report) => apis.add(info, entry, report),
                Err(cause) => {
                    let warning = Diagnostic::warning(format!("it has no tools yet: {cause}"));
                    apis.diagnostics.push(warning.for_service(info.name()));
                    if let SpecError::Invalid(_) = cause {
                        apis.refusal = Some(format!("{}: {cause}", info.name()));
                    }
                }
            }
        }
        apis
    }
}

impl AddedApis {
    fn add(&mut self, info: &ServiceInfo, entry: &Entry, mut report: Report) {
        report.tools.retain(|tool| entry.tools.allows(tool.key()));
        let (cost, mut found) = (Cost::of(&report.tools), report.diagnostics);
        if let more @ 1.. = found.len().saturating_sub(MAX_WARNINGS) {
            found.truncate(MAX_WARNINGS);
            found.push(Diagnostic::note(format!("`mcpweave check` has {more} more warnings")));
        }
        if cost.tools.len() > MANY_TOOLS || cost.tokens > MANY_TOKENS {
            let fix = "serve it with --search, choose tools in a composite (`mcpweave composite init`), \
                       or set `include_tags`";
            found.push(Diagnostic::note("that is a lot for a model's context").with_fix(fix));
        }
        self.diagnostics.extend(found.into_iter().map(|it| it.for_service(info.name())));
        // The entry's own `base_url` is shown with its variables, which may be secret.
        let own = entry.to_masked_value().get("base_url").cloned();
        let base_url = own.unwrap_or_else(|| masked(report.base_url.into()));
        let base_url = base_url.as_str().unwrap_or_default().to_owned();
        let withheld_writes = report.withheld_writes;
        self.summaries.push(ApiSummary {
            service: info.id().clone(),
            base_url,
            cost,
            withheld_writes,
        });
    }
}

impl fmt::Display for ApiSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tools, tokens) = (self.cost.tools.len(), self.cost.tokens);
        let noun = if tools == 1 { "tool" } else { "tools" };
        write!(f, "{tools} {noun} and {tokens} tokens, from {}", self.base_url)
    }
}
