//! Packages the crates, and runs each one's README example as a program that has only the packages.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::Package;
use flate2::read::GzDecoder;
use serde_json::json;

use crate::workspace::{
    CommandExt, cargo, empty_folder, folder_of, published, root, scratch_folder,
};

/// What an example may use beside our crates.
const HELPERS: [(&str, &str); 3] = [
    ("serde_json", r#""1""#),
    ("tempfile", r#""3""#),
    ("tokio", r#"{ version = "1", features = ["macros", "rt-multi-thread"] }"#),
];
/// As the workspace has it, so that what has been built there is used again.
const PROFILE: &str = r#"
[profile.dev]
debug = "line-tables-only"

[profile.dev.package."*"]
debug = false
"#;

pub(crate) fn run() -> Result<()> {
    let all = &published()?;
    let (folder, archives) = (empty_folder("outside")?, scratch_folder("package")?);
    let names: String = all.iter().map(|it| format!(" --package {}", it.name)).collect();
    // The programs below verify them.
    cargo(&format!("package --allow-dirty --no-verify{names}")).run()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for Package { name, version, .. } in all {
        let archive = File::open(archives.join(format!("{name}-{version}.crate")))?;
        let mut archive = tar::Archive::new(GzDecoder::new(archive));
        // Cargo goes by these times, and a package has the same one for ever.
        archive.set_preserve_mtime(false);
        archive.unpack(&folder)?;
        patches +=
            &format!("{name} = {{ path = {} }}\n", json!(folder.join(format!("{name}-{version}"))));
    }
    // With this, `cargo install --path` takes the unpacked packages too.
    fs::create_dir(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), patches)?;
    for package in all {
        let program = folder.join(format!("uses-{}", package.name));
        write_program(&program, package, all)?;
        let mut run = cargo("run --quiet");
        run.env("CARGO_TARGET_DIR", scratch_folder("")?).current_dir(&program).run()?;
    }
    Ok(())
}

fn write_program(folder: &Path, package: &Package, all: &[Package]) -> Result<()> {
    let readme = fs::read_to_string(folder_of(package).join("README.md"))?;
    let source = example(&readme).with_context(|| format!("{} has no example", package.name))?;
    let ours = all.iter().map(|it| (it.name.as_str(), json!(it.version).to_string()));
    let fixture = format!("{{ path = {} }}", json!(root().join("xtask/fixture")));
    let helpers = HELPERS.map(|(name, source)| (name, source.to_owned()));
    let dependencies: String = (ours.chain(helpers).chain([("mcpweave-fixture", fixture)]))
        .filter(|(name, _)| source.contains(&format!("{}::", name.replace('-', "_"))))
        .map(|(name, source)| format!("{name} = {source}\n"))
        .collect();
    let head =
        format!("[workspace]\n[package]\nname = \"uses-{}\"\nedition = \"2024\"", package.name);
    fs::create_dir_all(folder.join("src"))?;
    fs::write(
        folder.join("Cargo.toml"),
        format!("{head}\n[dependencies]\n{dependencies}{PROFILE}"),
    )?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(fs::write(folder.join("src/main.rs"), source)?)
}

/// The first block of Rust, with the lines that rustdoc hides.
fn example(readme: &str) -> Option<String> {
    let lines = readme.lines().skip_while(|line| *line != "```rust").skip(1);
    let lines = lines.take_while(|line| *line != "```");
    let source: String =
        lines.map(|it| format!("{}\n", it.trim_start().strip_prefix("# ").unwrap_or(it))).collect();
    Some(source).filter(|source| !source.is_empty())
}
