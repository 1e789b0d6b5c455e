//! Asks the linker to put the functions that a stdio gateway runs next to each other.
//!
//! They are a tenth of the program. Scattered over it, they would bring most of its pages into the
//! memory of a user's gateways. `cargo xtask hot-functions` writes the list. A function that the list
//! lacks, or no longer matches, just stays where it was.

use std::{env, fs, io, path::Path, process::Command};

const LIST: &str = "hot-functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    let is = |name, value: &str| env::var(name).is_ok_and(|it| it == value);
    if !(is("CARGO_CFG_TARGET_OS", "linux")
        && is("PROFILE", "release")
        && is("CARGO_FEATURE_CLI", "1"))
    {
        return Ok(());
    }
    let script = Path::new(&variable("OUT_DIR")?).join("hot-functions.ld");
    let patterns = fs::read_to_string(LIST)?;
    let sections: String =
        patterns.lines().map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")).collect();
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"),
    )?;
    if linker_accepts(&script)? {
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(io::Error::other)
}

/// Links an empty program with `script`. GNU ld and lld accept it, but gold and mold do not.
fn linker_accepts(script: &Path) -> io::Result<bool> {
    let source = script.with_file_name("probe.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC")?);
    rustc
        .arg(&source)
        .arg("-o")
        .arg(source.with_extension(""))
        .args(["--target", &variable("TARGET")?]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg=-T{}", script.display())).output()?.status.success())
}
