//! The `mcpweave` command: arguments, printing and signals. The rules are in the libraries.

mod ancestry;
mod app;
mod args;
mod arguments;
mod browser;
mod client_name;
mod command_line;
mod commands;
mod front;
mod input;
mod lasting_copy;
mod log_queue;
mod logging;
mod memory;
#[cfg(feature = "otlp")]
mod otlp;
mod output;
mod reach;
mod services;
mod session;
mod signals;
mod source;
mod spinner;
mod styled;
mod surface;

use std::{io::ErrorKind, process::ExitCode, time::Duration};

use anyhow::anyhow;
use clap::Parser;
use tokio::runtime;

use self::command_line::{Cli, Command};
use crate::app::App;

/// The open-file limit to ask for: a few for each server and for each possible HTTP session, plus
/// spares. The usual default is 1,024 or 256.
const OPEN_FILES: u64 = 65_536;
/// A thread for blocking work has memory of its own, which is freed when it ends.
const IDLE_THREAD_LIFETIME: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    let Cli { global, command } =
        Cli::parse_from(commands::forge::with_two_dashes(std::env::args_os()));
    if let Command::Pool(commands::pool::Pool::Run) = command {
        mcpweave::pool::detach();
    }
    let output = output::Output::new(&global);
    let logs = logging::start(&global, command.verbosity());
    let outcome = run(App::new(global, output), command);
    drop(logs);
    outcome.unwrap_or_else(|error| output.failure(&error))
}

fn run(mut app: App, command: Command) -> anyhow::Result<ExitCode> {
    if let Some(folder) = &app.global.folder {
        match std::env::set_current_dir(folder) {
            // A project whose folder was moved or deleted can still be read and cleared.
            Err(error) if error.kind() == ErrorKind::NotFound && command.only_uses_store() => {
                app.missing_folder = Some(std::path::absolute(folder)?);
            }
            changed => {
                changed.map_err(|error| anyhow!("cannot work in {}: {error}", folder.display()))?
            }
        }
    }
    lasting_copy::upgrade();
    // If the limit cannot be raised, the error is reported when a start or a connection fails.
    let _ = rlimit::increase_nofile_limit(OPEN_FILES);
    let releaser = memory::releaser();
    // Handing a call from one thread to another costs as much as relaying it.
    let mut builder = runtime::Builder::new_current_thread();
    if let Some(threads @ 2..) = command.front().map(|front| front.threads) {
        builder = runtime::Builder::new_multi_thread();
        builder.worker_threads(threads.into());
    }
    builder.thread_keep_alive(IDLE_THREAD_LIFETIME).on_thread_stop(memory::note_end_of_thread);
    let runtime = builder.enable_all().build()?;
    runtime.spawn(releaser);
    let outcome = runtime.block_on(command.run(app));
    // A read of standard input cannot be cancelled, and would keep the runtime from ending.
    runtime.shutdown_background();
    outcome
}
