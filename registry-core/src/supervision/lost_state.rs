//! Tracks the clients whose per-client process has ended and who have not been told yet.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::isolation::Owner;

/// Ten times the gateway's default session limit. Sessions that have ended do not count.
const MAX_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct LostStates(Mutex<VecDeque<(Owner, String)>>);

impl LostStates {
    pub(super) fn add(&self, owner: Owner, cause: String) {
        let mut lost = self.0.lock();
        lost.retain(|(earlier, _)| earlier.may_return() && !earlier.is(&owner));
        if lost.len() == MAX_REMEMBERED {
            lost.pop_front();
        }
        if owner.may_return() {
            lost.push_back((owner, cause));
        }
    }

    /// Removes and returns the reason why `owner` lost its state, so that it is reported only once.
    pub(super) fn take(&self, owner: &Owner) -> Option<String> {
        let mut lost = self.0.lock();
        let place = lost.iter().position(|(earlier, _)| earlier.is(owner))?;
        lost.remove(place).map(|(_, cause)| cause)
    }
}
