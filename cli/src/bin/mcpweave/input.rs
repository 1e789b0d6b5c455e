//! What commands read: documents, and JSON arguments.

use std::{io, path::Path};

use anyhow::{Result, anyhow};
use mcpweave::{Object, config::Source};

/// The file, or for `-` standard input.
pub(crate) async fn document(file: &Path) -> Result<Source> {
    // Just past the reader's limit, so that it refuses what is too long, and we never hold it all.
    const ENOUGH: u64 = 8 * 1024 * 1024 + 4;
    if file.as_os_str() != "-" {
        return Ok(file.into());
    }
    // On another thread, so that Ctrl-C is still heard.
    let text =
        tokio::task::spawn_blocking(|| io::read_to_string(io::Read::take(io::stdin(), ENOUGH)));
    Ok(text.await?.map_err(|error| anyhow!("cannot read standard input: {error}"))?.into())
}

/// The JSON object in `text`, or for `-` on standard input.
pub(crate) fn object(text: &str) -> Result<Object, String> {
    let text = match text {
        "-" => io::read_to_string(io::stdin()).map_err(|error| error.to_string())?,
        text => text.to_owned(),
    };
    Object::parse(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!(r#"{error}; write an object, such as '{{"city": "Oslo"}}'"#))
}
