//! What a process has used, its children not counted.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// User and system time of all its threads. `/proc` would round this to 10 ms.
#[cfg(target_os = "linux")]
pub(crate) fn cpu_time(pid: u32) -> Result<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid.try_into()?))?;
    Ok(clock.now()?.into())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn cpu_time(_pid: u32) -> Result<Duration> {
    anyhow::bail!("the benchmark needs Linux")
}

/// A thousand clients take more descriptors than a process has by default.
pub(crate) fn allow_many_files() -> Result<()> {
    rlimit::increase_nofile_limit(8_192)?;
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
    status_megabytes(pid, "VmRSS:")
}

pub(crate) fn peak_resident_megabytes(pid: u32) -> Result<f64> {
    status_megabytes(pid, "VmHWM:")
}

fn status_megabytes(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    let status = status.context("the benchmark needs Linux")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    let kibibytes: f64 = value.with_context(|| format!("no {field} for {pid}"))?.trim().parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}
