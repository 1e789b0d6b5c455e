//! Links the program for Windows with MinGW, and runs it under Wine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::interop::{build_typescript, fresh_copy};
use crate::workspace::{CommandExt, built_program, cargo, scratch_folder};

const TARGET: &str = "x86_64-pc-windows-gnu";
const LIBRARY: &str = "lib/rustlib/src/rust/library";
/// Rust's standard library needs a DLL that Wine 8 lacks. Its one function has an older equivalent.
const MISSING_DLL: &str =
    "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n";

pub(crate) fn run() -> Result<()> {
    let folder = scratch_folder("windows")?;
    let mut build = cargo(&format!(
        "build --locked --target {TARGET} --package mcpweave --package mcpweave-fixture"
    ));
    build.arg("--target-dir").arg(&folder).env("CARGO_INCREMENTAL", "0");
    let sysroot = PathBuf::from(Command::new("rustc").args(["--print", "sysroot"]).read()?.trim());
    if !sysroot.join("lib/rustlib").join(TARGET).is_dir() {
        build_standard_library_too(&mut build, &sysroot, &folder)?;
    }
    let program = built_program(&mut build, "mcpweave")?;

    let definition = folder.join("bcryptprimitives.def");
    fs::write(&definition, MISSING_DLL)?;
    let mut gcc = Command::new("x86_64-w64-mingw32-gcc");
    gcc.arg("-shared")
        .arg(definition)
        .arg("-o")
        .arg(program.with_file_name("bcryptprimitives.dll"))
        .run()?;

    let checks = fresh_copy()?;
    build_typescript(&checks)?;
    Command::new("node").arg("dist/windows/main.js").arg(program).current_dir(checks).run()
}

/// Without `rustup target add`, the standard library is compiled from its source.
fn build_standard_library_too(build: &mut Command, sysroot: &Path, folder: &Path) -> Result<()> {
    let mut library = sysroot.join(LIBRARY);
    if !library.is_dir() {
        let prefix = scratch_folder("rust-src")?;
        library = prefix.join(LIBRARY);
        if !library.is_dir() {
            let version = Command::new("rustc").arg("--version").read()?;
            let package =
                format!("rust-src={}", version.split(' ').nth(1).context("rustc has no version")?);
            fs::remove_dir_all(&prefix)?;
            let mut install = Command::new("micromamba");
            install
                .args(["create", "--yes", "--no-deps", "-c", "conda-forge", &package, "-p"])
                .arg(prefix);
            install.run().with_context(|| format!("run `rustup target add {TARGET}`"))?;
        }
        build.env("__CARGO_TESTS_ONLY_SRC_ROOT", &library);
    }
    // Cargo does not build the two objects that every program for this target is linked with.
    let objects = folder.join("startup");
    fs::create_dir_all(&objects)?;
    for name in ["rsbegin", "rsend"] {
        let mut rustc = Command::new("rustc");
        rustc
            .args(["--target", TARGET, "--emit", "obj", "-o"])
            .arg(objects.join(name).with_extension("o"));
        rustc
            .arg(library.join("rtstartup").join(name).with_extension("rs"))
            .env("RUSTC_BOOTSTRAP", "1")
            .run()?;
    }
    build.arg("-Zbuild-std").env("RUSTC_BOOTSTRAP", "1");
    build.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS", format!("-L{}", objects.display()));
    Ok(())
}
