//! The calls of one attempt at a step, which decide whether there may be another.

use mcpweave_registry_core::Delivery;
use parking_lot::Mutex;

use super::Tool;

pub(super) struct Attempt<'a> {
    calls: Mutex<Vec<(Tool, Delivery)>>,
    /// The attempt at the step that runs this one's workflow.
    outer: Option<&'a Attempt<'a>>,
}

impl<'a> Attempt<'a> {
    pub(super) fn within(outer: Option<&'a Attempt<'a>>) -> Self {
        Self { calls: Mutex::default(), outer }
    }

    /// Takes note of a call that is about to be made.
    pub(super) fn add(&self, tool: &Tool) -> Delivery {
        let delivery = Delivery::default();
        for attempt in std::iter::successors(Some(self), |attempt| attempt.outer) {
            attempt.calls.lock().push((tool.clone(), delivery.clone()));
        }
        delivery
    }

    /// A tool that may have run, and that is not safe to run again.
    pub(super) fn unrepeatable_tool(&self) -> Option<String> {
        let calls = self.calls.lock();
        let mut ran = calls.iter().filter(|(_, delivery)| delivery.may_have_run());
        ran.find(|(tool, _)| !tool.is_safe_to_repeat()).map(|(tool, _)| tool.name.clone())
    }
}
