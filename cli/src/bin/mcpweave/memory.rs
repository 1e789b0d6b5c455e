//! The allocator, and giving its free memory back to the system.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use mimalloc::{MiMalloc, collect, option_get, option_set, sys::mi_option_purge_delay};
use tokio::{runtime::Handle, time::sleep};

// The system's allocator takes a seventh of a relayed call's time.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const STARTUP: Duration = Duration::from_secs(1);
const RELEASE_INTERVAL: Duration = Duration::from_secs(6);
/// A release costs more than all else that a gateway at rest does, and finds nothing without work.
const WORK_BETWEEN_RELEASES: Duration = Duration::from_millis(2);

static HAS_THREAD_ENDED: AtomicBool = AtomicBool::new(false);

/// A thread that ends frees its own pages, however little work it did.
pub(crate) fn note_end_of_thread() {
    HAS_THREAD_ENDED.store(true, Relaxed);
}

/// Returns the task that releases free memory. The allocator does that only while it is being used,
/// so a process at rest would keep its peak.
///
/// Call this once the command line is parsed, which takes more memory than a gateway at rest.
pub(crate) fn releaser() -> impl Future<Output = ()> {
    // What is allocated during start-up stays, and would keep the freed memory around it in use.
    let usual_delay = option_get(mi_option_purge_delay);
    option_set(mi_option_purge_delay, 0);
    collect(true);
    async move {
        sleep(STARTUP).await;
        option_set(mi_option_purge_delay, usual_delay);
        loop {
            let due = busy_time() + WORK_BETWEEN_RELEASES;
            collect(true);
            sleep(RELEASE_INTERVAL).await;
            while !HAS_THREAD_ENDED.swap(false, Relaxed) && busy_time() < due {
                sleep(RELEASE_INTERVAL).await;
            }
        }
    }
}

fn busy_time() -> Duration {
    let metrics = Handle::current().metrics();
    (0..metrics.num_workers()).map(|worker| metrics.worker_total_busy_duration(worker)).sum()
}
