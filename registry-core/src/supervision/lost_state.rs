//! The clients whose own process has ended, and who have yet to be told.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::isolation::Owner;

/// Ten times the sessions that a front has by default. Those that have ended do not count.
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

    /// Why the state of `owner` was lost, if it was. It counts as told from now on.
    pub(super) fn take(&self, owner: &Owner) -> Option<String> {
        let mut lost = self.0.lock();
        let place = lost.iter().position(|(earlier, _)| earlier.is(owner))?;
        lost.remove(place).map(|(_, cause)| cause)
    }
}
