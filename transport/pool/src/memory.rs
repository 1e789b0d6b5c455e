//! Measures the memory of the pool's processes. Only Linux reports it in this form.

/// Returns the proportional set size of one process in bytes, if the system can tell.
#[cfg(target_os = "linux")]
pub fn memory_of(pid: u32) -> Option<u64> {
    let rollup = procfs::process::Process::new(pid.try_into().ok()?).ok()?.smaps_rollup().ok()?;
    rollup.memory_map_rollup.iter().next()?.extension.map.get("Pss").copied()
}

/// Like [`memory_of`], with the process's descendants, since a launcher such as `npx` is not the server.
#[cfg(target_os = "linux")]
pub fn memory_of_tree(pid: u32) -> Option<u64> {
    let threads = procfs::process::Process::new(pid.try_into().ok()?).ok()?.tasks().ok()?;
    let children = threads.flatten().flat_map(|thread| thread.children().unwrap_or_default());
    Some(memory_of(pid)? + children.filter_map(memory_of_tree).sum::<u64>())
}

/// Returns `None`, since this system cannot tell.
#[cfg(not(target_os = "linux"))]
pub fn memory_of(_pid: u32) -> Option<u64> {
    None
}

#[cfg(not(target_os = "linux"))]
pub use memory_of as memory_of_tree;
