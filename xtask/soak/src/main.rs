//! Runs the soak, which reads `/proc`.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    let outcome = mcpweave_soak::run();
    #[cfg(not(target_os = "linux"))]
    let outcome = Err("the soak needs Linux");

    outcome
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
