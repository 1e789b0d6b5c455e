//! What `add` says about a REST API: its address, its tools and their cost.

use anyhow::{Result, bail};
use mcpweave::{
    Added, ServiceId, ServiceInfo, Weave,
    composite::Cost,
    config::{Diagnostic, Endpoint, Entry, masked},
    openapi::{Report, SpecError},
};
use serde_json::{Value, json};

/// Above either of these, a model chooses worse, and some clients drop tools.
const MANY_TOOLS: usize = 40;
const MANY_TOKENS: usize = 20_000;
const MAX_WARNINGS: usize = 5;

#[derive(Default)]
pub(super) struct Apis {
    summaries: Vec<Summary>,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// Why a spec is wrong, and not just unavailable.
    refusal: Option<String>,
}

struct Summary {
    service: ServiceId,
    base_url: String,
    cost: Cost,
    withheld_writes: usize,
}

impl Apis {
    /// Loads the spec of each REST API among `planned`. One that does not load is a warning.
    pub(super) async fn inspect(weave: &Weave, planned: &Added, dry_run: bool) -> Self {
        let mut apis = Self::default();
        for (info, _) in &planned.services {
            let is_api =
                |entry: &&Entry| entry.enabled && matches!(entry.endpoint, Endpoint::OpenApi(_));
            let Some(entry) = info.entry().ok().filter(is_api) else { continue };
            match weave.inspect_api(info.id(), entry, dry_run).await {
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

    pub(super) fn or_refuse(self) -> Result<Self> {
        match &self.refusal {
            Some(refusal) => bail!("{refusal}\nnothing was added"),
            None => Ok(self),
        }
    }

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
        self.summaries.push(Summary {
            service: info.id().clone(),
            base_url,
            cost,
            withheld_writes,
        });
    }

    /// Adds `apis` to the command's JSON, if there are any.
    pub(super) fn added_to(&self, mut document: Value) -> Value {
        for Summary { service, base_url, cost, withheld_writes } in &self.summaries {
            document["apis"][&service.name] = json!({
                "base_url": base_url,
                "tools": cost.tools.len(),
                "tokens": cost.tokens,
                "withheld_writes": withheld_writes,
            });
        }
        document
    }

    pub(super) fn describe(&self, info: &ServiceInfo) -> String {
        let Some(api) = self.summaries.iter().find(|it| it.service == *info.id()) else {
            return String::new();
        };
        let (tools, tokens) = (api.cost.tools.len(), api.cost.tokens);
        let noun = if tools == 1 { "tool" } else { "tools" };
        let writes = match api.withheld_writes {
            0 => String::new(),
            count => format!("; --writes would add {count}"),
        };
        format!("  {tools} {noun} and {tokens} tokens, from {}{writes}\n", api.base_url)
    }
}
