//! Puts into words what an import or a removal means for the clients' servers.

use mcpweave_config::{Client, Diagnostic};

use super::{Found, Outcome, Survey};
use crate::{Machine, ServiceRef};

/// What an import does with one server.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ImportRow<'a> {
    /// The server.
    pub found: &'a Found,
    /// The name that it has in the registry.
    pub name: &'a str,
    /// `added`, `replaced`, `merged`, `conflict` or `unchanged`.
    pub outcome: &'static str,
    /// What else its owner should know.
    pub detail: Option<String>,
}

impl Survey {
    /// Describes each server. `outcomes` has one for each, in order.
    pub fn rows<'a>(&'a self, outcomes: &'a [Outcome]) -> Vec<ImportRow<'a>> {
        self.servers.iter().zip(outcomes).map(|(found, outcome)| self.row(found, outcome)).collect()
    }

    fn row<'a>(&self, found: &'a Found, outcome: &'a Outcome) -> ImportRow<'a> {
        let name =
            if let Outcome::Added { name, .. } = outcome { name } else { &found.service.name };
        let (outcome, detail) = match outcome {
            Outcome::Added { twin, .. } => {
                ("added", twin.as_ref().map(|twin| format!("the same server as `{twin}`")))
            }
            Outcome::Replaced => ("replaced", None),
            Outcome::Merged => ("merged", None),
            Outcome::Conflict { keys, other } => {
                let other = other
                    .and_then(|it| self.servers.get(it))
                    .map_or("the registry", |it| it.client.as_str());
                ("conflict", Some(format!("differs from {other}'s in `{}`", keys.join("`, `"))))
            }
            Outcome::Unchanged => ("unchanged", None),
        };
        let off = found.off.or((!found.service.entry.enabled).then_some("its entry says so"));
        let off = off.filter(|_| ["added", "replaced", "merged"].contains(&outcome));
        let details: Vec<_> =
            off.map(|reason| format!("disabled: {reason}")).into_iter().chain(detail).collect();
        ImportRow { found, name, outcome, detail: details.first().map(|_| details.join("; ")) }
    }
}

impl Machine {
    /// Returns a warning for each client's entry that still points at a service that was removed.
    pub fn dead_entries(&self, removed: &ServiceRef) -> Vec<Diagnostic> {
        let survey = self.servers(Client::ALL);
        let dead = survey.stand_ins().iter().filter(|(_, target)| target == removed);
        let warnings = dead.map(|(found, _)| {
            let problem =
                Diagnostic::warning(format!("the entry `{}` no longer starts", found.service.name));
            problem.in_file(&found.file).with_fix(format!("remove it in {} too", found.client))
        });
        warnings.collect()
    }
}
