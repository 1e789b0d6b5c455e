//! Tracks the calls made by one attempt at a step, which decide whether it may be retried.

use mcpweave_registry_core::Delivery;
use parking_lot::Mutex;

use super::Tool;

pub(super) struct Attempt<'a> {
    calls: Mutex<Vec<(Tool, Delivery)>>,
    /// In a nested workflow, the attempt at the parent step.
    outer: Option<&'a Attempt<'a>>,
}

impl<'a> Attempt<'a> {
    pub(super) fn within(outer: Option<&'a Attempt<'a>>) -> Self {
        Self { calls: Mutex::default(), outer }
    }

    /// Records a call that is about to be made.
    pub(super) fn add(&self, tool: &Tool) -> Delivery {
        let delivery = Delivery::default();
        for attempt in std::iter::successors(Some(self), |attempt| attempt.outer) {
            attempt.calls.lock().push((tool.clone(), delivery.clone()));
        }
        delivery
    }

    /// Returns the name of a tool that may have run and is not safe to run again.
    pub(super) fn unrepeatable_tool(&self) -> Option<String> {
        let calls = self.calls.lock();
        let mut ran = calls.iter().filter(|(_, delivery)| delivery.may_have_run());
        ran.find(|(tool, _)| !tool.is_safe_to_repeat()).map(|(tool, _)| tool.name.clone())
    }
}
