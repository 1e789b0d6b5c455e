//! Builds the program that every package holds.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;

use super::Member;
use crate::node_and_python::{install_python_packages, venv_program};
use crate::workspace::{CommandExt, build, built_program, cargo, metadata, root, scratch_folder};

const ARGUMENTS: &str = "--locked --release --package mcpweave --all-features";
/// The oldest glibc 2 that the program runs on. The wheels' tags below say the same.
const GLIBC_MINOR: u32 = 28;

/// One platform, by its names in Rust, Python and Node.
pub(super) struct Platform {
    pub(super) target: &'static str,
    pub(super) wheel_tag: &'static str,
    pub(super) os: &'static str,
    pub(super) cpu: &'static str,
}

const fn platform(
    target: &'static str,
    wheel_tag: &'static str,
    os: &'static str,
    cpu: &'static str,
) -> Platform {
    Platform { target, wheel_tag, os, cpu }
}

pub(super) const PLATFORMS: [Platform; 5] = [
    platform("x86_64-unknown-linux-gnu", "manylinux_2_28_x86_64", "linux", "x64"),
    platform("aarch64-unknown-linux-gnu", "manylinux_2_28_aarch64", "linux", "arm64"),
    platform("x86_64-apple-darwin", "macosx_10_12_x86_64", "darwin", "x64"),
    platform("aarch64-apple-darwin", "macosx_11_0_arm64", "darwin", "arm64"),
    platform("x86_64-pc-windows-msvc", "win_amd64", "win32", "x64"),
];

pub(super) struct Program {
    pub(super) path: PathBuf,
    pub(super) platform: &'static Platform,
    pub(super) version: String,
    pub(super) description: String,
    pub(super) licence: String,
}

impl Program {
    pub(super) fn build() -> Result<Self> {
        let about = cargo("--version --verbose").read()?;
        let host = about.lines().find_map(|line| line.strip_prefix("host: ")).context("no host")?;
        let platform = PLATFORMS
            .iter()
            .find(|it| it.target == host)
            .with_context(|| format!("there are no packages for {host}"))?;
        let path = if platform.os == "linux" {
            build_for_old_glibc(host)?
        } else {
            build(ARGUMENTS, "mcpweave")?
        };
        let package = metadata()?
            .packages
            .into_iter()
            .find(|it| *it.name == "mcpweave")
            .context("no package")?;
        Ok(Self {
            path,
            platform,
            version: package.version.to_string(),
            description: package.description.unwrap_or_default(),
            licence: package.license.unwrap_or_default(),
        })
    }

    pub(super) fn member(&self, folder: &str) -> Result<Member> {
        Ok(Member::copy(format!("{folder}mcpweave{}", env::consts::EXE_SUFFIX), &self.path)?
            .executable())
    }
}

/// Zig has the symbol tables of every glibc, so it can link for an older one than this machine has.
fn build_for_old_glibc(target: &str) -> Result<PathBuf> {
    let folder = scratch_folder("zig")?;
    fs::copy(root().join("packages/zig-requirements.txt"), folder.join("requirements.txt"))?;
    install_python_packages(&folder, "requirements.txt")?;
    let mut zigbuild = Command::new(venv_program(&folder, "cargo-zigbuild"));
    zigbuild
        .arg("zigbuild")
        .args(ARGUMENTS.split(' '))
        .arg(format!("--target={target}.2.{GLIBC_MINOR}"));
    zigbuild.env("CARGO_ZIGBUILD_PYTHON_PATH", venv_program(&folder, "python")).current_dir(root());
    let path = built_program(&mut zigbuild, "mcpweave")?;

    let bytes = fs::read(&path)?;
    let versions = Regex::new(r"\x00GLIBC_2\.([0-9]+)")?;
    let minors = versions
        .captures_iter(&bytes)
        .filter_map(|it| str::from_utf8(&it[1]).ok()?.parse::<u32>().ok());
    let needed = minors.max().context("the program names no version of glibc")?;
    ensure!(needed <= GLIBC_MINOR, "the program needs glibc 2.{needed}");
    Ok(path)
}
