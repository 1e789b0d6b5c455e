//! The documents that commands read.

use std::{io, path::Path};

use anyhow::{Result, anyhow};
use mcpweave::config::Source;

/// Returns the source for `file`, reading standard input if it is `-`.
pub(crate) async fn document(file: &Path) -> Result<Source> {
    // Just past the reader's limit, so that it rejects longer input without our buffering it all.
    const READ_LIMIT: u64 = 8 * 1024 * 1024 + 4;
    if file.as_os_str() != "-" {
        return Ok(file.into());
    }
    // Read on another thread, so that Ctrl-C is still handled.
    let text =
        tokio::task::spawn_blocking(|| io::read_to_string(io::Read::take(io::stdin(), READ_LIMIT)));
    Ok(text.await?.map_err(|error| anyhow!("cannot read standard input: {error}"))?.into())
}
