//! The npm packages: a launcher, and one with the program for each platform. npm installs only the
//! optional dependency that fits the machine, so there is no install script.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::program::{PLATFORMS, Platform};
use super::{Member, Program, licences, tar_gz};

fn name_for(platform: &Platform) -> String {
    format!("@mcpweave/{}-{}", platform.os, platform.cpu)
}

fn package(program: &Program, name: &str, mut manifest: Value, content: Member) -> Result<Member> {
    (manifest["name"], manifest["version"]) = (json!(name), json!(program.version));
    (manifest["description"], manifest["license"]) =
        (json!(program.description), json!(program.licence));
    let mut members = vec![Member::new("package.json", format!("{manifest:#}\n")), content];
    members.extend(
        licences("")?.into_iter().chain([Member::copy("README.md", "packages/npm/README.md")?]),
    );
    let file =
        format!("{}-{}.tgz", name.trim_start_matches('@').replace('/', "-"), program.version);
    Ok(Member::new(file, tar_gz("package", &members)?))
}

pub(super) fn launcher(program: &Program) -> Result<Member> {
    let manifest = json!({
        "type": "module",
        "bin": {"mcpweave": "mcpweave.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": Map::from_iter(PLATFORMS.iter().map(|it| (name_for(it), json!(program.version)))),
    });
    package(
        program,
        "mcpweave",
        manifest,
        Member::copy("mcpweave.js", "packages/npm/mcpweave.js")?.executable(),
    )
}

pub(super) fn for_platform(program: &Program) -> Result<Member> {
    let platform = program.platform;
    // Yarn would otherwise keep the package zipped, and the program could not be run.
    let mut manifest = json!({"os": [platform.os], "cpu": [platform.cpu], "preferUnplugged": true});
    if platform.os == "linux" {
        manifest["libc"] = json!(["glibc"]);
    }
    package(program, &name_for(platform), manifest, program.member("")?)
}
