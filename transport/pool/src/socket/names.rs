//! The two parts of a pool's name. Every build of mcpweave has a pool of its own for each database.

use std::{fs, path::Path};

use sha2::{Digest, Sha256};

use crate::PROTOCOL;

pub(super) fn of_database(database: &Path) -> String {
    let real = database.canonicalize().or_else(|_| std::path::absolute(database));
    digest(real.as_deref().unwrap_or(database).as_os_str().as_encoded_bytes())
}

pub(super) fn of_build(program: &Path) -> String {
    let size = program.metadata().map(|it| it.len()).ok();
    // A sandbox sees other files and another network, so it shares with no one outside.
    let sandbox = ["mnt", "net"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).ok());
    digest(format!("{} {PROTOCOL} {size:?} {sandbox:?}", env!("CARGO_PKG_VERSION")).as_bytes())
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..10])
}
