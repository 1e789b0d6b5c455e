//! The project's chores, run as `cargo xtask TASK`. CI runs the same commands.

mod bench;
mod clients;
mod crate_graph;
mod crates;
mod demo;
mod dist;
mod generate;
mod hot_functions;
mod installs;
mod interop;
mod lint;
mod module_graph;
mod node_and_python;
mod package;
mod python;
mod search_quality;
mod semver;
mod soak;
mod specs;
mod test;
mod windows;
mod workspace;

use std::env;
use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo xtask TASK

  test [ARGS]            run every test; ARGS, such as `-p CRATE`, go to `cargo test`
  postgres               run the tests that start a PostgreSQL server (Unix; needs PostgreSQL and PgBouncer)
  lint                   check formatting, clippy, rustdoc, imports and the generated files
  generate [--check]     write the JSON Schemas and the command reference
  crates                 check each crate alone with no, default and all features
  package                package the crates, and run each README's example against the packages
  semver REV             compare the public APIs with those of a commit
  dist                   make the archive, the wheel and the npm packages for this machine (needs Python on Linux)
  installs               install what `dist` made, and with `cargo install`, and serve a client from each (needs Node 22)
  windows                link for Windows, and run under Wine (Linux; needs MinGW, Wine and Node 22)
  hot-functions          list the functions that the linker keeps together (Linux; needs valgrind and Node 22)
  interop                check against the official MCP and GraphQL packages (needs Node 22 and Python 3.11)
  python                 lint, type-check and test the Python package (needs Python 3.11)
  replicas [ROUNDS]      restart, kill and cut off three replicas under load (needs Node 22, nginx and PostgreSQL)
  clients [CLIENT]...    compare real clients with and without the gateway; `--native` runs only without (Linux)
  specs                  load 2,639 real OpenAPI specs, and list and search GitHub's (needs Node 22)
  demo                   show the gateway in front of two sample servers
  bench [ROUNDS]         measure the gateway beside a bare relay and its peers (Linux); see `bench --help`
  search-quality FOLDER  measure search mode on a folder of tools and labelled tasks
  soak [SECONDS] [SEED]  drive many clients over upstreams that fail at random (Linux); `long` finds small leaks";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("test", rest)) => test::run(rest),
        Some(("lint", [])) => lint::run(),
        Some(("generate", [])) => generate::write(),
        Some(("generate", [flag])) if flag == "--check" => generate::check(),
        Some(("crates", [])) => crates::run(),
        Some(("package", [])) => package::run(),
        Some(("semver", [revision])) => semver::run(revision),
        Some(("dist", [])) => dist::run(),
        Some(("postgres", [])) => test::postgres(),
        Some(("hot-functions", [])) => hot_functions::run(),
        Some(("windows", [])) => windows::run(),
        Some(("installs", [])) => installs::run(),
        Some(("python", [])) => python::run(),
        Some(("interop", [])) => interop::run(),
        Some(("replicas", [])) => interop::replicas("1"),
        Some(("replicas", [rounds])) => interop::replicas(rounds),
        Some(("clients", rest)) => clients::run(rest),
        Some(("specs", [])) => specs::run(),
        Some(("demo", [])) => demo::run(),
        Some(("bench", rest)) => bench::run(rest),
        Some(("search-quality", [data])) => search_quality::run(data),
        Some(("soak", rest)) => soak::run(rest),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
