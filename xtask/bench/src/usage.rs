//! What processes have used.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// User and system time of all its threads, without its children. `/proc` would round this to 10 ms.
#[cfg(target_os = "linux")]
pub(crate) fn cpu_time(pid: u32) -> Result<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid.try_into()?))?;
    Ok(clock.now()?.into())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn cpu_time(_pid: u32) -> Result<Duration> {
    anyhow::bail!("the benchmark needs Linux")
}

/// The share of a core that each of these processes uses on average, once they have settled.
pub(crate) async fn idle_cpu_share(pids: &[u32]) -> Result<f64> {
    const SETTLING: Duration = Duration::from_secs(2);
    const MEASURED: Duration = Duration::from_secs(4);
    let total = || pids.iter().copied().map(cpu_time).sum::<Result<Duration>>();
    tokio::time::sleep(SETTLING).await;
    let before = total()?;
    tokio::time::sleep(MEASURED).await;
    Ok((total()? - before).div_duration_f64(MEASURED) / pids.len() as f64)
}

/// Ten thousand clients take more descriptors than a process has by default.
pub(crate) fn allow_many_files() -> Result<()> {
    rlimit::increase_nofile_limit(32_768)?;
    Ok(())
}

/// Such as `2 cores of AMD EPYC 7B13`.
pub(crate) fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let cores = std::thread::available_parallelism()?;
    Ok(format!(
        "{cores} cores of {}",
        model.map_or("an unnamed processor", |(_, name)| name.trim())
    ))
}

pub(crate) fn resident_megabytes(pid: u32) -> Result<f64> {
    megabytes(pid, "status", "VmRSS:")
}

pub(crate) fn peak_resident_megabytes(pid: u32) -> Result<f64> {
    megabytes(pid, "status", "VmHWM:")
}

/// The proportional set size of a process and all its descendants.
pub(crate) fn family_pss_megabytes(pid: u32) -> Result<f64> {
    let mut total = megabytes(pid, "smaps_rollup", "Pss:")?;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        // A thread that has just ended has passed its children to another.
        let children = match fs::read_to_string(thread?.path().join("children")) {
            Err(_) if fs::exists("/proc/thread-self/children")? => continue,
            children => children.context("the kernel does not list a process's children")?,
        };
        for child in children.split_whitespace() {
            total += family_pss_megabytes(child.parse()?)?;
        }
    }
    Ok(total)
}

fn megabytes(pid: u32, file: &str, field: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}"));
    let text = text.context("the benchmark needs Linux")?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    let kibibytes: f64 = value.with_context(|| format!("no {field} for {pid}"))?.trim().parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}
