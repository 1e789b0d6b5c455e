//! The safeguards of the process that started a run, which apply until the run ends.

use mcpweave_registry_core::{Registry, config::Diagnostic};
use serde::{Deserialize, Serialize};

use super::BoundWorkflow;

/// What a process needs in order to resume a run. Stored journals depend on this format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Safeguards {
    /// The lock is enforced on tools.
    pub locked: bool,
    /// Servers inherit only the credentials that their entries name.
    pub shared: bool,
}

impl Safeguards {
    pub(super) fn of(registry: &Registry) -> Self {
        Self { locked: registry.is_screened(), shared: registry.is_shared() }
    }

    /// Fails if `bound` could do more in `registry` than it could where it began.
    pub(crate) async fn check(
        self,
        registry: &Registry,
        bound: &BoundWorkflow,
    ) -> Result<(), Diagnostic> {
        let refuse = |problem: String| {
            let fix = "resume it through its gateway, or with `mcpweave workflow resume`";
            Err(Diagnostic::error(problem).with_fix(fix))
        };
        if self.locked && !registry.is_screened() {
            return refuse(
                "the run began with the lock enforced, and this process does not enforce it".into(),
            );
        }
        if self.shared && !registry.is_shared() {
            for service in bound.services.values() {
                if service.inherits_unnamed_credentials().await {
                    let service = service.id();
                    return refuse(format!(
                        "here {service} would inherit credentials that the run's gateway withholds from it"
                    ));
                }
            }
        }
        Ok(())
    }
}
